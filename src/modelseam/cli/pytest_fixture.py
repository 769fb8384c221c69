"""What the `modelseam_mock` fixture does for one test."""

import http.client
import os
import socket
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from modelseam.calling.transport.targets import MOCK_URL
from modelseam.contract.project import CONTRACT, Project, find_files, named_file, read_project
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError
from modelseam.evidence.collection import Evidence
from modelseam.faults.script import FAULT_HEADER
from modelseam.files.paths import relative_path
from modelseam.github.context import refuse_commit_events
from modelseam.intercept.environment import is_under_modelseam, program_environment
from modelseam.intercept.proxy import HOST_VARIABLES
from modelseam.mock.mock import Mock
from modelseam.mock.own_process import catch_own_calls
from modelseam.mock.session import MockSession
from modelseam.recording.program import RecordingSession
from modelseam.reports.report import Report
from modelseam.reports.text import render_text
from modelseam.server.server import Incoming, Outgoing

_PROJECTS = pytest.StashKey[dict[str, Project]]()
_SESSIONS = pytest.StashKey[dict[str, MockSession]]()
_PORT = pytest.StashKey[int]()
_FRAMING_HEADERS = ("content-type", "content-length", "transfer-encoding", "host", "expect")


def mock_for_test(request: pytest.FixtureRequest) -> Iterator[Mock]:
    try:
        project = _project(request)
        if is_under_modelseam(project.contract, os.environ):
            report = yield from _passing_on(request, project)
        elif request.config.getoption("modelseam_record"):
            report = yield from _recording(request, project)
        else:
            report = yield from _replaying(request, project)
    except ConfigError as error:
        report = Report("mock", errors=error.mistakes)
    else:
        report = report._replace(folder=relative_path(project.files.folder.path))
    if report.exit_status:
        pytest.fail(render_text(report), pytrace=False)


def _replaying(request: pytest.FixtureRequest, project: Project) -> Generator[Mock, None, Report]:
    session = _session(request, project)
    with session.open(_port(request)) as mock, _all_pointed_at(mock):
        yield mock
    return Report("mock", findings=session.findings(mock, must_be_used=False))


def _recording(request: pytest.FixtureRequest, project: Project) -> Generator[Mock, None, Report]:
    """Each test reads the recordings anew, and so finds what earlier tests and other workers have saved."""
    refuse_commit_events("--modelseam-record")
    recording = RecordingSession(project._replace(may_call_live=True), Selection(), ["pytest"], port=_port(request))
    for note in recording.notes:
        warnings.warn(f"modelseam: {note}", stacklevel=1)
    with recording, _all_pointed_at(recording.mock):
        yield recording.mock
    return recording.report()


def _passing_on(request: pytest.FixtureRequest, project: Project) -> Generator[Mock, None, Report]:
    """Under `check -- pytest` or `record -- pytest`, the outer mock answers and reports; ours only adds the faults.

    Otherwise the outer one would never see these tests' requests, and would prune their recordings as unused.
    """
    outer_url = os.environ[MOCK_URL]
    with _session(request, project).open(_port(request)) as mock:
        own_reply_to = mock.server.respond
        passed_on: set[bytes] = set()

        def respond(incoming: Incoming) -> Outgoing:
            earlier = len(mock.calls)
            own_reply = own_reply_to(incoming)
            is_faulty = any(served.fault for served in mock.calls[earlier:])
            if is_faulty and incoming.body in passed_on:  # a retry, which only the fault caused
                return own_reply
            passed_on.add(incoming.body)
            outer_reply = _reply_from(outer_url, incoming)
            return own_reply if is_faulty else outer_reply

        mock.server.respond = respond
        # Only the outer run saw which endpoint each variable stood for, and it decides on other hosts.
        kept = {
            name: url.replace(outer_url, mock.url)
            for name, url in os.environ.items()
            if url.startswith(f"{outer_url}/")
        }
        kept |= {name: os.environ[name] for name in HOST_VARIABLES if name in os.environ}
        mock.other_hosts.refuses = False
        with _environment_pointed_at(mock, kept):
            yield mock
    if not all(served.played for served in mock.calls):
        # The outer run may have recorded those requests just now, and later tests need them for faults.
        request.config.stash[_SESSIONS].clear()
    return Report("mock")


def _reply_from(url: str, incoming: Incoming) -> Outgoing:
    def without_framing(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
        return {name: value for name, value in headers if name not in _FRAMING_HEADERS and name != FAULT_HEADER}

    headers = without_framing(incoming.headers.items())
    headers["content-type"] = incoming.headers.get("content-type", "application/json")
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(incoming.method, (incoming.origin or "") + incoming.path, incoming.body, headers)
        reply = connection.getresponse()
        return Outgoing(
            reply.status, reply.headers["content-type"], [reply.read()], headers=without_framing(reply.getheaders())
        )


@contextmanager
def _all_pointed_at(mock: Mock) -> Iterator[None]:
    with _environment_pointed_at(mock, {}), pytest.MonkeyPatch.context() as socket_patch:
        catch_own_calls(mock, socket_patch.setattr)
        yield


@contextmanager
def _environment_pointed_at(mock: Mock, overrides: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    with program_environment(mock.contract, mock.server, mock.other_hosts, before) as environment:
        environment |= overrides
        ours = [name for name in before.keys() | environment.keys() if before.get(name) != environment.get(name)]
        _set_variables(ours, environment)
        try:
            yield
        finally:  # a fixture that outlives this test keeps what it has set meanwhile
            _set_variables([name for name in ours if os.environ.get(name) == environment.get(name)], before)


def _set_variables(names: Iterable[str], values: Mapping[str, str]) -> None:
    for name in names:
        if name in values:
            os.environ[name] = values[name]
        else:
            os.environ.pop(name, None)


def _port(request: pytest.FixtureRequest) -> int:
    """The same for every test while it is free, since a client that one test made may be kept for the next."""
    try:
        listener = socket.create_server(("127.0.0.1", request.config.stash.get(_PORT, 0)))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        request.config.stash[_PORT] = listener.getsockname()[1]
    return request.config.stash[_PORT]


def _project(request: pytest.FixtureRequest) -> Project:
    """Reads the configured contract, else the nearest one above the test's file, once."""
    configured = request.config.getini("modelseam_contract")
    nearest = next((folder for folder in request.path.parents if named_file(str(folder), CONTRACT)), ".")
    place = str(request.config.rootpath / configured if configured else nearest)
    projects = request.config.stash.setdefault(_PROJECTS, {})
    if place not in projects:
        files = find_files(place, None, os.environ)
        if files.folder.path == str(request.config.invocation_params.dir) and files.contract.startswith(CONTRACT):
            files = files._replace(options=())  # the commands that we advise find it by themselves
        projects[place] = read_project(files)
    return projects[place]


def _session(request: pytest.FixtureRequest, project: Project) -> MockSession:
    sessions = request.config.stash.setdefault(_SESSIONS, {})
    place = os.path.join(project.files.folder.path, project.contract.file)
    if place not in sessions:
        # With no declared prompts there may be no evidence yet. A test then fails with the command that records it.
        sessions[place] = MockSession(Evidence(project, Selection()), ["pytest"])
        if project.contract.prompts:
            sessions[place].evidence.demand_something()
    return sessions[place]
