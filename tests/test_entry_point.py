"""Ctrl-C at awkward moments, and standard streams that are closed."""

import os
import subprocess
import sys

import pytest
from support import MODELSEAM, posix_only

pytestmark = posix_only

INTERRUPTED_AT = """
import os, runpy, signal, sys

def interrupt_once(frame, event, argument):
    if event == "call" and frame.f_code.co_name == {name!r} and frame.f_code.co_filename.endswith({file!r}):
        sys.setprofile(None)
        os.kill(os.getpid(), signal.SIGINT)

sys.setprofile(interrupt_once)
runpy.run_module("modelseam", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("click/__init__.py", "<module>"),
        ("cli/main.py", "main"),
        ("click/core.py", "parse_args"),
        ("yaml/__init__.py", "<module>"),
        ("threading.py", "_shutdown"),
    ],
)
def test_ctrl_c_ends_with_130_and_no_traceback(repo, file, name):
    repo.contract().pin()
    program = INTERRUPTED_AT.format(file=file, name=name)
    ran = subprocess.run([sys.executable, "-c", program, "check"], capture_output=True, text=True)
    assert ran.returncode == 130, ran.stderr
    assert "Traceback" not in ran.stderr


def test_nothing_slow_is_imported_before_ctrl_c_is_handled():
    program = "import sys; before = set(sys.modules); import modelseam.__main__; print(*set(sys.modules) - before)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"typing", "click", "modelseam.signals"}.isdisjoint(imported)


@pytest.mark.parametrize(("command", "status"), [("check", 1), ("--help", 0), ("render answer", 0)])
def test_a_reader_that_has_gone_does_not_change_the_status(repo, command, status):
    repo.contract()
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*MODELSEAM, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (status, b"")


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_change_the_status(repo, closed):
    repo.contract().pin()
    ran = subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", *MODELSEAM, "probe"], capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_report_that_could_not_be_saved_is_an_error(repo):
    repo.contract().pin()
    with open("/dev/full", "w") as full:
        ran = subprocess.run([*MODELSEAM, "check"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 2
    assert ran.stderr.count("No space left") == 1
