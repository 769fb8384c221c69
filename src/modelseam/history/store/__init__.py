"""Every attempt as a row, in SQLite or PostgreSQL. Only this package knows SQL."""

from modelseam.history.store.engines import StoreError
from modelseam.history.store.entries import Entry, KeptAnswer, KeptReply
from modelseam.history.store.store import Store, open_store

__all__ = ["Entry", "KeptAnswer", "KeptReply", "Store", "StoreError", "open_store"]
