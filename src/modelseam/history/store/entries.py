"""An attempt as it is handed to the store, and how a batch of them is written."""

import json
import math
import zlib
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from modelseam.findings import Reply
from modelseam.history.rows import Row
from modelseam.history.store.columns import ROW_COLUMNS, insert_statement, to_stamp
from modelseam.history.store.engines import Engine

_RESULT_COLUMNS = f"{ROW_COLUMNS}, latency_band"
_REPLY_COLUMNS = "result_id, expires_at, api, stream, status, headers, body, compressed, size"
_ANSWER_COLUMNS = "request, result_id, expires_at, text, size"
_REPLACE_ANSWER = """ ON CONFLICT (request) DO UPDATE
    SET result_id = excluded.result_id, expires_at = excluded.expires_at, text = excluded.text, size = excluded.size"""
_BANDS_FOR_EACH_E = 20  # latencies in one band are within about 5% of each other
_COMPRESS_FROM_BYTES = 2048  # below this it saves too little to be worth the time
_OVERHEAD_BYTES = 150  # about what a kept row and its index entries take, besides the content
_LARGEST_COUNT = 2**40  # no real count comes near, and sums of these still fit a column


class KeptReply(NamedTuple):
    reply: Reply
    api: str
    stream: bool
    keep_for: float = 0.0


class KeptAnswer(NamedTuple):
    request: str
    text: str
    keep_for: float


class Entry(NamedTuple):
    row: Row
    reply: KeptReply | None = None
    answer: KeptAnswer | None = None


class Written(NamedTuple):
    row_ids: Sequence[int]
    kept_bytes: int


def write_entries(engine: Engine, entries: Sequence[Entry]) -> Written:
    """Commits the entries together.

    Each table gets one statement for all of them: every statement gives up the GIL, or makes a round trip.
    """
    with engine.transaction():
        statement = insert_statement("results", _RESULT_COLUMNS, len(entries))
        row_ids = engine.insert_numbered(statement, [value for entry in entries for value in _result_values(entry.row)])
        replies, answers = [], {}
        for row_id, entry in zip(row_ids, entries, strict=True):
            if entry.reply:
                replies.append(_reply_values(row_id, entry.row, entry.reply))
            if entry.answer:
                answers[entry.answer.request] = _answer_values(row_id, entry.row, entry.answer)
        if replies:
            engine.execute(insert_statement("replies", _REPLY_COLUMNS, len(replies)), list(chain(*replies)))
        if answers:
            statement = insert_statement("answers", _ANSWER_COLUMNS, len(answers)) + _REPLACE_ANSWER
            # In one order, so that two processes cannot each wait for a row that the other has locked.
            engine.execute(statement, [value for request in sorted(answers) for value in answers[request]])
    return Written(row_ids, sum(values[-1] for values in chain(replies, answers.values())))


def _result_values(row: Row) -> list[Any]:
    # A count that an endpoint made up must not overflow its column, and so block every row behind it.
    values = [None if type(value) is int and value > _LARGEST_COUNT else value for value in row]
    values[0] = to_stamp(row.created_at)
    values.append(round(math.log(row.latency_ms) * _BANDS_FOR_EACH_E) if row.latency_ms else None)
    return values


def _reply_values(row_id: int, row: Row, kept: KeptReply) -> tuple[Any, ...]:
    reply, expires_at = kept.reply, to_stamp(row.created_at + kept.keep_for)
    compressed = len(reply.body) >= _COMPRESS_FROM_BYTES
    body = zlib.compress(reply.body, level=3) if compressed else reply.body
    headers = json.dumps(reply.headers)
    size = len(body) + len(headers) + _OVERHEAD_BYTES
    return row_id, expires_at, kept.api, int(kept.stream), reply.status, headers, body, int(compressed), size


def _answer_values(row_id: int, row: Row, answer: KeptAnswer) -> tuple[Any, ...]:
    text = answer.text.encode(errors="surrogatepass")
    size = len(text) + 2 * len(answer.request) + _OVERHEAD_BYTES
    return answer.request, row_id, to_stamp(row.created_at + answer.keep_for), text, size
