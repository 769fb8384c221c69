"""Images and documents in Converse, which names a file's kind by its extension."""

import base64
from collections.abc import Iterator

from modelseam.apis.fields import Json, media_from_base64
from modelseam.jsondata import dig
from modelseam.messages import PDF, Media

# Each media type's block, and its `format` there.
_FORMATS = {
    "image/png": ("image", "png"),
    "image/jpeg": ("image", "jpeg"),
    "image/gif": ("image", "gif"),
    "image/webp": ("image", "webp"),
    PDF: ("document", "pdf"),
    "text/csv": ("document", "csv"),
    "text/html": ("document", "html"),
    "text/markdown": ("document", "md"),
    "text/plain": ("document", "txt"),
    "application/msword": ("document", "doc"),
    "application/vnd.ms-excel": ("document", "xls"),
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ("document", "docx"),
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ("document", "xlsx"),
}


def takes(media: Media) -> bool:
    """Bedrock fetches nothing from the web."""
    return media.url is None and media.media_type in _FORMATS


def write_media(media: Media, document_numbers: Iterator[int]) -> Json:
    kind, extension = _FORMATS[media.media_type]
    fields: Json = {"format": extension, "source": {"bytes": media.base64}}
    if kind == "document":
        fields["name"] = f"Document {next(document_numbers)}"  # each needs a name of its own in a request
    return {kind: fields}


def with_plain_bytes(block: Json) -> Json:
    """boto3 takes a file's own bytes, and would encode base64 a second time."""
    for kind in ("image", "document"):
        if data := dig(block, kind, "source", "bytes"):
            return {kind: block[kind] | {"source": {"bytes": base64.b64decode(data)}}}
    if data := dig(block, "reasoningContent", "redactedContent"):
        return {"reasoningContent": {"redactedContent": base64.b64decode(data)}}
    return block


def read_media(block: Json) -> Media | None:
    """None for any other block, and for a file that lies in S3."""
    for media_type, (kind, extension) in _FORMATS.items():
        if dig(block, kind, "format") == extension and (data := dig(block, kind, "source", "bytes")):
            return media_from_base64(data, media_type)
    return None
