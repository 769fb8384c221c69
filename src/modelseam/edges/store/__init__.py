"""Every attempt as a row, in SQLite or PostgreSQL. Only this package knows SQL."""

from modelseam.edges.store.engines import StoreError
from modelseam.edges.store.store import Entry, Store, open_store

__all__ = ["Entry", "Store", "StoreError", "open_store"]
