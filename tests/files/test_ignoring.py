import subprocess
from random import Random

import pytest

from modelseam.errors import ConfigError
from modelseam.files.folder import Folder
from modelseam.files.ignoring import ignored_by_git, matching_globs

PATHS = ["a.txt", "a.orig", "p/a.txt", "p/a.orig", "p/keep.orig", "p/d/a.txt", "p/d/e/b.md", "d/a.txt", "p/é x.txt"]
RULES = ["*.orig", "!keep.orig", "d/", "!d/", "/d", "p/*", "p/**", "!p/d", "!*.txt", "*", "!*/", "**/e", "a.txt", "#a"]
RULES += ["p/**/a.txt", "d/**/", "*.md  ", "[", "!", "a.txt/", "é*", "\\"]


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    for path in PATHS:
        Folder(tmp_path / "clone", None).write(path, "x", fsync=False)

    def run(*arguments):
        return subprocess.run(["git", *arguments], cwd=tmp_path / "clone", capture_output=True, text=True).stdout

    run("init")
    return run


def test_it_agrees_with_git(git, tmp_path):
    folder, random = Folder(tmp_path / "clone", None), Random(1)
    git("config", "--global", "core.excludesFile", str(tmp_path / "mine"))
    git("add", "p/d/a.txt")
    for _ in range(60):
        for file in (".gitignore", "p/.gitignore", ".git/info/exclude", "../mine"):
            folder.write(file, "\r\n".join(random.sample(RULES, random.randrange(4))) + "\n", fsync=False)
        wanted = set(git("ls-files", "-z", "--others", "--ignored", "--exclude-standard").split("\0")) & set(PATHS)
        assert ignored_by_git(folder, PATHS) == wanted


def test_paths_start_at_the_contracts_folder(git, tmp_path):
    Folder(tmp_path, None).write("config/git/ignore", "/p/a.orig\n/a.txt\n")
    folder = Folder(tmp_path / "clone/p", None)
    assert ignored_by_git(folder, ["a.orig", "a.txt", "../a.txt"]) == {"a.orig", "../a.txt"}


def test_a_checkout_with_no_git_still_has_its_gitignore(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    folder = Folder(tmp_path, tmp_path)
    folder.write(".gitignore", "Thumbs.db\n")
    assert ignored_by_git(folder, ["p/Thumbs.db", "p/a.txt"]) == {"p/Thumbs.db"}


@pytest.mark.parametrize(
    ("glob", "matched", "other"),
    [
        ("p/*.md", "p/a.md", "p/d/a.md"),
        ("p/**/*.md", "p/a.md", "q/a.md"),
        ("p/**", "p/d/a.md", "q/p/a.md"),
        ("*.md", "p/d/a.md", "p/a.txt"),
        ("./p/d/", "p/d/e/a.md", "p/dd/a.md"),
        ("p/*", "p/d/a.md", "a.md"),
        ("!a", "p/!a", "p/a"),
        ("#a#", "p/#a#", "p/a"),
        ("p/[[]a].md", "p/[a].md", "p/a.md"),
        ("../shared/*.md", "../shared/a.md", "shared/a.md"),
    ],
)
def test_globs(glob, matched, other):
    assert matching_globs([glob], [matched, other]) == {matched}


def test_bytes_are_kept_as_they_are_and_stay_inside_the_repository(tmp_path):
    folder = Folder(tmp_path / "clone", tmp_path / "clone")
    folder.write_bytes("media/a.png", b"\x89\r\n\0", fsync=False)
    assert folder.read_bytes("media/a.png") == b"\x89\r\n\0"
    assert folder.was_read("media/a.png")
    for refused in (lambda: folder.write_bytes("../a", b""), lambda: folder.read_bytes("media/a.png", limit=3)):
        with pytest.raises(ConfigError):
            refused()
