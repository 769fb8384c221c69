"""Imports run one way, and the core does no I/O."""

import ast
import subprocess
import sys

import pytest
from support import ROOT

SOURCE = ROOT / "src/modelseam"
LAYERS = {"records": 0, "core": 1, "edges": 2, "client": 3, "runs": 4, "library": 4, "cli": 5}
DOES_IO = {"os", "sys", "pathlib", "socket", "ssl", "sqlite3", "subprocess", "threading", "requests", "urllib3", "yaml"}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    for file in (SOURCE / layer).rglob("*.py"):
        for package, *inner in (name.split(".") for name in imports_of(file)):
            if package == "modelseam":
                assert inner[0] == layer or LAYERS[inner[0]] < LAYERS[layer], f"{file} imports {inner}"
            assert LAYERS[layer] > LAYERS["core"] or package not in DOES_IO, f"{file} imports {package}"


def test_the_mocks_replies_owe_nothing_to_the_decoders():
    used = {name for file in (SOURCE / "edges/mock/replies").glob("*.py") for name in imports_of(file)}
    assert [name for name in used if name.startswith("modelseam.core")] == []


def test_a_passing_check_loads_nothing_that_it_does_not_need(repo):
    repo.contract().pin()
    program = "import sys, modelseam.cli\ntry: modelseam.cli.main(['check'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {"jinja2", "requests", "sqlite3", "asyncio"}.isdisjoint(loaded)
