"""People held in SQLite.

Nothing is cached: each event reads and writes its user in one transaction. So memory stays
bounded, processes that share the file lose no update, and what was committed outlives the process.
"""

import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from threading import RLock
from typing import Any

from usermodel.engine.frames import time_of
from usermodel.errors import StoreError
from usermodel.tracking import packing
from usermodel.tracking.person import Moment, Person

FORMAT = 1
_APPLICATION = int.from_bytes(b"umdl")
_PATIENCE = 60.0  # seconds to wait for other processes
_TABLES = (
    "CREATE TABLE layouts (turn INTEGER PRIMARY KEY, tag INTEGER UNIQUE, layout TEXT, retired)",
    "CREATE TABLE people (user TEXT PRIMARY KEY, person BLOB)",
    "CREATE TABLE sessions (user TEXT, label TEXT, time REAL, frame BLOB, UNIQUE (user, label))",
    "CREATE INDEX sessions_by_time ON sessions (user, time)",
    "CREATE TABLE history (user TEXT, turn INTEGER, moment BLOB, PRIMARY KEY (user, turn))",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class _Transaction:
    """Holds the lock and a transaction. One that starts within another is part of it."""

    def __init__(self, store: "Store", begin: str) -> None:
        self.store, self.begin = store, begin

    def __enter__(self) -> None:
        store = self.store
        store.lock.acquire()
        try:
            if not store.depth:
                store.connect()
                store.run(self.begin)
        except BaseException:
            store.lock.release()
            raise
        store.depth += 1

    def __exit__(self, failure: Any, *_: object) -> None:
        store = self.store
        store.depth -= 1
        try:
            if not (store.depth or failure):
                store.run("COMMIT")
        finally:
            if not store.depth and store.connection.in_transaction:
                store.connection.rollback()
            store.lock.release()


class Store:
    def __init__(self, path: str | os.PathLike[str], lock: RLock) -> None:
        self.path, self.lock, self.depth = Path(path).expanduser().absolute(), lock, 0
        self.reading: AbstractContextManager[Any] = _Transaction(self, "BEGIN")
        self.writing: AbstractContextManager[Any] = _Transaction(self, "BEGIN IMMEDIATE")
        self._connected = self._closed = False
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise

    def connect(self) -> None:
        if self._connected:
            return
        if self._closed:
            raise StoreError(f"{self.path}: the tracker is closed. Make a new one.")
        try:
            if not self.path.exists():
                self.path.touch(0o600)  # beliefs are about people, so others may not read them
            self.connection = sqlite3.connect(
                self.path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"{self.path}: cannot open the store: {error}.") from None
        self._connected = True
        self.run("PRAGMA synchronous = NORMAL")
        self.run("PRAGMA secure_delete = ON")
        self.run("PRAGMA wal_autocheckpoint = 4000")  # pages

    def disconnect(self) -> None:
        if self._connected:
            self._connected = False
            self.connection.close()

    def _set_up(self) -> None:
        with self.writing:
            if not self._one("SELECT count(*) FROM sqlite_master"):
                for statement in _TABLES:
                    self.run(statement)
            if self._one("PRAGMA application_id") != _APPLICATION:
                raise StoreError(
                    f"{self.path} is some other database. Give the store its own file."
                )
            if (found := self._one("PRAGMA user_version")) > FORMAT:
                raise StoreError(
                    f"{self.path} has format {found}, but this release reads up to format "
                    f"{FORMAT}. Upgrade usermodel to open it."
                )
        # SQLite does not wait for other processes before changing the journal's mode.
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self.run("PRAGMA journal_mode = WAL")
                return
            except StoreError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self.connection.execute(statement, values).fetchall()
        except (sqlite3.Error, UnicodeError) as error:
            raise StoreError(f"{self.path}: {error}") from None

    def _one(self, statement: str, *values: Any) -> Any:
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def get(self, user: str, /) -> Person | None:
        blob = self._one("SELECT person FROM people WHERE user = ?", user)
        return None if blob is None else packing.unpack_person(blob)

    def __setitem__(self, user: str, person: Person, /) -> None:
        statement = (
            "INSERT INTO people VALUES (?, ?) ON CONFLICT DO UPDATE SET person = excluded.person"
        )
        self.run(statement, user, packing.pack_person(person))

    def users(self) -> Iterable[str]:
        after = 0
        while rows := self.run("SELECT rowid, user FROM people WHERE rowid > ? LIMIT 1000", after):
            yield from (user for _, user in rows)
            after = rows[-1][0]

    def paused(self, user: str, label: str) -> bytes:
        blob = self._one("SELECT frame FROM sessions WHERE user = ? AND label = ?", user, label)
        return b"" if blob is None else packing.unpack(blob, 1)[0]

    def all_paused(self, user: str) -> dict[str, bytes]:
        rows = self.run("SELECT label, frame FROM sessions WHERE user = ? ORDER BY time", user)
        return {label: packing.unpack(blob, 1)[0] for label, blob in rows}

    def switch(self, user: str, left: str, frame: bytes, entered: str, oldest: float) -> None:
        blob = packing.pack(frame)
        self.run("REPLACE INTO sessions VALUES (?, ?, ?, ?)", user, left, time_of(frame), blob)
        self.run("DELETE FROM sessions WHERE user = ? AND label = ?", user, entered)
        self.run("DELETE FROM sessions WHERE user = ? AND time < ?", user, oldest)

    def history(self, user: str) -> list[Moment]:
        rows = self.run("SELECT moment FROM history WHERE user = ? ORDER BY turn", user)
        return [packing.unpack_moment(blob) for (blob,) in rows]

    def remember(self, user: str, moment: Moment, limit: int, amends: bool = False) -> None:
        turn = (self._one("SELECT max(turn) FROM history WHERE user = ?", user) or 0) + (not amends)
        self.run("REPLACE INTO history VALUES (?, ?, ?)", user, turn, packing.pack_moment(moment))
        self.run("DELETE FROM history WHERE user = ? AND turn <= ?", user, turn - limit)

    def erase(self, user: str) -> None:
        for table in ("people", "sessions", "history"):
            self.run(f"DELETE FROM {table} WHERE user = ?", user)

    def scrub(self) -> None:
        with self.lock:
            self.connect()
            if self._one("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StoreError(
                    f"{self.path}: the user is erased, but another reader keeps old pages in the "
                    "journal. Call forget again once it has finished."
                )

    def layouts(self) -> dict[int, str]:
        return dict(self.run("SELECT tag, layout FROM layouts ORDER BY turn"))

    def adopt(self, tag: int, text: str) -> None:
        self.run("REPLACE INTO layouts (tag, layout) VALUES (?, ?)", tag, text)

    def retire_layouts(self) -> None:
        self.run("UPDATE layouts SET retired = 1")

    def retired(self, tag: int) -> bool:
        return bool(self._one("SELECT retired FROM layouts WHERE tag = ?", tag))

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.disconnect()
