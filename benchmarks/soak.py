"""Puts the example service, under gunicorn with --preload, through a minute of load with an outage in the middle.

The service gets a fallback. Its first endpoint is healthy, answers 503, hangs, and recovers. The exit status is 1
unless every request got a result, every request to a model has its row, and memory and descriptors stayed flat.
"""

import asyncio
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import aiohttp
import yaml
from aiohttp import web

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
PHASES = [("healthy", 15), ("503", 10), ("hanging", 15), ("recovered", 20)]
CLIENTS, WORKERS, MODEL_SECONDS = 40, 2, 0.2
MOST_GROWTH_MIB, MOST_GROWTH_DESCRIPTORS = 10, 20


class Soak:
    def __init__(self) -> None:
        self.phase = "healthy"
        self.model_requests: Counter[tuple[str, str]] = Counter()
        self.answers: Counter[tuple[str, str]] = Counter()

    async def model(self, request: web.Request) -> web.Response:
        endpoint, body = request.match_info["endpoint"], await request.json()
        self.model_requests[self.phase, endpoint] += 1
        if endpoint == "main" and self.phase == "503":
            return web.Response(status=503)
        await asyncio.sleep(10 if endpoint == "main" and self.phase == "hanging" else MODEL_SECONDS)
        message = {"role": "assistant", "content": json.dumps({"team": "billing", "summary": "A double charge."})}
        usage = {"prompt_tokens": 40, "completion_tokens": 20, "total_tokens": 60}
        choices = [{"message": message, "finish_reason": "stop"}]
        return web.json_response({"model": body["model"], "choices": choices, "usage": usage})

    async def client(self, session: aiohttp.ClientSession, url: str) -> None:
        while (phase := self.phase) != "over":
            async with session.post(url, json={"text": f"I was charged twice at {time.time()}."}) as response:
                last_event = (await response.text()).rpartition("event: ")[2].partition("\n")[0]
            self.answers[phase, last_event] += 1


def write_service(folder: Path, provider: str) -> None:
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".modelseam"))
    contract = yaml.safe_load((folder / "modelseam.contract.yml").read_text("utf-8"))
    main = contract["endpoints"]["main"]
    contract["endpoints"] = {
        "main": main | {"url": f"{provider}/main", "fallback": "spare"},
        "spare": main | {"url": f"{provider}/spare"},
    }
    contract["prompts"]["triage"]["endpoint"] = "main"
    (folder / "modelseam.contract.yml").write_text(yaml.safe_dump(contract), "utf-8")
    (folder / "modelseam.policy.yml").write_text("version: 1\nbreaker: {cool_down: 3s}\n", "utf-8")


def workers_hold(master: int) -> tuple[float, int]:
    """The resident MiB and the descriptors of all the workers together."""
    workers = Path(f"/proc/{master}/task/{master}/children").read_text().split()
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in workers)
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in workers)


async def run(folder: Path) -> bool:
    soak, provider = Soak(), web.Application()
    provider.router.add_post("/{endpoint}/chat/completions", soak.model)
    runner = web.AppRunner(provider, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    write_service(folder, f"http://127.0.0.1:{runner.addresses[0][1]}")

    held = {}
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/triage"
    options = ["-k", "asgi", "--preload", "-w", str(WORKERS), "-b", f"fd://{listener.fileno()}", "--log-level=warning"]
    command = [sys.executable, "-m", "gunicorn", *options, "service:app"]
    environment = {"OPENAI_API_KEY": "not-a-real-key", "HOME": str(folder)}
    with listener, subprocess.Popen(command, cwd=folder, env=environment, pass_fds=[listener.fileno()]) as service:
        try:
            connector = aiohttp.TCPConnector(force_close=True)  # so that the load spreads over the workers
            async with aiohttp.ClientSession(connector=connector) as session, asyncio.TaskGroup() as clients:
                for _ in range(CLIENTS):
                    clients.create_task(soak.client(session, url))
                for phase, seconds in PHASES:
                    soak.phase = phase
                    await asyncio.sleep(seconds)
                    held[phase] = workers_hold(service.pid)
                soak.phase = "over"
        finally:
            service.terminate()
    await runner.cleanup()

    print("| Phase | Results | Rejected | To main | To spare | MiB | Descriptors |\n|---|---|---|---|---|---|---|")
    for phase, (mib, descriptors) in held.items():
        answers = f"{soak.answers[phase, 'result']} | {soak.answers[phase, 'rejected']}"
        sent = f"{soak.model_requests[phase, 'main']} | {soak.model_requests[phase, 'spare']}"
        print(f"| {phase} | {answers} | {sent} | {mib:.0f} | {descriptors} |")
    with closing(sqlite3.connect(folder / ".modelseam/results.db")) as store:
        (rows,) = store.execute("select count(*) from results").fetchone()
    print(f"\n{rows} rows for {soak.model_requests.total()} requests to a model")
    (first_mib, first_descriptors), (last_mib, last_descriptors) = held["healthy"], held["recovered"]
    return (
        {event for _, event in soak.answers} == {"result"}
        and soak.model_requests["recovered", "main"] > soak.model_requests["recovered", "spare"]
        and rows == soak.model_requests.total()
        and last_mib - first_mib < MOST_GROWTH_MIB
        and last_descriptors - first_descriptors < MOST_GROWTH_DESCRIPTORS
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(run(Path(scratch))) else 1)
