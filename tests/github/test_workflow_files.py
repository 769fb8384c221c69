"""The linters on our workflows and on those that `init` writes, and agreement between the files."""

import re
import shlex
import subprocess

import pytest
import yaml
from product_copy import ROOT

from modelseam.adoption.workflow import CHECKOUT, workflow_path, workflow_text

OUR_WORKFLOWS = sorted((ROOT / ".github/workflows").glob("*.yml"))
PLAIN = {"action": "acme/modelseam@v1", "working_directory": ".", "contract": None, "variables": [], "live": True}
VARIANTS = {
    "plain": PLAIN,
    "loopback": PLAIN | {"live": False},
    "keys": PLAIN | {"variables": ["MODEL_KEY", "MODEL_URL"]},
    "monorepo": PLAIN | {"working_directory": "services/café: #1", "contract": "seam.yml"},
    "command": PLAIN | {"command": ["pytest", "-k", "a or 'b'"], "variables": ["MODEL_KEY"]},
    "local command": PLAIN | {"command": ["npm", "test"], "live": False},
    "pinned": PLAIN | {"action": f"acme/modelseam@{'a1' * 20}"},
}


def read(name):
    return yaml.safe_load((ROOT / name).read_text("utf-8"))


def assert_clean(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(params=["ours", "written by init"])
def workflows(request, tmp_path):
    if request.param == "ours":
        return OUR_WORKFLOWS
    folder = tmp_path / ".github/workflows"
    folder.mkdir(parents=True)
    for name, arguments in VARIANTS.items():
        (folder / f"{name}.yml").write_text(workflow_text(**arguments), "utf-8")
    return sorted(folder.iterdir())


def test_actionlint(tool, workflows):
    assert_clean(tool("actionlint"), "-config-file", ".github/actionlint.yaml", *workflows)


def test_zizmor(tool, workflows):
    assert_clean(tool("zizmor"), "--offline", "--strict-collection", "action.yml", *workflows)


def test_the_workflows_fit_githubs_schema(tool, workflows):
    assert_clean(tool("check-jsonschema"), "--builtin-schema", "vendor.github-workflows", *workflows)


def test_the_action_fits_githubs_schema(tool):
    assert_clean(tool("check-jsonschema"), "--builtin-schema", "vendor.github-actions", "action.yml")


def test_the_reusable_workflow_passes_on_every_input_of_the_action():
    workflow = read(".github/workflows/modelseam.yml")
    (step,) = (step for step in workflow["jobs"]["modelseam"]["steps"] if step.get("id") == "modelseam")
    assert step["with"] == {
        name: f"${{{{ inputs.{name} }}}}" for name in read("action.yml")["inputs"].keys() - {"token"}
    }


def test_the_reusable_workflow_asks_for_no_permissions():
    """act ignores permissions, but GitHub stops a caller that grants less at start-up."""
    workflow = read(".github/workflows/modelseam.yml")
    assert "permissions" not in workflow.keys() | workflow["jobs"]["modelseam"].keys()


def test_init_pins_the_same_checkout_as_we_do():
    ours = "".join(path.read_text("utf-8") for path in OUR_WORKFLOWS)
    assert set(re.findall(r"actions/checkout@.*", ours)) == {CHECKOUT}


def test_every_job_that_init_writes_is_given_the_location():
    jobs = yaml.safe_load(workflow_text(**VARIANTS["monorepo"]))["jobs"]
    for caller in (jobs["commit"]["steps"][-1], jobs["nightly"], jobs["compare"], jobs["release"]):
        assert (caller["with"]["working-directory"], caller["with"]["contract"]) == ("services/café: #1", "seam.yml")


def test_a_loopback_endpoint_gets_only_the_commit_job():
    text = workflow_text(**VARIANTS["loopback"])
    assert list(yaml.safe_load(text)["jobs"]) == ["commit"]
    assert "schedule" not in text


def test_a_command_runs_on_commits_and_before_a_release_after_a_place_for_set_up():
    text = workflow_text(**VARIANTS["command"])
    jobs = yaml.safe_load(text)["jobs"]
    assert shlex.split(jobs["commit"]["steps"][-1]["with"]["command"]) == VARIANTS["command"]["command"]
    assert jobs["release"]["needs"] == "commit"
    assert "tag" not in jobs["commit"]["if"]
    assert text.index("actions/checkout") < text.index("Your set-up steps") < text.index("command:")


def test_every_job_has_a_timeout():
    jobs = [
        job for arguments in VARIANTS.values() for job in yaml.safe_load(workflow_text(**arguments))["jobs"].values()
    ]
    jobs += read(".github/workflows/modelseam.yml")["jobs"].values()
    assert [job for job in jobs if "timeout-minutes" not in job.keys() | job.get("with", {}).keys()] == []


def test_each_contract_of_a_monorepo_gets_one_workflow(tmp_path):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/broken.yml").write_bytes(b"jobs: [\xff")
    contracts = [("services/billing", None), ("services-billing", None), (".", None), (".", "eu.yml"), ("é: #1", None)]

    def init(folder, contract):
        path = tmp_path / workflow_path(str(tmp_path), folder, contract)
        if not path.exists():
            text = workflow_text(**PLAIN | {"working_directory": folder, "contract": contract})
            path.write_text(text, "utf-8-sig", newline="\r\n")
        return path.stem.removeprefix("modelseam")

    expected = ["", "-services-billing", "-root", "-eu-yml", "-é-1"]
    assert [init(folder, contract) for folder, contract in contracts] == expected
    assert [init(folder, contract) for folder, contract in contracts] == expected
    assert init("services.billing", None) == "-services-billing-2"


def test_the_manual_names_every_input_and_output():
    manual, action = (ROOT / "docs/github.md").read_text("utf-8"), read("action.yml")
    called = read(".github/workflows/modelseam.yml")[True]["workflow_call"]  # YAML 1.1 reads `on` as true
    names = {*action["inputs"], *action["outputs"], *called["inputs"], *called["outputs"], *called["secrets"]}
    assert [name for name in names if f"| `{name}` |" not in manual] == []


def test_the_manuals_workflows_are_valid(tool, tmp_path):
    blocks = re.findall(r"```yaml\n(on:.*?)```", (ROOT / "docs/github.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    for number, block in enumerate(blocks):
        (tmp_path / f"{number}.yml").write_text(block, "utf-8")
    assert_clean(tool("actionlint"), *tmp_path.iterdir())
