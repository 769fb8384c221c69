"""What MODELSEAM_STORE may hold."""

import os

import pytest
from support import VARS

import modelseam
from modelseam.history.store.location import store_location

DEFAULT = ".modelseam/results.db"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((word, None) for word in ("off", "OFF", " off\n", "false", "False", "0", "no", "none", "None", "null")),
        *((word, DEFAULT) for word in ("", " ", "true", "1", "on")),
        ("x.db", "x.db"),
        ("data/env=prod/a@b.db", "data/env=prod/a@b.db"),
        ("~/x.db", "home/x.db"),
        ("data/", f"data/{DEFAULT}"),
        (".", DEFAULT),
    ],
)
def test_words_and_paths_are_understood(repo, monkeypatch, value, expected):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(repo.path / "home"))
    monkeypatch.setenv("MODELSEAM_STORE", value)
    assert store_location(str(repo.path)) == (expected and os.path.abspath(expected))


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "postgresql+asyncpg", " PostgreSQL"])
def test_the_usual_spellings_of_a_postgresql_url_are_understood(monkeypatch, scheme):
    monkeypatch.setenv("MODELSEAM_STORE", f"{scheme}://me:pw@db/app?sslmode=require\n")
    assert store_location(".") == "postgresql://me:pw@db/app?sslmode=require"


@pytest.mark.parametrize(
    "value",
    [
        "mysql://me:hunter2@db/app",
        "jdbc:postgresql://db/app?password=hunter2",
        "postgresql:/me:hunter2@db/app",
        "postgresql//me:hunter2@db/app",
        "me:hunter2@db/app",
        "host=db password=hunter2",
        "Server=db;Pwd=hunter2",
        '"postgresql://me:hunter2@db/app"',
        "'x.db'",
        "127.0.0.1:5432/app",
        "sqlite:///x.db",
        "sqlite:///:memory:",
        ":memory:",
        "file:x.db",
        "$DATABASE_URL",
        "data/${STAGE}.db",
        "%APPDATA%\\x.db",
        "postgres",
    ],
)
def test_anything_else_is_refused_without_being_quoted_or_written(repo, monkeypatch, value):
    repo.contract()
    before = set(repo.path.rglob("*"))
    monkeypatch.setenv("MODELSEAM_STORE", value)
    with pytest.raises(modelseam.ConfigError, match="MODELSEAM_STORE looks like") as refused:
        modelseam.load()
    probe = repo.text("probe")
    assert probe.status == 2
    assert "hunter2" not in str(refused.value) + probe.out + probe.err
    assert set(repo.path.rglob("*")) == before


@pytest.mark.parametrize("password", ["hunter2%zz", "x@127.0.0.1:hunter2/y", "x@hunter2%zz"])
def test_an_unescaped_password_is_not_quoted_in_pieces(repo, monkeypatch, caplog, password):
    repo.contract()
    monkeypatch.setenv("MODELSEAM_STORE", f"postgresql://me:{password}@127.0.0.1:1/app")
    with modelseam.load() as seam:
        seam.ask("answer", VARS)
    assert "cannot be used" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_contract_in_an_installed_package_keeps_its_store_elsewhere(repo, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(repo.path / "state"))
    home = repo.path
    repo.path = home / "venv/lib/site-packages/shop/llm"
    repo.contract()
    with modelseam.load(repo.path) as seam:
        assert seam.ask("answer", VARS).id == 1
    assert [path.relative_to(home).as_posix() for path in home.rglob("*.db")] == ["state/modelseam/shop/llm/results.db"]


def test_the_warning_for_a_folder_that_cannot_be_written_names_the_variable(repo, caplog):
    repo.contract().write(".modelseam", "a file, which stops even root from making the folder")
    with modelseam.load() as seam:
        assert seam.ask("answer", VARS).id is None
    assert "set MODELSEAM_STORE" in caplog.text
