"""How an unchanged program reaches us: by a base-URL variable, or by a URL in its code.

Every host here is on loopback or under `.test`, which never resolves.
"""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import requests
import trustme
from cryptography import x509
from support import KEY, ROOT, wait_until

from modelseam.contract.project import find_files, read_project
from modelseam.intercept.addresses import Addresses
from modelseam.intercept.authority import authority_for
from modelseam.intercept.environment import mock_environment, program_environment
from modelseam.intercept.other_hosts import OtherHosts
from modelseam.intercept.providers import PROVIDERS
from modelseam.server.server import Incoming, Outgoing, Server, refusing_url

MOCK = "http://127.0.0.1:1"
BARE = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
PYTHON_CLIENTS = """
import asyncio, sys, urllib.request, aiohttp, httpx, requests, urllib3
url = sys.argv[1]
async def main():
    async with aiohttp.ClientSession() as session, session.post(url) as reply:
        print(await reply.text())
asyncio.run(main())
print(urllib3.request("POST", url).data.decode())
print(requests.post(url).text)
print(httpx.post(url).text)
print(urllib.request.urlopen(url, b"").read().decode())
"""
NODE_CLIENTS = """
const url = process.argv[1];
fetch(url, {method: "POST"}).then((reply) => reply.text()).then(console.log);
require(url.split(":")[0]).get(url, (reply) => reply.on("data", (data) => console.log(String(data))));
"""


@pytest.fixture
def contract_of(repo):
    def read(**urls):
        endpoints = {
            name: {"api": "openai-chat", "model": "m"} | (fields if isinstance(fields, dict) else {"url": fields})
            for name, fields in urls.items()
        }
        repo.write("modelseam.contract.yml", {"version": 1, "endpoints": endpoints})
        return read_project(find_files(".", None, {})).contract

    return read


@contextmanager
def serving(contract, *, refuses=False, **environ):
    """A server that answers with the endpoint and the path that each request was for."""
    addresses = Addresses(contract, environ)

    def respond(request):
        located = addresses.locate(request)
        return Outgoing(pieces=[f"{located.endpoint and located.endpoint.name} {located.path}".encode()])

    others = OtherHosts(contract, refuses=refuses)
    with closing(Server(respond)) as server, program_environment(contract, server, others, BARE | environ) as variables:
        yield server, variables


def output_of(command, environment):
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()


def session_in(environment):
    session = requests.Session()
    session.trust_env = False
    session.proxies = {scheme: environment.get(f"{scheme}_proxy") for scheme in ("http", "https")}
    session.verify = environment.get("REQUESTS_CA_BUNDLE", True)
    return session


@pytest.mark.parametrize("kind", ["https", "loopback"])
def test_python_node_and_curl_are_caught_with_the_url_in_their_code(contract_of, tool, kind):
    base = "https://llm.test/api/v1" if kind == "https" else f"{refusing_url()}/v1"
    url = base.replace("127.0.0.1", "localhost") + "/chat/completions?a=1"
    answer = "main /chat/completions?a=1"
    with serving(contract_of(main=base), NO_PROXY="localhost,.test") as (_, environment):
        assert output_of([sys.executable, "-c", PYTHON_CLIENTS, url], environment) == [answer] * 5
        assert output_of([tool("node"), "-e", NODE_CLIENTS, url], environment) == [answer] * 2
        assert output_of([tool("curl"), "-sS", "-d", "{}", url], environment) == [answer]


def test_the_programs_own_sitecustomize_still_runs(contract_of, repo):
    repo.write("site/sitecustomize.py", "print('mine')")
    with serving(contract_of(main="http://llm.test"), PYTHONPATH=str(repo.path / "site")) as (_, environment):
        assert output_of([sys.executable, "-c", "pass"], environment) == ["mine"]


def test_other_hosts_are_reached_with_their_own_certificates(contract_of, serve, tmp_path):
    own_authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    own_authority.issue_cert("127.0.0.1").configure_cert(context)
    own_authority.cert_pem.write_to_path(tmp_path / "own.pem")
    plain, secure = serve(), serve(context)
    contract = contract_of(main="https://llm.test", local=refusing_url())
    with serving(contract, SSL_CERT_FILE=str(tmp_path / "own.pem")) as (_, environment), session_in(environment) as web:
        for _ in range(2):  # the client keeps its connection to us, whichever host comes next
            assert web.post(f"{plain.url}/a?b", json={"n": "x" * 300_000}).json()["model"] == "demo-1"
            assert web.post(f"{refusing_url()}/c").text == "local /c"
            assert web.post(f"{secure.url}/d", json={}).json()["model"] == "demo-1"
    assert [each.path for each in (*plain.requests, *secure.requests)] == ["/a?b", "/a?b", "/d", "/d"]


def test_other_hosts_go_through_the_users_own_proxy(contract_of):
    heads = []

    def refuse_two():
        for _ in range(2):
            with listener.accept()[0] as connection:
                heads.append(connection.recv(9999).decode())
                connection.sendall(b"HTTP/1.1 403 Not at work\r\ncontent-length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse_two, daemon=True).start()
        users_proxy = f"http://me:pw@127.0.0.1:{listener.getsockname()[1]}"
        contract = contract_of(main="https://llm.corp.test")
        with serving(contract, ALL_PROXY=users_proxy, NO_PROXY="corp.test,b.test") as (_, environment):
            assert environment["NO_PROXY"] == "127.0.0.1,localhost"
            with session_in(environment) as web:
                assert web.get("http://news.test/today").status_code == 403
                with pytest.raises(requests.exceptions.ProxyError, match="403 Not at work"):
                    web.get("https://news.test/")
                assert web.get("https://llm.corp.test/models").text == "main /models"
    assert [head.split("\r\n")[0] for head in heads] == [
        "GET http://news.test/today HTTP/1.1",
        "CONNECT news.test:443 HTTP/1.1",
    ]
    assert all("proxy-authorization: Basic bWU6cHc=" in head for head in heads)


@pytest.mark.parametrize("refuses", [False, True])
def test_a_proxy_that_we_cannot_speak_to_is_left_in_place_only_for_recording(contract_of, refuses):
    contract = contract_of(main="https://llm.test")
    with serving(contract, refuses=refuses, ALL_PROXY="socks5://127.0.0.1:1") as (_, environment):
        assert ("HTTPS_PROXY" in environment) == refuses


def test_the_authority_is_limited_to_the_contracts_hosts_and_leaves_no_key(contract_of):
    with serving(contract_of(main="https://llm.test")) as (_, environment):
        folder = Path(environment["SSL_CERT_FILE"]).parent
        assert not any(b"PRIVATE KEY" in file.read_bytes() for file in folder.iterdir())
        (root,) = x509.load_pem_x509_certificates(Path(environment["NODE_EXTRA_CA_CERTS"]).read_bytes())
        assert Path(environment["SSL_CERT_FILE"]).read_text().count("BEGIN") > 50
    assert not folder.exists()
    constraints = root.extensions.get_extension_for_class(x509.NameConstraints)
    assert constraints.critical
    assert {str(each.value) for each in constraints.value.permitted_subtrees} == {"llm.test", "invalid", "0.0.0.0/32"}
    assert authority_for(frozenset(["other.test"])).certificate != authority_for(frozenset(["llm.test"])).certificate


def test_a_client_with_its_own_list_of_authorities_is_told_what_to_do(contract_of):
    with serving(contract_of(main="https://llm.test")) as (server, environment), session_in(environment) as web:
        with pytest.raises(requests.exceptions.SSLError):
            web.get("https://llm.test/", verify=requests.certs.where())
        wait_until(lambda: server.refusals)
    assert "SSL_CERT_FILE" in server.refusals[0]


ENDPOINTS = {
    "router": "https://openrouter.ai/api/v1",
    "gpt": "https://api.openai.com/v1",
    "groq": "https://api.groq.com/openai/v1",
    "claude": {"api": "anthropic", "url": "https://api.anthropic.com"},
    "google": {"api": "gemini", "url": "https://generativelanguage.googleapis.com"},
    "chat": "https://r.openai.azure.com/openai/deployments/big?api-version=1",
    "embed": "https://r.openai.azure.com/openai/deployments/embed?api-version=1",
    "local": "${OLLAMA_HOST:-http://127.0.0.1:11434}/v1",
}


@pytest.mark.parametrize(
    ("variable", "added", "endpoint", "path"),
    [
        ("OPENAI_BASE_URL", "/responses", "gpt", "/responses"),
        ("OPENROUTER_API_BASE", "/chat/completions", "router", "/chat/completions"),
        ("GROQ_BASE_URL", "/openai/v1/chat/completions", "groq", "/chat/completions"),
        ("GROQ_API_BASE", "/chat/completions", "groq", "/chat/completions"),
        ("ANTHROPIC_BASE_URL", "/messages", "claude", "/v1/messages"),
        ("ANTHROPIC_API_URL", "/v1/messages?beta=true", "claude", "/v1/messages?beta=true"),
        ("GEMINI_API_BASE", "/models/m:generateContent", "google", "/v1beta/models/m:generateContent"),
        ("AZURE_OPENAI_ENDPOINT", "/openai/deployments/embed/embeddings", "embed", "/embeddings"),
        ("OLLAMA_HOST", "/v1/chat/completions", "local", "/chat/completions"),
        ("MISTRAL_API_BASE", "/chat/completions", None, "/v1/chat/completions"),
    ],
)
def test_each_variable_leads_to_the_endpoint_that_it_stands_for(contract_of, variable, added, endpoint, path):
    contract = contract_of(**ENDPOINTS)
    called = mock_environment(contract, MOCK, {})[variable].removeprefix(MOCK) + added
    located = Addresses(contract, {}).locate(Incoming("POST", called, {}, b""))
    assert (located.endpoint and located.endpoint.name, located.path) == (endpoint, path)


def test_a_variable_that_the_user_set_keeps_its_meaning(contract_of):
    variables = mock_environment(contract_of(**ENDPOINTS), MOCK, {"OPENAI_BASE_URL": "https://api.groq.com/openai/v1/"})
    assert variables["OPENAI_BASE_URL"] == f"{MOCK}/endpoints/groq"


def test_a_program_that_chooses_its_provider_by_the_keys_that_are_set_chooses_as_before(contract_of):
    contract = contract_of(main={"api": "anthropic", "url": "https://llm.test", "key_env": "ANTHROPIC_API_KEY"})
    users = {"ANTHROPIC_API_KEY": "real-1", "MISTRAL_API_KEY": "real-2", "AWS_BEARER_TOKEN_BEDROCK": "real-3"}
    with serving(contract, **users) as (_, environment):
        assert "real-" not in json.dumps(environment)
        assert {name for name in environment if name.endswith("_KEY")} == {"ANTHROPIC_API_KEY", "MISTRAL_API_KEY"}
        assert environment.keys().isdisjoint({"AZURE_OPENAI_ENDPOINT", "AWS_BEARER_TOKEN_BEDROCK"})
        assert environment["OPENAI_AGENTS_DISABLE_TRACING"] == "1"


def test_a_dummy_key_starts_as_the_providers_keys_do(contract_of):
    contract = contract_of(main={"url": "https://api.openai.com/v1", "key_env": "OPENAI_KEY"})
    variables = mock_environment(contract, MOCK, {"GROQ_API_KEY": "real"})
    assert (variables["OPENAI_KEY"][:3], variables["GROQ_API_KEY"][:4]) == ("sk-", "gsk_")


def test_the_manual_lists_every_variable():
    page = (ROOT / "docs/testing.md").read_text("utf-8")
    assert [name for provider in PROVIDERS for name in provider.url_variables if f"`{name}`" not in page] == []


def test_a_copy_of_the_key_under_another_name_is_replaced_too(contract_of):
    contract = contract_of(main={"url": "http://llm.test", "key_env": "MY_KEY"})
    with serving(contract, MY_KEY=KEY, LLM_TOKEN=KEY) as (_, environment):
        assert KEY not in environment.values()
