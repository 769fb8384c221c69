"""Every example in the manual is run or validated, and its tables agree with the code."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import GOOD, MODELSEAM, REPORT_SCHEMA, ROOT, SCHEMA, VARS, chat
from support_agent import PNG

from modelseam import Signal
from modelseam.faults.table import FAULTS
from modelseam.files.yaml_reader import read_yaml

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


@pytest.mark.parametrize("text", [each for each in blocks("python") if each.id != "conversations-0"])
def test_python_examples(repo, text):
    repo.contract().pin(GOOD)
    if "def test_" in text:
        command = [sys.executable, "-m", "pytest", str(repo.write("test_example.py", text))]
    else:
        command = [*MODELSEAM, "mock", "--", sys.executable, "-X", "utf8", "-c", text]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "def test_" in text or "demo-1" in ran.stderr


def quick_start(repo, server, section):
    """Runs the commands of one section. Each real URL becomes the test's server before anything is run."""
    text = TEXT["quick-start"].split(f"## {section}")[1].split("\n## ")[0]
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M):
        for line in re.sub(r"https://\S+", server.url, block).splitlines():
            arguments = [sys.executable if word == "python" else word for word in shlex.split(line)[1:]]
            assert repo.text(*arguments).status == 0, line
            yield arguments[0]


def test_the_quick_start_for_prompts_in_code(repo, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.will(chat('{"team": "billing"}', model="gpt-5.6-luna"))
    program = (ROOT / "examples/prompt_in_code.py").read_text("utf-8").replace("https://api.openai.com", server.url)
    repo.write("app.py", program)
    for command in quick_start(repo, server, "If your prompts are in code"):
        if command == "check":
            repo.write("app.py", program.replace("short", "long"))
            assert repo.run("check", "--", sys.executable, "app.py").signals == ["mock.unmatched"]
    assert (repo.run("check", "--", sys.executable, "app.py").signals, len(server.requests)) == ([], 2)
    assert list(quick_start(repo, server, "Then")) == ["probe"]


def test_the_quick_start_for_prompt_files(repo, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    server.will(chat("Four.", model="gpt-5.6-luna"))
    repo.write("prompts/answer.txt", "Answer briefly: {{ question }}\n")
    for _ in quick_start(repo, server, "If your prompts are in files"):
        repo.write("modelseam.contract.yml", repo.read("modelseam.contract.yml").replace("TODO", "What is 2+2?"))
    assert (repo.run("check").signals, len(server.requests)) == ([], 1)


def test_the_conversations_example(repo):
    prompt_file, contract, few_shot = (block.values[0] for block in blocks("yaml", "conversations"))
    repo.write("prompts/support.yml", prompt_file)
    repo.write("modelseam.contract.yml", contract.replace("https://api.openai.com/v1", repo.url))
    repo.write("fixtures/parcel.png", PNG)
    repo.write("answer.txt", "It is on its way.")
    written = re.search(r"`modelseam (pin support .*?)`", TEXT["conversations"])[1]
    assert repo.text(*shlex.split(written)).status == 0
    ran = repo.run("check", "--", sys.executable, "-c", blocks("python", "conversations")[0].values[0])
    assert (ran.signals, "It is on its way." in ran.err) == (["golden.written"], True)

    repo.write("prompts/few.yml", few_shot)
    assert "lookup" in repo.contract(answer={"file": "prompts/few.yml"}).text("render", "answer").out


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
    assert re.findall(r"^FAIL ([\w.]+)", capfd.readouterr().out, re.M) == ["mock.unmatched", "output.missing_field"]


def test_the_report_example():
    REPORT_SCHEMA.validate(json.loads(blocks("json", "commands")[0].values[0]))


def test_the_daily_check_is_the_one_that_the_stores_tests_run():
    start, end = blocks("sql")[0].values[0].strip().split("now() - interval '1 day'")
    assert f"{start}{{since}}{end}" in (ROOT / "tests/history/test_store.py").read_text("utf-8")


@pytest.mark.parametrize("signal", Signal)
def test_every_signal_has_its_cause_and_cure(signal):
    assert f"### `{signal}`" in TEXT["signals"], "docs/signals.md has no section for it"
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
