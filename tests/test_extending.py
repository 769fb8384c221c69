"""A new API, policy key or command that is only half done fails here."""

import json
import re

import pytest
from support import GOOD, ROOT, VALUE

from modelseam.apis import API_NAMES, load_part
from modelseam.calling.client import Client
from modelseam.cli.main import COMMANDS
from modelseam.contract.project import find_files, read_project

POLICY_SCHEMA = json.loads((ROOT / "schemas/policy.schema.json").read_text("utf-8"))
SOURCE = ROOT / "src/modelseam"


@pytest.mark.parametrize("api", API_NAMES)
def test_an_api_has_its_three_modules_and_a_recipe(api):
    assert load_part(api, "wire").name == api
    assert load_part(api, "mock").endings
    assert load_part(api, "recorded").model_paths
    assert f"api: {api}" in (ROOT / "docs/providers.md").read_text("utf-8")


@pytest.mark.parametrize("api", API_NAMES)
def test_an_api_reads_what_its_mock_writes(repo, api):
    for stream in {False, api != "custom"}:
        ran = repo.contract(main={"api": api, "stream": stream}).pin(GOOD).run("check")
        assert (ran.signals, ran.report["results"][0]["value"]) == ([], VALUE)


@pytest.mark.parametrize("api", API_NAMES)
def test_init_takes_every_api(repo, api):
    assert repo.text("init", "--api", api, "--url", "https://example.com", "--model", "m").status == 0


@pytest.mark.parametrize("api", API_NAMES)
def test_no_schema_of_ours_has_its_own_list_of_apis(api):
    for schema in (ROOT / "schemas").glob("*.json"):
        assert not re.search(rf'"enum": \[[^]]*"{api}"', schema.read_text("utf-8")), schema.name


def policy_keys(schema, prefix=""):
    """As the fields that hold them are named: `probe.budget.calls` is `budget_calls`."""
    for key, rules in schema["properties"].items():
        if "properties" in rules:
            yield from policy_keys(rules, "budget_" if key == "budget" else "")
        elif key not in ("$schema", "version", "signals"):
            yield prefix + key


@pytest.mark.parametrize("key", list(policy_keys(POLICY_SCHEMA)))
def test_a_policy_key_has_a_field_that_something_reads(key):
    policy = (SOURCE / "contract/policy.py").read_text("utf-8")
    assert re.search(rf"^    {key}: ", policy, re.M), f"contract/policy.py has no field {key}"
    sources = (file.read_text("utf-8") for file in SOURCE.rglob("*.py"))
    assert any(re.search(rf"\.{key}\b", text) for text in sources), f"nothing reads {key}"
    assert key.removeprefix("budget_") in (ROOT / "docs/policy.md").read_text("utf-8"), "docs/policy.md lacks it"


def test_every_module_with_a_command_is_listed():
    modules = [file for file in (SOURCE / "cli").glob("*.py") if "\ndef command(" in file.read_text("utf-8")]
    assert {file.stem for file in modules} == set(COMMANDS)


def test_a_command_that_is_not_declared_live_cannot_reach_an_endpoint(repo):
    project = read_project(find_files(str(repo.contract().path), None, {}))
    with pytest.raises(RuntimeError, match="live=True"):
        Client(project).target(project.contract.endpoints["main"])
