import os
import time

import pytest
from hypothesis import HealthCheck, settings
from support import KEY, Repo, Scripted

from modelseam.probing import sampler

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class SkippingClock:
    """Jumps over a pause in place of waiting for it."""

    def __init__(self):
        self.skipped = 0.0

    def now(self):
        return time.monotonic() + self.skipped

    def sleep(self, seconds, cancel):
        self.skipped += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """In this process, probe, gate and record wait out an outage in no time."""
    skipping = SkippingClock()
    monkeypatch.setattr(sampler, "Clock", lambda: skipping)
    return skipping


@pytest.fixture
def serve():
    servers = []

    def start(tls=None):
        servers.append(Scripted(tls))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def repo(tmp_path, server, monkeypatch, capfd):
    """An empty repository as the working directory, in an environment like a developer's own."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "MODELSEAM_")) and name != "MODELSEAM_REQUIRE_REAL_PARTS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("DEMO_KEY", KEY)
    path = tmp_path / "my répo"
    (path / ".git").mkdir(parents=True)
    monkeypatch.chdir(path)
    return Repo(path, server.url, capfd)


@pytest.fixture
def actions(repo, monkeypatch, tmp_path):
    """Pretends to be a runner on a schedule. Returns the folder of its summary and output files."""
    runner = tmp_path / "runner"
    runner.mkdir()
    (runner / "output").touch()
    variables = {"ACTIONS": "true", "EVENT_NAME": "schedule", "WORKSPACE": repo.path}
    for name, value in (variables | {"STEP_SUMMARY": runner / "summary", "OUTPUT": runner / "output"}).items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    monkeypatch.setenv("RUNNER_TEMP", str(runner))
    return runner
