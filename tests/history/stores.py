"""Entries and stores for the tests that use the store directly."""

import sqlite3
import time
from contextlib import closing

import psycopg

from modelseam.findings import Reply
from modelseam.history.rows import Row
from modelseam.history.store import Entry, KeptAnswer, KeptReply

ROW = Row(
    created_at=0.0,
    source="library",
    run_id=None,
    prompt="answer",
    case_name=None,
    endpoint="main",
    model_id="demo-1",
    fingerprint=None,
    prompt_sha="sha",
    request_sha=None,
    attempt=1,
    repair=0,
    final=1,
    status="accepted",
    signals="",
    latency_ms=5.0,
    first_token_ms=None,
    input_tokens=1,
    output_tokens=2,
    total_tokens=3,
)


def entry(body=None, *, answer=None, keep_for=3600, **fields):
    reply = KeptReply(Reply(200, {}, body), "openai-chat", False, keep_for) if body else None
    kept_answer = KeptAnswer("request", answer, keep_for) if answer else None
    return Entry(ROW._replace(created_at=time.time())._replace(**fields), reply, kept_answer)


def select(location, query):
    """Reads the store with a connection of its own."""
    if location.startswith("postgresql://"):
        with psycopg.connect(location, options="-c search_path=modelseam") as database:
            return database.execute(query).fetchall()
    with closing(sqlite3.connect(location, timeout=30)) as database:
        return database.execute(query).fetchall()
