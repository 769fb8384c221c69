"""Fixtures for the real programs that `scripts/install_real_parts.py` puts in `.tools`.

A missing part skips the test, or fails it when MODELSEAM_REQUIRE_REAL_PARTS is set, as in `.ci/run`.
"""

import contextlib
import functools
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pytest

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
TOOL_FOLDERS = [sysconfig.get_path("scripts"), TOOLS / "programs/bin", TOOLS / "llama/bin", TOOLS / "nodejs/bin"]
START_UP_SECONDS = 120
PGBOUNCER_SETTINGS = """\
[databases]
* = host=127.0.0.1 port={server_port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
"""


def missing(part):
    reason = f"needs {part}; .ci/run installs the real parts"
    if os.environ.get("MODELSEAM_REQUIRE_REAL_PARTS"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def installed(relative_path, part):
    path = TOOLS / relative_path
    return path if path.exists() else missing(part)


def find_tool(name):
    folders = [*map(str, TOOL_FOLDERS), *os.get_exec_path(), "/usr/sbin", "/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(name)


def unshare(*options):
    """The command prefix that runs a program in new namespaces."""
    prefix = [find_tool("unshare"), *options]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        missing("permission to make user namespaces")
    return prefix


def not_as_root():
    """The command prefix for a server that refuses root. In a user namespace root has another number."""
    return unshare("--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else []


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


@contextlib.contextmanager
def serving(command, *, folder, is_ready, env=None, stop_signal=signal.SIGTERM):
    log_path = folder / "server.log"
    with log_path.open("wb") as log:
        server = subprocess.Popen(command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + START_UP_SECONDS
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command} did not start:\n{log_path.read_text('utf-8', 'replace')}", pytrace=False)
            time.sleep(0.1)
        yield
    finally:
        server.send_signal(stop_signal)
        try:
            server.wait(timeout=20)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


@pytest.fixture(scope="session")
def tool():
    """`tool("act")` is that program's path; likewise actionlint, zizmor, check-jsonschema and node."""
    return find_tool


@pytest.fixture(scope="session")
def newest_python():
    """The path of the newest Python that we support."""
    return installed("python/bin/python3.14", "Python 3.14")


@pytest.fixture(scope="session")
def node_modules():
    """A `node_modules` folder that holds the npm packages `openai` and `prettier`."""
    return installed("node/node_modules/openai", "the npm package openai").parent


@pytest.fixture(scope="session")
def ollama_url(tmp_path_factory):
    """Ollama's base URL, without /v1. It serves the model `smollm2`."""
    ollama = installed("programs/bin/ollama", "Ollama")
    models = installed("model/ollama", "the SmolLM2 model")
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = {
        "HOME": str(folder),
        "OLLAMA_CONTEXT_LENGTH": "1024",
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(models),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # other workers share the models
        "OLLAMA_NUM_PARALLEL": "1",
        "OLLAMA_REMOTES": "127.0.0.1",
    }
    with serving([ollama, "serve"], folder=folder, env=env, is_ready=lambda: answers(port, "/api/tags")):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    """llama.cpp's base URL, without /v1. It serves the model `smollm2` to the key `test-key`."""
    server = installed("llama/bin/llama-server", "llama.cpp")
    model = installed("model/smollm2.gguf", "the SmolLM2 model")
    folder, port = tmp_path_factory.mktemp("llama"), free_port()
    command = [
        *(server, "--model", model, "--alias", "smollm2", "--api-key", "test-key"),
        *("--host", "127.0.0.1", "--port", str(port), "--offline", "--no-ui"),
        *("--threads", "1", "--threads-batch", "1", "--parallel", "1", "--ctx-size", "1024", "--cache-ram", "0"),
    ]
    env = {"HOME": str(folder), "MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with serving(command, folder=folder, env=env, is_ready=lambda: answers(port, "/health")):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def postgres_server_url(tmp_path_factory):
    programs = installed("programs/bin/postgres", "PostgreSQL").parent
    folder, port = tmp_path_factory.mktemp("postgres"), free_port()
    data = folder / "data"
    options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
    subprocess.run([*not_as_root(), programs / "initdb", *options, data], cwd=folder, check=True)

    address = ["-h", "127.0.0.1", "-p", str(port)]
    ask_if_ready = functools.partial(subprocess.call, [programs / "pg_isready", "-q", "-U", "postgres", *address])
    command = [*not_as_root(), programs / "postgres", "-D", data, *address, "-k", "", "-c", "fsync=off"]
    # On SIGTERM, PostgreSQL would wait for connections that a test left open.
    with serving(command, folder=folder, is_ready=lambda: ask_if_ready() == 0, stop_signal=signal.SIGINT):
        yield f"postgresql://postgres@127.0.0.1:{port}"


@pytest.fixture
def postgres_url(postgres_server_url):
    """The URL of a new, empty database."""
    name = f"test_{uuid.uuid4().hex}"
    create = [TOOLS / "programs/bin/createdb", f"--maintenance-db={postgres_server_url}/postgres", name]
    subprocess.run(create, check=True)
    return f"{postgres_server_url}/{name}"


@pytest.fixture
def pgbouncer_url(postgres_url, tmp_path_factory):
    """`postgres_url` through PgBouncer in transaction mode. All its clients share one connection to the server."""
    folder, port = tmp_path_factory.mktemp("pgbouncer"), free_port()
    database = urlsplit(postgres_url)
    (folder / "pgbouncer.ini").write_text(PGBOUNCER_SETTINGS.format(server_port=database.port, port=port))
    command = [*not_as_root(), find_tool("pgbouncer"), "pgbouncer.ini"]
    with serving(command, folder=folder, is_ready=lambda: is_listening(port)):
        yield f"postgresql://postgres@127.0.0.1:{port}{database.path}"
