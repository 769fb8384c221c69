"""A short tour of the main commands, each as a process of its own. `.ci/run` also takes it on Windows, under Wine."""

import contextlib
import json
import socket
import subprocess
import sys
import time

import pytest
from support import MODELSEAM, PROMPT, VALUE, VARS, wait_until

from modelseam.intercept.processes import running

ASK = f"import modelseam; assert modelseam.load().ask('answer', {VARS!a}).value == {VALUE!a}"
AASK = f"import asyncio, modelseam; assert asyncio.run(modelseam.load().aask('answer', {VARS!a})).value == {VALUE!a}"


def modelseam(*arguments, status=0):
    ran = subprocess.run([*MODELSEAM, *arguments], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    assert ran.returncode == status, ran.stdout + ran.stderr
    assert "Traceback" not in ran.stderr
    return ran.stdout


def test_from_recording_to_release(repo):
    repo.contract()
    modelseam("record")
    modelseam("check", "--", sys.executable, "-c", ASK)
    modelseam("gate")
    assert json.loads(modelseam("history", "--format", "json"))["prompts"][0]["pass_rate"] == 1
    repo.write("prompts/answer.txt", PROMPT.replace("Answer", "Reply"))
    assert "pin.changed" in modelseam("check", status=1)


def test_init_writes_a_contract(repo, server):
    modelseam("init", "--api", "openai-chat", "--url", server.url, "--model", "demo-1", "--key-env", "DEMO_KEY")
    assert "demo-1" in repo.read("modelseam.contract.yml")


def test_the_async_call_under_the_mock(repo):
    repo.contract().pin()
    modelseam("mock", "--", sys.executable, "-c", AASK)


def test_a_drill_names_a_program_that_crashes(repo):
    repo.contract().pin()
    assert "drill.crash" in modelseam("drill", "--fault", "truncated", "--", sys.executable, "-c", ASK, status=1)


def test_a_silent_server_is_left_at_the_deadline(repo, server):
    server.will(lambda handler: time.sleep(3600))
    repo.contract(limits={"timeout": "300ms"})
    assert "transport.timeout" in modelseam("probe", status=3)


@pytest.mark.parametrize("parent_then", ["time.sleep(600)", "pass"])
def test_a_program_is_ended_with_all_that_it_started(parent_then):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        child = f"import socket, time; held = socket.create_connection({listener.getsockname()}); time.sleep(600)"
        parent = f"import subprocess, sys, time; subprocess.Popen([sys.executable, '-c', {child!r}]); {parent_then}"
        with running([sys.executable, "-c", parent], None, subprocess.DEVNULL, None, None) as process:
            connection, _ = listener.accept()
            wait_until(lambda: parent_then != "pass" or process.poll() is not None)
    assert process.poll() is not None
    # The child's socket closes when it goes. Windows reports that as a reset.
    with connection, contextlib.suppress(ConnectionResetError):
        connection.settimeout(30)
        assert connection.recv(1) == b""
