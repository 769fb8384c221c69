"""Seeded text, schemas and replies. A prompt ends with a tag, from which the server makes the reply that fits."""

import json
import re
import struct
import zlib
from random import Random
from typing import Any

TAG = re.compile(r"\(ref (shared|schema|items|words|steps) (\d+)\)")
WORDS = (  # noqa: SIM905
    "account address after answer before billing café cancel charge customer delivery error every invoice late "
    "message naïve number order parcel policy price reason refund reply request return should status summary the "
    "ticket today urgent when which with without 注文"
).split()


def closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "required": list(properties), "properties": properties, "additionalProperties": False}


SHARED_SCHEMA = closed({"answer": {"type": "string"}, "confidence": {"type": "number", "minimum": 0, "maximum": 1}})
LOOKUP_SCHEMA = closed({"order": {"type": "integer"}})
ITEMS_SCHEMA = closed(
    {"items": {"type": "array", "items": closed({"id": {"type": "integer"}, "note": {"type": "string"}})}}
)


def words(random: Random, count: int) -> str:
    return " ".join(random.choices(WORDS, k=count))


def prose(random: Random, size: int) -> str:
    """About `size` bytes, in lines."""
    return "".join(f"{words(random, 14).capitalize()}.\n" for _ in range(max(1, size // 100)))


def png(random: Random, size: int) -> bytes:
    """A grey image of about `size` bytes. Noise does not compress, as a photograph hardly does."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    side = int(size**0.5)
    rows = b"".join(b"\0" + random.randbytes(side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def distinct(seed: int) -> tuple[dict[str, Any], Any]:
    """A schema that no other seed gives, and a value that fits it."""
    return _object(Random(seed), depth=0)


def _object(random: Random, depth: int) -> tuple[dict[str, Any], Any]:
    names = [f"{random.choice(WORDS[:6])}_{number}" for number in random.sample(range(1000), random.randint(2, 6))]
    fields = {name: _field(random, depth) for name in names}
    return closed({name: rule for name, (rule, _) in fields.items()}), {name: got for name, (_, got) in fields.items()}


def _field(random: Random, depth: int) -> tuple[dict[str, Any], Any]:
    number = random.randint(1, 500)
    match random.randrange(6 if depth > 1 else 8):
        case 0:
            return {"type": "string", "maxLength": 200 + number}, words(random, 8)
        case 1:
            return {"type": "integer", "minimum": 0, "maximum": number}, number // 2
        case 2:
            return {"type": "number", "exclusiveMinimum": 0}, number / 8
        case 3:
            options = random.sample(WORDS, 4)
            return {"type": "string", "enum": options}, options[0]
        case 4:
            return {"type": "string", "pattern": f"^T{number}-[0-9]+$"}, f"T{number}-42"
        case 5:
            return {"type": ["boolean", "null"], "description": words(random, 6)}, True
        case 6:
            rule, value = _field(random, depth + 1)
            return {"type": "array", "items": rule, "minItems": 1}, [value] * 3
        case _:
            return _object(random, depth + 1)


def reply_pieces(kind: str, number: int) -> list[str]:
    """The reply to a tag, cut as it is streamed."""
    random = Random(number)
    value: Any
    match kind:
        case "words":
            return [f"{word} " for word in random.choices(WORDS, k=number)]
        case "items":
            value = {"items": [{"id": index, "note": words(random, 12)} for index in range(number)]}
        case "schema":
            value = distinct(number)[1]
        case _:
            value = {"answer": words(random, 12), "confidence": round(random.random(), 2)}
    text = json.dumps(value, ensure_ascii=False)
    return [text[start : start + 8] for start in range(0, len(text), 8)]
