"""The action's locks against pyproject.toml, and which of them a run installs."""

import importlib
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from product_copy import ROOT

LOCKS = {path.stem: path.read_text("utf-8") for path in [ROOT / "requirements.txt", *ROOT.glob("action/locks/*.txt")]}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
WANTED = [each for each in PROJECT["dependencies"] if not each.startswith("aiohttp")]
WANTED += EXTRAS["action"] + EXTRAS["aws"] + EXTRAS["prices"]


def entries(lock):
    return [line for line in LOCKS[lock].replace("\\\n", "").splitlines() if line and not line.startswith("#")]


def pins(*locks):
    return [Requirement(entry.partition("--hash")[0]) for lock in locks for entry in entries(lock)]


@pytest.mark.parametrize("dependency", WANTED)
def test_the_locks_satisfy_the_project(dependency):
    wanted = Requirement(dependency)
    found = [pin for pin in pins(*LOCKS) if pin.name == canonicalize_name(wanted.name)]
    assert found, "run scripts/lock.py"
    assert all(str(pin.specifier).removeprefix("==") in wanted.specifier for pin in found), "run scripts/lock.py"


@pytest.mark.parametrize("lock", LOCKS)
def test_every_entry_is_one_version_with_its_hashes_and_no_registry(lock):
    entry = re.compile(r"[a-z0-9-]+==\S+( ;[^-]+)?( +--hash=sha256:[0-9a-f]{64})+")
    assert [each[:60] for each in entries(lock) if not entry.fullmatch(each)] == []
    assert "://" not in LOCKS[lock]


def test_the_lock_of_every_run_has_nothing_heavy():
    heavy = {"pygithub", "cryptography", "pynacl", "aiohttp", "botocore", "pydantic"}
    assert {pin.name for pin in pins("requirements")}.isdisjoint(heavy)


PRICED = "{api: openai-chat, price: {input: 1, output: 2}}"


@pytest.mark.parametrize(
    ("inputs", "contract", "extras"),
    [
        ({"MODE": "check"}, "endpoints: {a: {api: bedrock}}", []),
        ({"MODE": "check", "COMMAND": "pytest"}, "endpoints: {a: {api: bedrock}}", ["command"]),
        ({"MODE": "check"}, "endpoints: {a: {}}\nprompts: {p: {limits: {cost: 1}}}", ["prices"]),
        ({"MODE": "check"}, "endpoints: {a: {}}\nprompts: {p: {schema: {properties: {cost: {}}}}}", []),
        ({"MODE": "probe"}, "endpoints: {a: {api: bedrock, key_env: KEY}}", ["prices"]),
        ({"MODE": "probe"}, f"endpoints: {{a: {PRICED}}}", []),
        ({"MODE": "compare", "MODEL": "other"}, f"endpoints: {{a: {PRICED}}}", ["prices"]),
        ({"MODE": "gate"}, f"\ufeffendpoints:\r\n  a: {PRICED}\r\n  b: {{api: bedrock}}\r\n", ["prices", "aws"]),
        ({"MODE": "probe"}, "endpoints: [", []),
        ({"MODE": "probe"}, "endpoints: [a]\nprompts: 3\nlimits: cost", []),
    ],
)
def test_a_run_installs_only_what_it_needs(tmp_path, monkeypatch, inputs, contract, extras):
    monkeypatch.syspath_prepend(ROOT / "action")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "modelseam.contract.yml").write_bytes(contract.encode())
    environ = {f"MODELSEAM_INPUT_{name}": value for name, value in inputs.items()}
    invocation = importlib.import_module("inputs").read_inputs(environ)
    assert list(importlib.import_module("extras").needed_extras(invocation)) == extras
