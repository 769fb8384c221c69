"""Each library as an application calls it: `python clients.py JOB ARGUMENT...` prints wall and CPU seconds.

Imports are inside the jobs, since they are part of what is timed and each side has an environment of its own.
"""

import os
import sys
import time
from collections.abc import Awaitable, Callable

QUESTION = "where is the parcel?"
Ask = Callable[[int], object]
AsyncAsk = Callable[[int], Awaitable[object]]


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def report(since: tuple[float, float]) -> None:
    print(*(now - then for now, then in zip(clocks(), since, strict=True)))


def prompt_text(name: str) -> str:
    with open(f"prompts/{name}.txt", encoding="utf-8") as file:
        return file.read()


def openai_client():
    import openai

    return openai.OpenAI(base_url=f"{os.environ['BENCH_URL']}/v1", api_key="unused", max_retries=0)


def modelseam_ask() -> Ask:
    import modelseam

    seam = modelseam.load()
    # A Rejected has no `value`, so a failed call ends the run.
    return lambda number: seam.ask("p0", {"question": f"{QUESTION} {number}"}).value["answer"]


def instructor_ask() -> Ask:
    import instructor
    import pydantic

    class Answer(pydantic.BaseModel, extra="forbid"):
        answer: str
        confidence: float = pydantic.Field(ge=0, le=1)

    client = instructor.from_openai(openai_client())
    text = prompt_text("p0")

    def ask(number: int) -> str:
        messages = [{"role": "user", "content": text.replace("{{ question }}", f"{QUESTION} {number}")}]
        return client.chat.completions.create(model="bench-1", messages=messages, response_model=Answer).answer

    return ask


def modelseam_aask() -> AsyncAsk:
    import modelseam

    seam = modelseam.load()

    async def ask(number: int) -> str:
        return (await seam.aask("p0", {"question": f"{QUESTION} {number}"})).value["answer"]

    return ask


def openai_aask() -> AsyncAsk:
    import openai

    client = openai.AsyncOpenAI(base_url=f"{os.environ['BENCH_URL']}/v1", api_key="unused")
    text = prompt_text("p0")

    async def ask(number: int) -> str:
        messages = [{"role": "user", "content": text.replace("{{ question }}", f"{QUESTION} {number}")}]
        return (await client.chat.completions.create(model="bench-1", messages=messages)).choices[0].message.content

    return ask


def modelseam_stream() -> Callable[[str], str]:
    import modelseam

    seam = modelseam.load()

    def read(name: str) -> str:
        *_, outcome = seam.stream(name, {"question": QUESTION})
        return outcome.value

    return read


def openai_stream() -> Callable[[str], str]:
    client = openai_client()

    def read(name: str) -> str:
        messages = [{"role": "user", "content": prompt_text(name)}]
        chunks = client.chat.completions.create(model="bench-1", messages=messages, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)

    return read


ASKERS = {"modelseam": modelseam_ask, "instructor": instructor_ask}
ASYNC_ASKERS = {"modelseam": modelseam_aask, "openai": openai_aask}
STREAMERS = {"modelseam": modelseam_stream, "openai": openai_stream}


def ready(library: str) -> None:
    started = clocks()
    ask = ASKERS[library]()
    report(started)
    assert ask(0)


def first_answer(library: str) -> None:
    started = clocks()
    assert ASKERS[library]()(0)
    report(started)


def asks(library: str, calls: str) -> None:
    ask = ASKERS[library]()
    ask(-1)
    started = clocks()
    assert all(map(ask, range(int(calls))))
    report(started)


def bursts(library: str, at_once: str, count: str) -> None:
    """In place of wall seconds, prints the most CPU that the process used between two turns of the loop."""
    import asyncio

    ask = ASYNC_ASKERS[library]()
    longest_hold = 0.0

    async def watch_loop() -> None:
        nonlocal longest_hold
        while True:
            before = time.process_time()
            await asyncio.sleep(0.005)
            longest_hold = max(longest_hold, time.process_time() - before)

    async def main() -> None:
        await ask(-1)
        watcher = asyncio.create_task(watch_loop())
        await asyncio.sleep(0)
        started = time.process_time()
        for _ in range(int(count)):
            assert all(await asyncio.gather(*map(ask, range(int(at_once)))))
        print(longest_hold, time.process_time() - started)
        watcher.cancel()

    asyncio.run(main())


def stream(library: str, characters: str) -> None:
    read = STREAMERS[library]()
    read("p0")  # a short one, to get lazy imports out of the way
    started = clocks()
    text = read("p1")
    report(started)
    assert len(text) == int(characters), len(text)


if __name__ == "__main__":
    {job.__name__: job for job in (ready, first_answer, asks, bursts, stream)}[sys.argv[1]](*sys.argv[2:])
