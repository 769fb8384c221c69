"""requirements.txt, the action's lock, against pyproject.toml."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from product_copy import ROOT

LOCK = (ROOT / "requirements.txt").read_text("utf-8")
ENTRIES = [line for line in LOCK.replace("\\\n", "").splitlines() if line and not line.startswith("#")]
PINS = [Requirement(entry.partition("--hash")[0]) for entry in ENTRIES]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.mark.parametrize("dependency", PROJECT["dependencies"] + PROJECT["optional-dependencies"]["action"])
def test_the_lock_satisfies_the_project(dependency):
    wanted = Requirement(dependency)
    versions = [str(pin.specifier).removeprefix("==") for pin in PINS if pin.name == canonicalize_name(wanted.name)]
    assert versions, "run scripts/lock.py"
    assert all(version in wanted.specifier for version in versions), "run scripts/lock.py"


def test_every_entry_is_one_version_with_its_hashes():
    entry = re.compile(r"[a-z0-9-]+==\S+( ;[^-]+)?( +--hash=sha256:[0-9a-f]{64})+")
    assert [each[:60] for each in ENTRIES if not entry.fullmatch(each)] == []


def test_the_lock_names_no_registry_and_leaves_out_pygithub():
    assert "://" not in LOCK
    assert {pin.name for pin in PINS}.isdisjoint({"pygithub", "cryptography", "pynacl"})
