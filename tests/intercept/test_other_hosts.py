"""What a program under the mock may reach besides its endpoints.

Every host here is under `.test`, which never resolves. Where one must answer, a proxy on loopback plays it.
"""

import sys

import pytest
from support import KEY, chat

from modelseam.contract.model import Contract
from modelseam.intercept.other_hosts import OtherHosts
from modelseam.server.server import refusing_url

ASK = """
import json, os, sys, urllib.request
body = {"model": "demo-1", "messages": [{"role": "user", "content": "Hi"}]}
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
"""
PYTHON_CLIENTS = {
    "urllib": "import urllib.request; urllib.request.urlopen(URL, b'{}')",
    "httpx": "import httpx; httpx.post(URL)",
    "urllib3": "import urllib3; urllib3.request('POST', URL, retries=False)",
    "aiohttp": "import asyncio, aiohttp\n"
    "    async def go():\n"
    "        async with aiohttp.ClientSession() as web: await web.post(URL)\n"
    "    asyncio.run(go())",
    "a knock": "import socket; socket.socket().connect_ex(('other.test', 5432))",
    "a socket": "import socket; socket.socket().connect(('other.test', 5432))",
}
COMMAND = ["--", sys.executable, "app.py"]


@pytest.fixture
def recorded(repo):
    def write_contract(**fields):
        repo.write("modelseam.contract.yml", {"version": 1, "endpoints": {"main": repo.endpoint()}} | fields)

    write_contract()
    repo.write("app.py", ASK)
    assert repo.run("record", *COMMAND).status == 0
    return write_contract


@pytest.fixture
def other_host(serve, monkeypatch):
    """The user's own proxy, which answers for every host."""
    proxy = serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    return proxy


def also_trying(client, url="http://other.test/v1"):
    """A program that shrugs off the failure, so that only we can make the run fail."""
    return f"{ASK}URL = {url!r}\ntry:\n    {PYTHON_CLIENTS[client]}\nexcept Exception as error:\n    print(error)\n"


@pytest.mark.parametrize("url", ["http://other.test/v1", "https://other.test/v1"])
@pytest.mark.parametrize("client", PYTHON_CLIENTS)
def test_check_refuses_and_names_a_host_that_python_tries(recorded, repo, other_host, client, url):
    repo.write("app.py", also_trying(client, url))
    ran = repo.run("check", *COMMAND)
    assert (ran.status, ran.signals) == (1, ["mock.escaped"])
    assert ran.report["findings"][0]["message"].endswith("pass_through: [other.test]")
    assert other_host.requests == []


@pytest.mark.parametrize(
    "call",
    [
        'fetch("https://other.test/").catch((error) => console.log(error.cause.message))',
        'require("https").get("https://other.test/").on("error", (error) => console.log(error.message))',
        'require("net").connect(5432, "other.test").on("error", (error) => console.log(error.message)).write("x")',
    ],
)
def test_check_refuses_and_names_a_host_that_node_tries(recorded, repo, tool, call):
    ran = repo.run("mock", "--", tool("node"), "-e", f"delete process.env.https_proxy; {call}")
    assert (ran.signals, ran.report["command_status"]) == (["mock.escaped"], 0)
    assert "other.test" in ran.report["findings"][0]["message"]


def test_the_users_no_proxy_is_no_way_out(recorded, repo, tool, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    ran = repo.run("mock", "--", tool("curl"), "-sS", "http://other.test/")
    assert ran.signals == ["mock.escaped"]
    assert "does not name other.test" in ran.err


@pytest.mark.parametrize("command", [["mock"], ["drill", "--fault", "html"]], ids=" ".join)
def test_mock_and_drill_refuse_it_too(recorded, repo, command):
    repo.write("app.py", also_trying("urllib"))
    assert repo.run(*command, *COMMAND).signals == ["mock.escaped"]


def test_an_open_policy_warns_and_still_refuses(recorded, repo, other_host):
    repo.policy(signals={"mock.escaped": "open"}).write("app.py", also_trying("urllib"))
    ran = repo.run("check", *COMMAND)
    assert (ran.status, ran.signals) == (0, ["mock.escaped"])
    assert other_host.requests == []


def test_a_listed_host_is_reached(recorded, repo, other_host):
    recorded(pass_through=["other.test"])
    repo.write("app.py", also_trying("urllib"))
    assert repo.run("check", *COMMAND).signals == []
    assert [request.path for request in other_host.requests] == ["http://other.test/v1"]


def test_a_listed_host_that_cannot_be_reached_is_named(recorded, repo, monkeypatch):
    recorded(pass_through=["other.test"])
    monkeypatch.setenv("http_proxy", refusing_url())
    repo.write("app.py", also_trying("urllib"))
    assert "could not reach other.test" in repo.text("check", *COMMAND).out


def test_record_lets_it_through_and_says_what_check_will_do(recorded, repo, other_host):
    repo.write("app.py", also_trying("urllib"))
    ran = repo.text("record", *COMMAND)
    assert (ran.status, len(other_host.requests)) == (0, 1)
    assert "pass_through: [other.test]" in ran.out


def test_init_lists_the_hosts_for_the_user_to_allow(repo, server, other_host):
    repo.write("app.py", also_trying("urllib"))
    server.will(chat("Hello."))
    assert repo.text("init", "--url", server.url, "--key-env", "DEMO_KEY", *COMMAND).status == 0
    assert repo.run("check", *COMMAND).signals == ["mock.escaped"]
    repo.write("modelseam.contract.yml", repo.read("modelseam.contract.yml").replace("#  - other", "  - other"))
    assert repo.run("check", *COMMAND).signals == []


def hosts_of(*listed):
    return OtherHosts(Contract("c.yml", {}, {}, lambda path: ("c.yml", 1), pass_through=listed), refuses=True)


@pytest.mark.parametrize(
    ("host", "admitted"),
    [
        *[(host, True) for host in ("localhost", "db.localhost", "127.0.0.9", "::1", "a.test", "x.y.b.test")],
        *[(host, False) for host in ("x.a.test", "a-test", "a.test.c.test", "b.test", "xb.test", "127.0.0.1.test")],
    ],
)
def test_which_hosts_a_list_admits(host, admitted):
    assert hosts_of("A.test", "*.b.test").admit(host) == admitted


def test_the_line_to_add_keeps_what_is_listed():
    hosts = hosts_of("*.b.test")
    hosts.admit("c.test")
    hosts.admit("10.0.0.1")
    [finding] = hosts.findings()
    assert finding.message.endswith('pass_through: ["*.b.test", "10.0.0.1", c.test]')


def test_a_known_provider_is_to_be_recorded_and_not_let_through():
    hosts = hosts_of()
    hosts.admit("api.anthropic.com")
    [finding] = hosts.findings()
    assert finding.message.endswith("add it under `endpoints`, then record")


@pytest.mark.parametrize("entry", ["https://a.test", "a.test:443", "a.test/path", "a.*.test", ""])
def test_an_entry_that_is_no_host_is_a_mistake(recorded, repo, entry):
    recorded(pass_through=[entry])
    [(_, _, message)] = repo.run("check").errors
    assert "a host with no scheme, port or path" in message


@pytest.mark.parametrize("command", ["record", "check"])
def test_a_websocket_is_named_and_not_sent_on(recorded, repo, server, command):
    url = f"os.environ['OPENAI_BASE_URL'] + '/realtime?key={KEY}'"
    opening = f"import urllib3; urllib3.request('GET', {url}, headers={{'upgrade': 'WebSocket'}})"
    repo.write("app.py", ASK + opening)
    ran = repo.run(command, *COMMAND)
    assert "a WebSocket at /endpoints/main/realtime, which" in ran.report["findings"][0]["message"]
    assert len(server.requests) == 1
