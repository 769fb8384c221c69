"""Opens the store for a command."""

from collections.abc import Iterator
from contextlib import contextmanager

from modelseam.contract.project import Project
from modelseam.errors import ConfigError
from modelseam.history.store import Store, StoreError, open_store


@contextmanager
def store_of(project: Project) -> Iterator[Store | None]:
    """None if the store is off."""
    store = open_store(project.files.folder.path)
    try:
        yield store
    finally:
        if store:
            store.close()


@contextmanager
def store_to_read(project: Project) -> Iterator[Store]:
    """For a command that can do nothing without it."""
    with store_of(project) as store:
        if store is None:
            raise ConfigError("the store is off; unset MODELSEAM_STORE, or point it at a store")
        try:
            yield store
        except StoreError as error:
            raise ConfigError(str(error)) from None
