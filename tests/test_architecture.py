"""Imports run one way, and what only decides does no I/O."""

import ast
import subprocess
import sys

import pytest
from support import ROOT

SOURCE = ROOT / "src/modelseam"
# Each imports only from those before it, and from the modules at the top of the package.
FOLDERS = [
    *("schemas", "files", "templates", "apis", "contract", "judge", "sources", "evidence", "calling", "history"),
    *("reports", "github", "server", "intercept", "faults", "mock", "probing", "library", "checking", "recording"),
    *("past", "drills", "adoption", "cli"),
]
ENTRY_POINTS = {"__init__", "__main__", "pytest_plugin"}
DOES_IO = {"os", "sys", "pathlib", "socket", "ssl", "sqlite3", "subprocess", "requests", "urllib3", "aiohttp", "yaml"}
DOES_NO_IO = ["schemas/*.py", "judge/*.py", "apis/*/wire.py", "calling/attempts.py", "reports/*.py"]


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def folders_used_by(file):
    names = [name.split(".") for name in imports_of(file) if name.startswith("modelseam.")]
    return {name[1] for name in names} & set(FOLDERS)


def test_every_folder_has_its_place_in_the_order():
    assert {file.parent.name for file in SOURCE.glob("*/__init__.py")} == set(FOLDERS)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_those_before_it(folder):
    later = set(FOLDERS[FOLDERS.index(folder) + 1 :])
    for file in (SOURCE / folder).rglob("*.py"):
        assert not folders_used_by(file) & later, file


def test_the_modules_at_the_top_import_no_folder():
    for file in SOURCE.glob("*.py"):
        assert file.stem in ENTRY_POINTS or not folders_used_by(file), file


def test_what_only_decides_does_no_io():
    for file in (file for pattern in DOES_NO_IO for file in SOURCE.glob(pattern)):
        assert not {name.partition(".")[0] for name in imports_of(file)} & DOES_IO, file


def test_the_mocks_replies_owe_nothing_to_the_decoders():
    used = {name for file in SOURCE.glob("apis/*/mock.py") for name in imports_of(file)}
    assert used
    assert [name for name in used if name.endswith(".wire") or name.startswith("modelseam.judge")] == []


def test_a_passing_check_loads_nothing_that_it_does_not_need(repo):
    repo.contract().pin()
    program = "import sys, runpy\ntry: runpy.run_module('modelseam', run_name='__main__')\nfinally: print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", program, "check"], capture_output=True, text=True, check=True)
    unneeded = {
        "jinja2",
        "requests",
        "sqlite3",
        "asyncio",
        "jsonschema",
        "aiohttp",
        "trustme",
        "filelock",
        "cryptography",
    }
    assert unneeded.isdisjoint(ran.stdout.split())
