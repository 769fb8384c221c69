"""Every attempt as a row, in SQLite or PostgreSQL. Only this package knows SQL."""

from modelseam.history.store.engines import StoreError
from modelseam.history.store.store import Entry, Store, open_store

__all__ = ["Entry", "Store", "StoreError", "open_store"]
