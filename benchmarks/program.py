"""A user's program, for recording and replay: `python program.py SHAPE COUNT [TOOL MODE [AIMOCK...]]`.

It makes distinct chat calls with the openai SDK, each with a 2 KB system prompt and three tools. TOOL is the peer that
records or replays it, and MODE is `record` or `replay`.
"""

import base64
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from random import Random
from typing import Any

import openai
from samples import SHARED_SCHEMA, prose, words

AIMOCK_PORT = 8643
SYSTEM = {"role": "system", "content": prose(Random(1), 2000)}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": f"Does {name}.", "parameters": SHARED_SCHEMA}}
    for name in ("answer", "refund", "escalate")
]


def question(number: int, tag: str) -> dict[str, Any]:
    return {"role": "user", "content": f"Ticket {number:05}: {words(Random(number), 12)} (ref {tag})"}


def make_calls(shape: str, count: int) -> None:
    create = openai.OpenAI(max_retries=0).chat.completions.create
    if shape == "calls":
        for number in range(count):
            reply = create(model="bench-1", tools=TOOLS, messages=[SYSTEM, question(number, f"shared {number}")])
            assert reply.choices[0].message.tool_calls
    elif shape == "streams":
        for number in range(count):
            chunks = create(model="bench-1", tools=TOOLS, messages=[SYSTEM, question(number, "words 300")], stream=True)
            text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
            assert len(text.split()) == 300
    elif shape == "turns":
        messages = [SYSTEM]
        for number in range(count):
            messages.append(question(number, "words 20"))
            reply = create(model="bench-1", messages=messages)
            messages.append({"role": "assistant", "content": reply.choices[0].message.content})
    else:
        image = base64.b64encode(b"\x89PNG" + Random(1).randbytes(count * 1024)).decode()
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}
        for number in range(5):
            messages = [SYSTEM, {"role": "user", "content": [picture]}, question(number, "words 20")]
            assert create(model="bench-1", messages=messages).choices[0].message.content


@contextmanager
def aimock(command: list[str], mode: str) -> Iterator[None]:
    """A child of this process, so that its CPU is counted with ours."""
    upstream = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
    options = ["--record", "--provider-openai", upstream] if mode == "record" else ["--strict"]
    os.makedirs("kept", exist_ok=True)
    with subprocess.Popen(
        [*command, "-p", str(AIMOCK_PORT), "-f", "kept", "--log-level", "silent", *options]
    ) as server:
        try:
            while server.poll() is None:
                with socket.socket() as caller:
                    if caller.connect_ex(("127.0.0.1", AIMOCK_PORT)) == 0:
                        break
                time.sleep(0.02)
            os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{AIMOCK_PORT}/v1"
            yield
        finally:
            server.terminate()


def peer(tool: str = "", mode: str = "", *command: str) -> AbstractContextManager[Any]:
    record_mode = "once" if mode == "record" else "none"
    if tool == "cassetter":
        from cassetter import use_cassette

        return use_cassette("kept/cassette.yaml", record_mode=record_mode, match_on=["method", "uri", "json_body"])
    if tool == "vcrpy":
        from vcr import use_cassette

        return use_cassette("kept/cassette.yaml", record_mode=record_mode, match_on=["method", "uri", "body"])
    return aimock(list(command), mode) if tool else nullcontext()


if __name__ == "__main__":
    with peer(*sys.argv[3:]):
        make_calls(sys.argv[1], int(sys.argv[2]))
