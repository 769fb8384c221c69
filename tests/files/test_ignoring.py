import subprocess

import pytest

from modelseam.errors import ConfigError
from modelseam.files.folder import Folder
from modelseam.files.ignoring import git_ignores, matching_globs, own_files

PATHS = ["a.txt", "a.orig", "p/a.txt", "p/a.orig", "p/keep.orig", "p/d/a.txt", "p/d/e/b.md", "d/a.txt", "p/é x.txt"]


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


def test_what_git_ignores_is_left_out_unless_it_is_tracked(git, tmp_path):
    git("add", "p/d/a.txt")
    Folder(tmp_path, None).write("clone/.gitignore", "d/\n*.orig\n!keep.orig\n")
    assert set(own_files(tmp_path / "clone/p", lambda home, names: True)) == {
        "a.txt",
        "keep.orig",
        "d/a.txt",
        "é x.txt",
    }
    assert git_ignores(tmp_path / "clone")("p/d/e/b.md")


def test_a_clone_inside_has_its_own_rules(git, tmp_path):
    git("init", "p")
    Folder(tmp_path, None).write("clone/p/.gitignore", "*.orig\n")
    is_ignored = git_ignores(tmp_path / "clone")
    assert [path for path in PATHS if is_ignored(path)] == ["p/a.orig", "p/keep.orig"]


def test_a_folder_with_no_usable_git_is_simply_walked(git, tmp_path, monkeypatch):
    Folder(tmp_path, None).write("clone/.gitignore", "*\n")
    monkeypatch.setenv("PATH", "")
    assert set(own_files(tmp_path / "clone", lambda home, names: True)) == {".gitignore", *PATHS}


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
