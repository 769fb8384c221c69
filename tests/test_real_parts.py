"""The real parts start and answer, so that a failure elsewhere is the product's."""

import subprocess

import psycopg
import pytest
import requests


@pytest.mark.parametrize("server", ["ollama_url", "llama_url"])
def test_the_model_answers(server, request):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    reply = requests.post(
        f"{request.getfixturevalue(server)}/v1/chat/completions",
        headers={"Authorization": "Bearer test-key"},
        json={"model": "smollm2", "messages": messages, "temperature": 0, "max_tokens": 12},
    )
    assert "Paris" in reply.json()["choices"][0]["message"]["content"]


def test_the_database_is_empty(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        assert connection.execute("select * from pg_stat_user_tables").fetchall() == []


def test_node_finds_the_openai_package(tool, node_modules):
    script = "console.log(typeof require('openai').OpenAI)"
    assert subprocess.check_output([tool("node"), "-e", script], cwd=node_modules.parent, text=True) == "function\n"


def test_the_clients_of_pgbouncer_share_one_connection(pgbouncer_url):
    with psycopg.connect(pgbouncer_url, autocommit=True) as first, psycopg.connect(pgbouncer_url) as second:
        first.execute("set search_path = left_behind")
        assert second.execute("show search_path").fetchone() == ("left_behind",)
