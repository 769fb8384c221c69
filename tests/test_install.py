"""Each way to install gives a working command outside the checkout. These tests use pip's package index."""

import os
import subprocess
import sys

import pytest
import yaml
from product_copy import ROOT, commit_everything, copy_product


def run(*command, cwd):
    # On GitHub, the command would otherwise write to the test job's own summary.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "PYTHON"))}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    checkout, dist = copy_product(tmp_path_factory.mktemp("checkout")), tmp_path_factory.mktemp("dist")
    commit_everything(checkout)
    run(sys.executable, "-m", "build", "--outdir", dist, cwd=checkout)
    return {"wheel": next(dist.glob("*.whl")), "sdist": next(dist.glob("*.tar.gz")), "git": f"git+{checkout.as_uri()}"}


@pytest.fixture(params=["this Python", "newest Python"])
def python(request):
    return sys.executable if request.param == "this Python" else request.getfixturevalue("newest_python")


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_init_and_check_pass_after_installing(sources, source, python, tmp_path):
    environment, project = tmp_path / "environment", tmp_path / "project"
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    project.mkdir()
    run(python, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    run(python, "-m", "pip", "--python", environment, "install", "--no-compile", sources[source], cwd=tmp_path)

    run(programs / "modelseam", "init", cwd=project)
    assert "passed" in run(programs / "modelseam", "check", cwd=project)

    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    assert "passed" in run(programs / "python", "-m", *hook["entry"].split(), cwd=project)
