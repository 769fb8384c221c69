"""Every example in the manual is run or validated, and its tables agree with the code."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import GOOD, MODELSEAM, REPORT_SCHEMA, ROOT, SCHEMA, VARS, chat

from modelseam import Signal
from modelseam.files.yaml_reader import read_yaml
from modelseam.serving.faults import FAULTS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = {page.stem: page.read_text("utf-8") for page in PAGES}


def blocks(language, *pages):
    found = [(page, re.findall(rf"^```{language}\n(.*?)^```", TEXT[page], re.S | re.M)) for page in pages or TEXT]
    return [pytest.param(text, id=f"{page}-{number}") for page, texts in found for number, text in enumerate(texts)]


def commands(page):
    return [shlex.split(line, comments=True) for block in blocks("sh", page) for line in block.values[0].splitlines()]


@pytest.mark.parametrize("text", blocks("yaml", "contract", "policy", "providers"))
def test_contracts_policies_and_recipes(repo, text):
    data = read_yaml(text, "example", [])
    repo.contract()
    if "messages" in data:
        repo.write("prompts/chat.yml", text)
        repo.contract(answer={"file": "prompts/chat.yml"}, ignore=["prompts/answer.txt"])
    elif "version" in data:
        repo.write("modelseam.contract.yml" if "endpoints" in data else "modelseam.policy.yml", text)
    else:
        answer = {"endpoint": list(data), "schema": SCHEMA, "cases": {"sum": {"vars": VARS}}}
        repo.write("modelseam.contract.yml", {"version": 1, "endpoints": data, "prompts": {"answer": answer}})
    assert repo.pin('{"answer": "yes", "confidence": 1}').run("check").report["verdict"] == "pass"


@pytest.mark.parametrize("text", blocks("yaml", "README", "github"))
def test_workflows_use_inputs_that_exist(text, tool, tmp_path):
    data = read_yaml(text, "example", [])
    if "repos" in data:
        hooks = read_yaml((ROOT / ".pre-commit-hooks.yaml").read_text(), "hooks", [])
        assert data["repos"][0]["hooks"][0]["id"] == hooks[0]["id"]
        return
    workflow = {"on": "push", "jobs": {"a": {"runs-on": "x", "steps": data}}} if isinstance(data, list) else data
    (tmp_path / "workflow.json").write_text(json.dumps(workflow))
    schema = ["--builtin-schema", "vendor.github-workflows"]
    subprocess.run([tool("check-jsonschema"), *schema, tmp_path / "workflow.json"], check=True)
    action = read_yaml((ROOT / "action.yml").read_text(), "action", [])
    reusable = read_yaml((ROOT / ".github/workflows/modelseam.yml").read_text(), "reusable", [])["on"]["workflow_call"]
    for job in workflow["jobs"].values():
        for user in job.get("steps", [job]):
            assert user.get("with", {}).keys() <= (reusable if user is job else action)["inputs"].keys()


@pytest.mark.parametrize("text", blocks("python"))
def test_python_examples(repo, text):
    repo.contract().pin(GOOD)
    if "def test_" in text:
        command = [sys.executable, "-m", "pytest", str(repo.write("test_example.py", text))]
    else:
        command = [*MODELSEAM, "mock", "--", sys.executable, "-X", "utf8", "-c", text]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "def test_" in text or "demo-1" in ran.stderr


def test_the_quick_start(repo, server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "not-a-real-key")
    server.will(chat(model="meta-llama/llama-3.3-70b-instruct"))
    for _, *arguments in commands("quick-start"):
        if arguments == ["record", "answer"]:
            repo.write("prompts/answer.txt", "Please. " + repo.read("prompts/answer.txt"))
            assert repo.run("check").signals == ["pin.changed"]
        assert repo.text(*arguments).status == 0, arguments
        contract = repo.read("modelseam.contract.yml")
        repo.write("modelseam.contract.yml", contract.replace("https://openrouter.ai/api/v1", server.url))
    assert len(server.requests) == 4


@pytest.mark.parametrize("command", commands("testing"), ids=" ".join)
def test_the_commands_for_testing_your_own_code(repo, command):
    shutil.copytree(ROOT / "examples", repo.path, dirs_exist_ok=True)
    if command[1:3] == ["drill", "--"]:
        command = [*command[:2], "--fault", "html", *command[2:]]  # test_mock.py runs them all
    assert repo.text(*(sys.executable if word == "python" else word for word in command[1:])).status == 0


def test_the_demo(monkeypatch, capfd):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import demo

    monkeypatch.setattr(demo, "ensure_environment", lambda: sys.executable)
    assert demo.main() == 0
    assert re.findall(r"^FAIL ([\w.]+)", capfd.readouterr().out, re.M) == ["pin.changed", "body.html"]


def test_the_report_example():
    REPORT_SCHEMA.validate(json.loads(blocks("json")[0].values[0]))


def test_the_daily_check_is_the_one_that_the_stores_tests_run():
    start, end = blocks("sql")[0].values[0].strip().split("now() - interval '1 day'")
    assert f"{start}{{since}}{end}" in (ROOT / "tests/history/test_store.py").read_text("utf-8")


@pytest.mark.parametrize("signal", Signal)
def test_every_signal_has_its_cause_and_cure(signal):
    section = " ".join(TEXT["signals"].split(f"### `{signal}`")[1].split("\n#")[0].split())
    assert section.startswith(f"*{'Fixed' if signal.fixed else signal.default.capitalize()}.* {signal.meaning}")
    assert section.endswith(signal.cure)


def test_every_fault_and_key_is_documented():
    assert all(f"| `{fault.name}` | `{fault.signal}` | {fault.about} |" in TEXT["testing"] for fault in FAULTS.values())
    definitions = json.loads((ROOT / "schemas/contract.schema.json").read_text("utf-8"))["$defs"]
    keys = [key for name in ("endpoint", "prompt", "limits") for key in definitions[name]["properties"]]
    assert [key for key in keys if f"`{key}`" not in TEXT["contract"]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXT[page.stem]):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
