"""A clean copy of what users get, without the checkout's environments and tools."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_FOLDERS = [".github", "action", "prompts", "schemas", "src"]


def copy_product(target):
    for name in _FOLDERS:
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, target)
    return target


def commit_everything(folder):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--allow-empty", "--message=test"]):
        subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)
