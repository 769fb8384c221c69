"""Fixtures for testing your own code against the mock. pytest loads this by itself."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from modelseam.serving.mock import Mock
    from modelseam.serving.session import MockSession


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("modelseam_contract", "The contract that the modelseam_mock fixture serves, or its folder.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test that takes `modelseam_fault` runs once for each fault that leaves no answer to use."""
    if "modelseam_fault" in metafunc.fixturenames:
        from modelseam.serving.faults import FAULTS

        fatal = [f.name for f in FAULTS.values() if f.signal.fixed or f.signal.is_outage]
        metafunc.parametrize("modelseam_fault", [name for name in fatal if name not in _NOT_FOR_EVERY_TEST])


# One needs another port, one waits out the real timeout, one mends itself, and one shows only after many steps.
_NOT_FOR_EVERY_TEST = ("unreachable", "timeout", "flaky", "endless-tools")
_SESSIONS = pytest.StashKey[dict[str, "MockSession"]]()


@pytest.fixture
def modelseam_mock(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> "Iterator[Mock]":
    """The mock, with the environment pointed at it. The test fails if it sent a prompt that is not pinned."""
    from modelseam.reports.report import Report
    from modelseam.reports.text import render_text

    session = _session(request)
    with session.open() as mock:
        for name, value in session.environment(mock.url).items():
            if os.environ.get(name) != value:
                monkeypatch.setenv(name, value)
        yield mock
    report = Report("mock", findings=session.findings(mock, must_be_used=False))
    if report.exit_status:
        pytest.fail(render_text(report), pytrace=False)


def _session(request: pytest.FixtureRequest) -> "MockSession":
    """Reads the configured contract, else the nearest one above the test's file, once."""
    from modelseam.contract.project import CONTRACT, find_files, named_file, read_project
    from modelseam.contract.selection import Selection
    from modelseam.serving.session import MockSession

    configured = request.config.getini("modelseam_contract")
    nearest = next((folder for folder in request.path.parents if named_file(str(folder), CONTRACT)), ".")
    place = str(request.config.rootpath / configured if configured else nearest)
    sessions = request.config.stash.setdefault(_SESSIONS, {})
    if place not in sessions:
        sessions[place] = MockSession(read_project(find_files(place, None, os.environ)), Selection())
    return sessions[place]
