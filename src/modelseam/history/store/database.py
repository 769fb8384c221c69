"""A connection that threads can share, that opens when first needed, and that fails in only one way."""

import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from urllib.parse import unquote

from modelseam.history.store.engines import Engine, Postgres, Sqlite, StoreError
from modelseam.redaction import Redactor

T = TypeVar("T")


class Database:
    def __init__(self, location: str) -> None:
        self.is_postgres = location.startswith(("postgresql://", "postgres://"))
        self._location = location if self.is_postgres else os.path.abspath(location)
        self.name = "PostgreSQL" if self.is_postgres else self._location
        self._engine: Engine | None = None
        self._inherited: list[Engine | None] = []
        self._lock, self._process = threading.RLock(), os.getpid()

    @property
    def exists(self) -> bool:
        return self.is_postgres or os.path.exists(self._location)

    @property
    def lock(self) -> "threading.RLock":
        if self._process != os.getpid():
            # A forked child must neither use nor close its parent's connection.
            self._inherited.append(self._engine)
            self._engine, self._lock, self._process = None, threading.RLock(), os.getpid()
        return self._lock

    def run(self, work: Callable[[Engine], T]) -> T:
        """Raises StoreError, whatever went wrong."""
        with self.lock:
            try:
                if self._engine is not None:
                    try:
                        return work(self._engine)
                    except Exception:
                        # A database that restarted is there again for a new connection.
                        if not getattr(self._engine.connection, "broken", False):
                            raise
                self._engine = None
                self._engine = (Postgres if self.is_postgres else Sqlite)(self._location)
                return work(self._engine)
            except Exception as error:
                self.close()
                damaged = type(error) is sqlite3.DatabaseError
                raise StoreError(
                    f"the store ({self.name}) cannot be used: {self._told(error)}", damaged=damaged
                ) from None

    def _told(self, error: Exception) -> str:
        password = self._location.rpartition("@")[0].split(":", 2)[2:] + self._location.split("password=")[1:]
        secrets = [self._location, *password, *map(unquote, password)] if self.is_postgres else []
        return Redactor(secrets).line(str(error), 300)

    def set_aside(self) -> str:
        """Keeps a damaged file under another name, so that a new store can start."""
        self.close()
        kept = f"{self._location}.damaged-{os.urandom(3).hex()}"
        for ending in ("", "-wal", "-shm"):
            with suppress(OSError):
                os.rename(self._location + ending, kept + ending)
        return os.path.basename(kept)

    def close(self) -> None:
        with self.lock:
            if self._engine is not None:
                with suppress(Exception):
                    self._engine.connection.close()
                self._engine = None
