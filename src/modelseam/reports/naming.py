"""What a contract is called where a repository has several."""

import posixpath


def contract_name(folder: str, file: str | None = None) -> str:
    """Its folder, with its file unless that has the usual name. It is empty for the usual contract at the top."""
    path = posixpath.normpath(folder)
    if file and posixpath.splitext(file)[0] != "modelseam.contract":
        path = posixpath.normpath(posixpath.join(folder, file))
    return "" if path == "." else path
