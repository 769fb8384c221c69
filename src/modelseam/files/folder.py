"""The contract's folder. Every read and write of a user's file goes through it, and stays inside the repository."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from modelseam.bounds import FILE_BYTES, MIB
from modelseam.errors import ConfigError, Mistake

_CONFLICT = re.compile(r"^<{7} .*\n(?:(?!<{7} ).*\n)*?={7}\n(?:(?!<{7} ).*\n)*?>{7} ", re.M)
# Inside the repository, yet where credentials are kept. A diff of one would print them.
_SECRET_PLACES = re.compile(r"[\\/](\.git([\\/]|$)|\.env(\.[^\\/]*)?$)", re.I)


def repository_root(path: str) -> str | None:
    while not os.path.lexists(os.path.join(path, ".git")):
        if os.path.dirname(path) == path:
            return None
        path = os.path.dirname(path)
    return path


def is_within(path: str, root: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(root.rstrip(os.sep) + os.sep))


def tidy_path(path: str) -> str:
    """One spelling of a path, whichever system it was written on."""
    return posixpath.normpath(path.replace("\\", "/"))


def is_readme(path: str) -> bool:
    return posixpath.basename(path).lower().partition(".")[0] == "readme"


class Folder:
    def __init__(self, path: str, root: str | None) -> None:
        """With no `root`, files may be anywhere: the library's contract is its caller's own."""
        self.path = os.path.abspath(path)
        self.root = root and os.path.realpath(root)
        self._read: set[str] = set()  # names and real paths
        self._real_folders: dict[str, str] = {}

    def real_path(self, name: str) -> str:
        if "\0" in name:
            raise ConfigError(Mistake("a path cannot hold a NUL character", name))
        parent, base = os.path.split(name)
        if parent not in self._real_folders:
            self._real_folders[parent] = os.path.realpath(os.path.join(self.path, parent))
        path = os.path.join(self._real_folders[parent], base)
        if base in ("", ".", "..") or os.path.islink(path):
            path = os.path.realpath(path)
        if self.root and not is_within(path, self.root):
            raise ConfigError(Mistake("this is outside the repository; move the file in, and do not link to it", name))
        if self.root and _SECRET_PLACES.search(path, len(self.root.rstrip(os.sep))):
            raise ConfigError(Mistake("modelseam never reads .git or .env files, since they hold keys", name))
        return path

    def was_read(self, name: str) -> bool:
        return name in self._read or os.path.realpath(os.path.join(self.path, name)) in self._read

    def exists(self, name: str) -> bool:
        return os.path.lexists(os.path.join(self.path, name))

    def read_bytes(self, name: str, *, limit: int = FILE_BYTES) -> bytes:
        """The file as it is. Raises FileNotFoundError if it is absent, and ConfigError for any other trouble."""
        path = self.real_path(name)
        try:
            info = os.stat(path)
            if not stat.S_ISREG(info.st_mode):
                raise ConfigError(Mistake("this is not a regular file", name))
            if info.st_size > limit:
                raise ConfigError(Mistake(f"the file is past the limit of {limit // MIB} MiB", name))
            with open(path, "rb", buffering=0) as file:
                data = file.read()
        except FileNotFoundError:
            raise
        except OSError as error:
            raise ConfigError(Mistake(f"cannot read the file: {error.strerror}", name)) from None
        self._read |= {name, path}
        return data

    def read(self, name: str) -> str:
        """The file as UTF-8, with no BOM and with LF line ends. Raises as `read_bytes` does."""
        try:
            text = self.read_bytes(name).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problem = f"the file is not UTF-8 (byte 0x{error.object[error.start]:02x}); save it with that encoding"
            raise ConfigError(Mistake(problem, name, line)) from None
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise ConfigError(Mistake("the file holds a NUL character; save it as UTF-8 text", name, line))
        if "<<<<<<< " in text and (conflict := _CONFLICT.search(text)):
            line = text.count("\n", 0, conflict.start()) + 1
            raise ConfigError(
                Mistake("a merge-conflict marker is still here; resolve it, or indent it if it is meant", name, line)
            )
        return text

    def write(self, name: str, text: str, *, fsync: bool = True) -> None:
        """Writes text as UTF-8, in the manner of `write_bytes`."""
        self.write_bytes(name, text.encode(), fsync=fsync)

    def write_bytes(self, name: str, data: bytes, *, fsync: bool = True, limit: int = FILE_BYTES) -> None:
        """Replaces the file whole or not at all, whatever happens to the process.

        With `fsync`, that holds through a power cut too, at the price of a wait for the disk.
        """
        path = self.real_path(name)
        if len(data) > limit:
            raise ConfigError(Mistake(f"the file would be past the limit of {limit // MIB} MiB", name))
        draft = os.path.join(os.path.dirname(path), f".modelseam-{os.urandom(6).hex()}.tmp")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(draft, "xb") as file:
                file.write(data)
                if fsync:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(draft, path)
        except OSError as error:
            raise ConfigError(Mistake(f"cannot write the file: {error.strerror}", name)) from None
        finally:
            with suppress(OSError):
                os.unlink(draft)

    def walk(self, name: str, *, deep: bool = True, seen: set[str] | None = None) -> Iterator[str]:
        """The files in a folder, dotfiles aside. Each real folder is entered once, however many links lead to it."""
        seen = set() if seen is None else seen
        try:
            if (real := self.real_path(name)) in seen:
                return
            seen.add(real)
            entries = sorted(os.scandir(real), key=lambda entry: entry.name)
        except OSError:
            return
        for entry in entries:
            path = f"{name}/{entry.name}".removeprefix("./")
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                yield path
            elif deep:
                yield from self.walk(path, seen=seen)
