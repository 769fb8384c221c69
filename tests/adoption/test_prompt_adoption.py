"""`init` on repositories as people have them."""

import subprocess

import pytest
import yaml
from support import chat

CONTRACT = "modelseam.contract.yml"


@pytest.fixture
def adopt(repo, server):
    server.will(chat("Hello"))

    def run(files, *options):
        for name, text in files.items():
            repo.write(name, text)
        return repo.text("init", "--url", server.url, "--model", "demo-1", *options)

    return run


def contract(repo):
    return yaml.safe_load(repo.read(CONTRACT))


def recorded(repo, server):
    """What each request held, once every stub has the value X."""
    repo.write(CONTRACT, repo.read(CONTRACT).replace("TODO", "X"))
    assert repo.run("record").status == 0
    assert repo.run("check").report["verdict"] == "pass"
    return [[(each["role"], each["content"]) for each in request.body["messages"]] for request in server.requests]


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("a.txt", "Hi {{ name }}", "Hi X"),
        ("a.md", 'Hi {name}, reply {{"a": 1}}', 'Hi X, reply {"a": 1}'),
        ("sub/c d.txt", "Hi ${name}, for $5", "Hi X, for $5"),
        ("a.j2", "{% for doc in docs %}{{ doc.title }}{% endfor %}{{ user.name }}", "XX"),
        ("a.txt", 'Reply as {"a": {"b": 1}}', 'Reply as {"a": {"b": 1}}'),
        ("a.txt", 'Answer {question} as {"a": {"b": 1}}', 'Answer X as {"a": {"b": 1}}'),
        ("a.md", "# Rules {#rules}\n{{ topic }}\n# End {#end#}", "# Rules {#rules}\nX\n# End {#end#}"),
        ("a.md", "---\ntitle: A\nteam: b\n---\nHi {{ name }}", "Hi X"),
        ("a.txt", "---\ntitle: A\n---\nHi {name}", "Hi X"),
        ("a.json", '[{"role": "user", "content": "Hi {name}"}]', "Hi X"),
        ("a.yml", "messages: [{role: user, content: 'Hi {{ name }}'}]", "Hi X"),
        ("a.prompt.yml", "messages: [{role: user, content: '{{a}} {b}'}]\ntestData: [{a: 1}]", "1 {b}"),
    ],
)
def test_each_kind_of_file_is_sent_as_its_program_would(adopt, repo, server, name, text, wanted):
    assert adopt({f"app/prompts/{name}": text}).status == 0
    assert recorded(repo, server) == [[("user", wanted)]]


@pytest.mark.parametrize(
    ("files", "user"),
    [
        ({"prompts/system.md": "Be kind."}, "X"),
        ({"src/bot/system_prompt.txt": "Be kind."}, "X"),
        ({"prompts/system/tone.txt": "Be kind."}, "X"),
        ({"prompts/helper.txt": "You are kind."}, "X"),
        ({"prompts/triage.system.md": "Be kind.", "prompts/triage.user.md": "Sort {ticket}"}, "Sort X"),
        ({"prompts/triage/system.j2": "Be kind.", "prompts/triage/user.j2": "Sort {{ ticket }}"}, "Sort X"),
    ],
)
def test_a_system_prompt_is_sent_as_one(adopt, repo, server, files, user):
    assert "as the system message" in adopt(files).out
    assert recorded(repo, server) == [[("system", next(iter(files.values()))), ("user", user)]]


def test_it_looks_wherever_git_does_and_says_what_it_left_out(adopt, repo, server):
    subprocess.run(["git", "init", "-q"], check=True)
    said = adopt(
        {
            ".gitignore": "build/\n*.orig\n",
            "services/a/prompts/greet.txt": "Hi",
            ".github/triage.prompt.yml": "messages: [{role: user, content: Sort}]",
            "build/prompts/greet.txt": "Built",
            "prompts/greet.txt.orig": "Old",
            "node_modules/x/prompts/a.txt": "Theirs",
            "other/modelseam.contract.yml": "",
            "other/prompts/a.txt": "Another project's",
            "tests/prompts/a.txt": "A fixture",
            "prompts/logo[1].png": b"\x89PNG\0",
            "prompts/loader.py": "",
            "prompts/a.prompty": "---\nname: a\n---\nsystem:\nHi",
            "prompts/b.prompt": "---\nmodel: a\n---\nHi",
            "prompts/c.md": "{{#if a}}Hi{{/if}}",
            "prompts/d.md": "---\ntools: [a]\n---\nHi",
            "prompts/e.j2": "{% include name %}",
            "prompts/f.j2": "{% include 'g.j2' %}{{ a.strip() | indent(2) }}{{ order.total() }}",
            "prompts/g.j2": "A part",
        }
    ).out
    for words in (
        "Prompty",
        "Dotprompt",
        "Handlebars",
        "`tools`",
        "tests/prompts",
        "init -- COMMAND",
        "e.j2",
        "total()",
    ):
        assert words in said
    assert recorded(repo, server) == [[("user", "Sort")], [("user", "Hi")]]


def test_included_files_are_parts_and_the_programs_jinja_options_are_taken(adopt, repo, server):
    files = {
        "prompts/main.j2": "{% if true %}\n{% include 'shared/tone.j2' %}\n{% endif %}\n!",
        "prompts/shared/tone.j2": "Hi {{ user.name }}\n",
        "app.py": "import jinja2\nenv = jinja2.Environment(trim_blocks=True)\n",
    }
    assert "taken from app.py" in adopt(files).out
    assert recorded(repo, server) == [[("user", "Hi X!")]]


def test_each_model_that_the_files_name_gets_an_endpoint(repo):
    for name, model in (("a", "openai/one"), ("b", "openai/two"), ("c", "openai/two")):
        repo.write(f"{name}.prompt.yml", f"model: {model}\nmessages: [{{role: user, content: Hi}}]")
    assert repo.text("init", "--url", "${URL}").status == 0
    written = contract(repo)
    models = [written["endpoints"][each.get("endpoint", "main")]["model"] for each in written["prompts"].values()]
    assert models == ["openai/one", "openai/two", "openai/two"]


def test_prompts_names_where_to_look(adopt, repo):
    assert adopt({"texts/a.txt": "Hi", "b.txt": "Hi", "prompts/c.txt": "Hi"}, "--prompts", "absent").status == 2
    assert adopt({}, "--prompts", "texts", "--prompts", "b.txt").status == 0
    assert [each["file"] for each in contract(repo)["prompts"].values()] == ["b.txt", "texts/a.txt"]
    assert [repo.run(command).status for command in ("record", "check")] == [0, 0]


def test_a_sample_never_stands_in_for_prompts_in_code(adopt, repo):
    ran = adopt({"app.py": "PROMPT = 'Hi'"})
    assert (ran.status, (repo.path / CONTRACT).exists()) == (2, False)
    assert "modelseam init -- COMMAND" in ran.err
    assert "only a sample" in adopt({}, "--sample").out
    assert repo.run("check").status == 0


def test_stubs_stop_record_before_it_pays(adopt, repo, server):
    adopt({"prompts/haiku.txt": "Write a haiku on {{ topic }}."})
    assert (repo.run("record").status, server.requests) == (2, [])


def test_the_budgets_that_it_writes_stop_a_runaway_reply(adopt, repo, server):
    adopt({"prompts/a.txt": "Hi"})
    assert repo.run("record").status == 0
    server.will(chat(" ".join(map(str, range(10_000)))))
    assert "output.too_long" in repo.run("gate").signals
    assert contract(repo)["limits"].keys() >= {"latency", "output_chars", "total_tokens"}
    assert "model.unexpected" not in repo.read("modelseam.policy.yml")


def test_each_contract_of_a_monorepo_gets_a_workflow(adopt, repo):
    for service in ("billing", "search", "search"):
        assert adopt({f"{service}/prompts/a.txt": "Hi"}, "--contract", service).status == 0
    workflows = [path.read_text() for path in (repo.path / ".github/workflows").iterdir()]
    assert sorted(("billing" in text, "search" in text) for text in workflows) == [(False, True), (True, False)]
