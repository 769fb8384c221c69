"""Streams status events, then one `result` or `rejected`.

Try it with `modelseam mock -- uvicorn service:app`. In production: `gunicorn -k asgi --preload -w 4 service:app`.
"""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

import modelseam

app = FastAPI()
seam = modelseam.load(Path(__file__).parent)


class Ticket(BaseModel):
    text: str = Field(max_length=10_000)


def event(name: str, **data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


async def events(ticket: str) -> AsyncIterator[str]:
    # Closing the stream stops the model's request when the browser goes away.
    async with aclosing(seam.astream("triage", {"ticket": ticket}, ledger=modelseam.Ledger(calls=3))) as stream:
        async for step in stream:
            match step:
                case modelseam.Status(phase=phase, attempt=attempt):
                    yield event("status", phase=phase, attempt=attempt)
                case modelseam.Result():
                    yield event("result", value=step.value, model_id=step.model_id, attempt=step.attempt)
                case modelseam.Rejected(signal=signal):
                    yield event("rejected", signal=signal)  # not the message, which quotes the bad reply


@app.post("/triage")
async def triage(ticket: Ticket) -> StreamingResponse:
    return StreamingResponse(events(ticket.text), media_type="text/event-stream")
