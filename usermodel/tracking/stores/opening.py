"""From what a user names as a store to an open one."""

import os
import re
from threading import RLock
from typing import TypeAlias

from usermodel.errors import UserModelError
from usermodel.tracking.stores.memory import Memory
from usermodel.tracking.stores.packed import Packed
from usermodel.tracking.stores.protocol import Store
from usermodel.tracking.stores.sqlite import SQLiteStore

StoreSource: TypeAlias = str | os.PathLike[str] | Store
_POSTGRES = re.compile(r"\s*postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_CONNECTION = re.compile(
    r"^\W*[\w+:.-]{2,}:/|\b(password|host|dbname)\s*=|^\w+:\S+@", re.IGNORECASE
)


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_POSTGRES.match(source))


def open_database(source: StoreSource | None, lock: RLock) -> Memory | Packed:
    return Memory(lock) if source is None or source == ":memory:" else open_store(source, lock)


def open_store(source: StoreSource, lock: RLock) -> Packed:
    """A host's own store stays open when the tracker closes."""
    if is_url(source):
        from usermodel.tracking.stores.postgres import PostgresStore

        postgres = PostgresStore(_POSTGRES.sub("postgresql://", str(source), 1).strip())
        return Packed(postgres, lock, postgres.close, concurrent=True)
    if isinstance(source, str | os.PathLike):
        if _CONNECTION.search(os.fspath(source)):  # which may hold a password, so is not shown
            raise UserModelError(
                "store looks like a database's address, but is no text that starts with "
                "postgresql://. Give such a URL, or the path of an SQLite file."
            )
        with lock:
            sqlite = SQLiteStore(source, lock)
        return Packed(sqlite, lock, sqlite.close)
    if not (hasattr(source, "transact") and hasattr(source, "users")):
        raise UserModelError(
            "store is a file's path, a postgresql:// URL, or an object with `transact` and "
            f"`users`, not {type(source).__name__}."
        )
    return Packed(source, lock, lambda: None)
