"""Prompt files as people keep them: front matter, message lists, GitHub's format, and templates in several files."""

import json
import shutil

import pytest
import yaml
from support import ROOT, chat

import modelseam

HI = {"default": {"vars": {"name": "Ada"}}}
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}}, "additionalProperties": False}
GITHUB = f"""\
name: Greeter
model: openai/demo-1
modelParameters: {{maxTokens: 50, temperature: 0.5, topP: 0.9}}
responseFormat: json_schema
jsonSchema: |-
  {json.dumps({"name": "greeting", "strict": True, "schema": SCHEMA})}
messages:
  - {{role: system, content: Be brief.}}
  - {{role: user, content: "Hi {{{{name}}}}"}}
testData:
  - {{name: Ada, expected: hello, word: a}}
  - {{name: Bo, expected: hello, word: a}}
evaluators:
  - {{name: has it, string: {{contains: "{{{{word}}}}"}}}}
"""


@pytest.fixture
def project(repo, server):
    server.will(chat("Hello"))

    def write(files, api="openai-chat", **fields):
        endpoints = {"main": {"api": api, "url": server.url, "model": "demo-1"}}
        contract = {"version": 1, "endpoints": endpoints, "prompts": {"p": {"file": next(iter(files))} | fields}}
        repo.write("modelseam.contract.yml", yaml.safe_dump(contract, sort_keys=False))
        for name, text in files.items():
            repo.write(name, text)
        return repo

    return write


def sent(repo, server):
    assert repo.run("record").status == 0
    return [(message["role"], message["content"]) for message in server.requests[-1].body["messages"]]


def mistakes(repo):
    ran = repo.run("check")
    assert ran.status == 2
    return [f"{each['file']}:{each['line']}: {each['message']}" for each in ran.report["errors"]]


@pytest.mark.parametrize(
    ("name", "text", "fields"),
    [
        ("p.md", "---\ntitle: Hello\ntags: [a]\nx-mine: 1\n---\n\nHi {{ name }}", {}),
        ("p.md", "\ufeff---\r\ntitle: Hello\r\n---\r\nHi {{ name }}", {}),
        ("p.md.j2", "---\n---\nHi {{ name }}", {}),
        ("p.txt", "---\nteam: a\n---\nHi {{ name }}", {"read_as": "front-matter", "ignore_keys": ["team"]}),
        ("p.json", '[{"role": "user", "content": "Hi {{ name }}"}]', {}),
        ("p.json", '{"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi {{ name }}"}]}]}', {}),
        ("p.yaml", "- role: user\n  content: Hi {{ name }}\n", {}),
        ("p.txt", "Hi {name}", {"template": "replace"}),
    ],
)
def test_only_the_message_is_sent(project, server, name, text, fields):
    repo = project({f"prompts/{name}": text.encode()}, cases=HI, **fields)
    assert sent(repo, server) == [("user", "Hi Ada")]
    assert repo.run("check").report["verdict"] == "pass"


@pytest.mark.parametrize(
    ("name", "text", "fields"),
    [
        ("p.md", "---\nSome prose between two rules.\n---\nHi", {}),
        ("p.md", "---\n# A heading\n---\nHi", {}),
        ("p.md", "---\ntitle: Hello\n---\nHi", {"read_as": "text"}),
        ("p.txt", "---\ntitle: Hello\n---\nHi", {}),
        ("p.json", '{"task": "greet", "role": "host"}', {}),
        ("p.json", '[{"role": "user", "content": "Hi"}]', {"read_as": "text"}),
    ],
)
def test_what_is_only_text_is_sent_whole(project, server, name, text, fields):
    assert sent(project({f"prompts/{name}": text}, **fields), server) == [("user", text)]


@pytest.mark.parametrize(
    ("name", "text", "mistake"),
    [
        ("p.md", "---\ntitle: a\ntools: [x]\n---\nHi", ':3: unknown key "tools"'),
        ("p.md", "---\ntemprature: 1\n---\nHi", ':2: unknown key "temprature"; did you mean "temperature"?'),
        ("p.md", "---\nmodel: other-2\n---\nHi", ":2: the file's model is other-2"),
        ("p.md", "---\ntitle: a\nHi", ":1: the front matter has no closing"),
        ("p.md", "---\ntitle: a\n---\n", ":1: the prompt is empty"),
        ("p.md", "---\ntitle: a\n---\n\nHi\n{% if %}", ":6: not a valid Jinja"),
        ("p.md", "Hi\n## Rules {#rules}\nBe kind.\n{# note #}", ":2: Jinja reads {#rules} as the start of a comment"),
        ("p.json", '[\n{"role": "user", "content": "a"},\n{"role": "robot", "content": "a"}]', ":3: messages[1].role"),
        ("p.json", '[\n{"role": "user", "content": "a"},\n]', ":3: not valid JSON"),
        ("p.json", '[\n{"role": "user", "content": "a\\n\\n{% if %}"}]', ":2: not a valid Jinja"),
        ("p.json", '// note\n[{"role": "user", "content": "a"}]', ":1: not valid JSON"),
        ("p.yml", "- role: user\n  content: |\n    a\n    {% if %}\n", ":4: not a valid Jinja"),
        ("p.yml", "template: Hi\n", ":1: expected a list of messages"),
        ("p.yml", GITHUB.replace("topP", "seed"), ':3: unknown key "seed"'),
        ("p.yml", GITHUB.replace("json_schema", "text"), ":4: `responseFormat: json_schema` and `jsonSchema` go"),
        ("p.yml", GITHUB.replace('"integer"', '"int"'), ":5: schema.properties.a.type"),
        ("p.yml", GITHUB.replace("name: Bo", "nam: Bo"), ':12: case "test-2": prompt "p" does not use the var "nam"'),
        ("p.yml", GITHUB.replace("name: Bo", "name: TODO"), ':12: case "test-2" of prompt "p" still has TODO'),
    ],
)
def test_a_mistake_names_its_line(project, name, text, mistake):
    (found,) = mistakes(project({f"prompts/{name}": text}))
    assert found.startswith(f"prompts/{name}{mistake}")


def test_githubs_format_is_sent_whole(project, server):
    server.will(chat('{"a": 1}'))
    repo = project({"prompts/p.prompt.yml": GITHUB}, cases={"test-2": {"expect": {"a": 1}}})
    assert repo.run("record").status == 0
    assert [request.body["messages"][1]["content"] for request in server.requests] == ["Hi Ada", "Hi Bo"]
    body = server.requests[0].body
    assert (body["max_tokens"], body["temperature"], body["top_p"]) == (50, 0.5, 0.9)
    assert body["response_format"]["json_schema"] == {"name": "greeting", "strict": True, "schema": SCHEMA}
    assert repo.run("check").report["verdict"] == "pass"
    server.will(chat('{"a": "one"}'))
    assert repo.run("probe").status == 1


@pytest.mark.parametrize(
    ("old", "new", "calls"),
    [
        ("0.5", "0.7", 2),
        ('"integer"', '"number"', 2),
        ("greeting", "hello", 2),
        ("true", "false", 2),
        ("name: Bo", "name: Cy", 1),
        ("Greeter", "Welcomer", 0),
    ],
)
def test_an_edit_to_a_setting_needs_a_new_reply(project, server, old, new, calls):
    server.will(chat('{"a": 1}'))
    repo = project({"prompts/p.prompt.yml": GITHUB})
    repo.run("record")
    repo.write("prompts/p.prompt.yml", GITHUB.replace(old, new))
    assert repo.run("check").signals == ["pin.changed"]
    assert (repo.run("record").status, len(server.requests) - 2) == (0, calls)


@pytest.mark.parametrize(
    ("api", "wanted"),
    [
        ("openai-responses", {"max_output_tokens": 9, "text": {"format": {"type": "json_object"}}}),
        ("gemini", {"generationConfig": {"maxOutputTokens": 9, "responseMimeType": "application/json"}}),
        ("ollama", {"options": {"num_predict": 9}, "format": "json"}),
    ],
)
def test_settings_take_each_apis_spelling(project, server, api, wanted):
    project({"prompts/p.md": "---\nmax_tokens: 9\nresponseFormat: json_object\n---\nHi"}, api).run("record")
    assert wanted.items() <= server.requests[0].body.items()


def test_a_setting_that_cannot_be_sent_is_a_mistake_until_it_is_ignored(project):
    files = {"prompts/p.md": "---\nresponseFormat: json_object\n---\nHi"}
    assert "cannot be sent" in mistakes(project(files, "anthropic"))[0]
    assert project(files, "anthropic", ignore_keys=["responseFormat"]).run("check").signals == ["pin.missing"]
    assert "another `schema`" in mistakes(project({"prompts/q.yml": GITHUB}, schema={"type": "object"}))[0]


TEMPLATES = {
    "prompts/tasks/p.j2": "{% extends 'base.j2' %}{% block task %}Hi {{ name }}{% endblock %}",
    "prompts/base.j2": "{% include 'parts/tone.j2' %}\n  {% if name == 'VIP' %}\n{% include 'parts/vip.j2' %}\n"
    "  {% endif %}\n{% block task %}{% endblock %}",
    "prompts/parts/tone.j2": "Be brief. \n",
    "prompts/parts/vip.j2": "Offer a gift.\n",
}


def test_every_file_that_a_template_reaches_is_pinned(project, server):
    repo = project(TEMPLATES, cases=HI, trim_blocks=True, lstrip_blocks=True)
    assert sent(repo, server) == [("user", "Be brief. Hi Ada")]
    assert repo.run("check").signals == []
    repo.write("prompts/parts/tone.j2", "Be long. \n")
    (finding,) = repo.run("check").report["findings"]
    assert (finding["signal"], finding["file"]) == ("pin.changed", "prompts/parts/tone.j2")
    assert sent(repo, server) == [("user", "Be long. Hi Ada")]
    assert repo.run("check").signals == []


def test_an_edit_to_an_included_file_that_no_case_reaches_is_uncovered(project):
    repo = project(TEMPLATES, cases=HI)
    repo.run("record")
    repo.write("prompts/parts/vip.j2", "Offer a car.\n")
    assert repo.run("record").signals == ["prompt.uncovered"]
    project(TEMPLATES | {"prompts/parts/vip.j2": "Offer a car.\n"}, cases=HI | {"vip": {"vars": {"name": "VIP"}}})
    assert [repo.run(command).status for command in ("record", "check")] == [0, 0]


def test_an_include_is_never_guessed_and_never_leaves_the_repository(project, server, tmp_path):
    files = TEMPLATES | {"prompts/tasks/base.j2": "Other {% block task %}{% endblock %}"}
    assert "set `include_path`" in mistakes(project(files, cases=HI))[0]
    assert sent(project(files, cases=HI, include_path="prompts/tasks"), server) == [("user", "Other Hi Ada")]
    (tmp_path / "outside.txt").write_text("private")
    for name in ("../../outside.txt", ".env"):
        (found,) = mistakes(project({"prompts/p.txt": f"\n{{% include '{name}' %}}", ".env": "KEY=private"}))
        assert found.startswith("prompts/p.txt:2: ")
        assert "private" not in found


def test_replace_holds_a_program_to_the_names_that_the_cases_give(project):
    project({"prompts/p.md": 'Say {"to": "{name}", "at": {time}} {#rules}'}, template="replace", cases=HI)
    seam = modelseam.load()
    assert seam.render("p", {"name": "Bo"}).messages[0]["content"] == 'Say {"to": "Bo", "at": {time}} {#rules}'
    with pytest.raises(modelseam.ConfigError, match='needs the var "name"'):
        seam.render("p", {})


def test_a_stub_is_never_sent(project, server):
    files, case = {"prompts/p.txt": "{{ tasks[0].state }}"}, {"vars": {"tasks": [{"state": "TODO"}]}}
    repo = project(files, cases={"a": case})
    line = repo.read("modelseam.contract.yml").split("TODO")[0].count("\n") + 1
    assert mistakes(repo)[0].startswith(f'modelseam.contract.yml:{line}: case "a" of prompt "p" still has TODO')
    assert (repo.run("record").status, server.requests) == (2, [])
    assert sent(project(files, cases={"a": case | {"allow_todo": True}}), server) == [("user", "TODO")]


def test_a_new_prompt_anywhere_in_a_prompt_folder_is_unlisted(project):
    repo = project({"app/prompts/p.txt": "Hi", "app/prompts/load.py": "", "app/prompts/new/q.md": "Hi"})
    repo.run("record")
    assert [finding["file"] for finding in repo.run("check").report["findings"]] == ["app/prompts/new/q.md"]


def test_goldens_that_were_stored_for_these_formats_still_hold(repo):
    shutil.copytree(ROOT / "tests/stored/prompt-files-1", repo.path, dirs_exist_ok=True)
    ran = repo.run("check")
    assert (ran.status, set(ran.signals), len(ran.report["results"])) == (0, {"golden.written"}, 3)
