"""What differs between SQLite and PostgreSQL, and nothing else."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from modelseam.history.store import migrations

_PATIENCE_SECONDS = 10


class StoreError(Exception):
    def __init__(self, message: str, *, damaged: bool = False) -> None:
        super().__init__(message)
        self.damaged = damaged


class Engine:
    """One connection. Statements use `?` for their parameters."""

    words: Mapping[str, str]  # what the migrations call by name
    begin = "BEGIN"
    connection: Any

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        return self.connection.execute(statement, parameters)

    def insert(self, statement: str, parameters: Sequence[Any]) -> int:
        raise NotImplementedError

    def version(self) -> int:
        raise NotImplementedError

    def lock_for_migration(self) -> None:
        pass

    def set_version(self, version: int) -> None:
        raise NotImplementedError

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute(self.begin)
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(Exception):
                self.execute("ROLLBACK")
            raise

    def checked_version(self) -> int:
        version, known = self.version(), len(migrations.MIGRATIONS)
        if version > known:
            raise StoreError(
                f"it has the newer format {version}, and this modelseam knows up to {known}; upgrade modelseam"
            )
        return version

    def migrate(self) -> None:
        if self.checked_version() == len(migrations.MIGRATIONS):
            return
        with self.transaction():
            self.lock_for_migration()
            for migration in migrations.MIGRATIONS[self.checked_version() :]:  # another process may have been first
                for statement in filter(None, (statement.format_map(self.words) for statement in migration)):
                    self.execute(statement)
            self.set_version(len(migrations.MIGRATIONS))


class Sqlite(Engine):
    words: Mapping[str, str] = {"serial": "INTEGER PRIMARY KEY", "time": "TEXT", "bytes": "BLOB", "index_by_time": ""}
    begin = "BEGIN IMMEDIATE"

    def __init__(self, path: str) -> None:
        _create_privately(path)
        self.connection = sqlite3.connect(
            path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self.checked_version()  # before anything is written, even the journal mode
            self._use_write_ahead_log()
            self.execute("PRAGMA synchronous = NORMAL")  # survives a killed process, without a flush for each row
            self.migrate()
        except BaseException:
            self.connection.close()
            raise

    def _use_write_ahead_log(self) -> None:
        # This statement does not wait for a lock by itself.
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def insert(self, statement: str, parameters: Sequence[Any]) -> int:
        return int(self.execute(statement, parameters).lastrowid)

    def version(self) -> int:
        query = "SELECT user_version, (SELECT COUNT(*) FROM sqlite_master) FROM pragma_user_version"
        version, tables = self.execute(query).fetchone()
        if tables and not version:
            raise StoreError("it is another program's database; name another file in MODELSEAM_STORE")
        return int(version)

    def set_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version:d}")


def _create_privately(path: str) -> None:
    """SQLite gives its side files the mode of the database."""
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    files = {os.path.join(folder, ".gitignore"): b"*\n"} if os.path.basename(folder) == ".modelseam" else {}
    for name, content in (files | {path: b""}).items():
        with suppress(FileExistsError), open(name, "xb", opener=lambda file, flags: os.open(file, flags, 0o600)) as new:
            new.write(content)


class Postgres(Engine):
    words: Mapping[str, str] = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "time": "TIMESTAMPTZ",
        "bytes": "BYTEA",
        "index_by_time": "CREATE INDEX results_by_time ON results (created_at)",
    }

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise StoreError("PostgreSQL needs psycopg; install modelseam with its `postgres` extra") from None
        patience_ms = _PATIENCE_SECONDS * 1000
        self.connection = psycopg.connect(url, autocommit=True, connect_timeout=3, tcp_user_timeout=patience_ms)
        try:
            self.connection.execute(
                f"SET search_path = modelseam; SET timezone = 'UTC'; SET statement_timeout = {patience_ms}"
            )
            self.migrate()
        except BaseException:
            self.connection.close()
            raise

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> Any:
        return self.connection.execute(statement.replace("?", "%s"), parameters or None)

    def insert(self, statement: str, parameters: Sequence[Any]) -> int:
        return int(self.execute(f"{statement} RETURNING id", parameters).fetchone()[0])

    def version(self) -> int:
        if not self.execute(
            "SELECT 1 FROM pg_tables WHERE schemaname = 'modelseam' AND tablename = 'format'"
        ).fetchone():
            return 0
        return int(self.execute("SELECT COALESCE(MAX(version), 0) FROM modelseam.format").fetchone()[0])

    def lock_for_migration(self) -> None:
        self.execute("SELECT pg_advisory_xact_lock(hashtext('modelseam'))")
        # Even IF NOT EXISTS needs a right that the owner of a ready-made schema may lack.
        if not self.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'modelseam'").fetchone():
            self.execute("CREATE SCHEMA modelseam")
        self.execute("CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)")

    def set_version(self, version: int) -> None:
        self.execute("DELETE FROM format")
        self.execute("INSERT INTO format VALUES (?)", [version])
