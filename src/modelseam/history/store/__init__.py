"""Every attempt as a row, in SQLite or PostgreSQL. Only this package knows SQL."""

from modelseam.history.store.engines import StoreError
from modelseam.history.store.entries import Entry, KeptAnswer, KeptReply
from modelseam.history.store.store import Store, StoredAnswer, open_store

__all__ = ["Entry", "KeptAnswer", "KeptReply", "Store", "StoreError", "StoredAnswer", "open_store"]
