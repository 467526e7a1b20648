"""A store of beliefs in an SQLite file, from which a user can be erased down to the bytes.

`secure_delete` zeroes what a deletion frees. But when SQLite rebalances a tree it leaves old copies
of rows in the unused parts of its pages, out of that setting's reach. So nothing about a person is
ever in a tree's page: keys are salted digests, and each row starts with a page of zeros, which puts
the rest of it in overflow pages. Those are never copied, and are zeroed when they are freed.
"""

import os
import secrets
import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from threading import RLock
from typing import Any

from usermodel.engine import damaged
from usermodel.errors import StoreError
from usermodel.tracking.stores import format_1
from usermodel.tracking.stores.protocol import STATE, Result, Transaction, Write
from usermodel.tracking.stores.sqlite_file import SQLiteFile

FORMAT = 2
_APPLICATION = int.from_bytes(b"umdl")
_PAGE = 1024  # bytes
_ROUNDING = 128  # bytes; a row that keeps its length is overwritten in place
_LENGTHS = struct.Struct("<II")  # of a row's name and its record
_TABLES = (
    "CREATE TABLE salt (salt BLOB)",
    "CREATE TABLE records (user BLOB, kind TEXT, name BLOB, row BLOB, UNIQUE (user, kind, name))",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_KEY = "user = ? AND kind = ? AND name = ?"
_SELECT = f"SELECT row FROM records WHERE {_KEY}"
_UPSERT = (
    "INSERT INTO records VALUES (?, ?, ?, ?) "
    "ON CONFLICT (user, kind, name) DO UPDATE SET row = excluded.row"
)


class SQLiteStore:
    """A `Store`, and its own `Transaction`. Processes that share the file take turns to write."""

    def __init__(self, path: str | os.PathLike[str], lock: RLock) -> None:
        self._file = file = SQLiteFile(path, lock)
        try:
            found = file.transact(False, self._format)
            file.make_private()
            file.run(f"PRAGMA page_size = {_PAGE}")
            if found == 1:
                with suppress(StoreError):  # while others have it open, it keeps its larger pages
                    file.run("PRAGMA journal_mode = DELETE")
                    file.run("VACUUM")
            file.transact(found != FORMAT, self._set_up)
            file.use_write_ahead_log()
        except BaseException:
            file.close()
            raise

    def _format(self) -> int:
        """The file's format, which is 0 if it is empty."""
        file = self._file
        if not file.value("SELECT count(*) FROM sqlite_master"):
            return 0
        found = file.value("PRAGMA user_version")
        if file.value("PRAGMA application_id") != _APPLICATION or found < 1:
            raise StoreError(f"{file.path} is some other database. Give the store its own file.")
        if found > FORMAT:
            raise StoreError(
                f"{file.path} has format {found}, but this release reads up to format {FORMAT}. "
                "Upgrade usermodel to open it."
            )
        return int(found)

    def _set_up(self) -> None:
        file, found = self._file, self._format()
        if found < FORMAT:
            for statement in _TABLES:
                file.run(statement)
            file.run("INSERT INTO salt VALUES (?)", secrets.token_bytes(16))
        salt = file.value("SELECT salt FROM salt")
        if not isinstance(salt, bytes) or len(salt) != 16:
            raise StoreError(f"{file.path} is damaged. Restore it from a backup.")
        self._salt, self._zeros = salt, bytes(file.value("PRAGMA page_size"))
        if found == 1:
            self.write((), format_1.take_records(file))

    def _digest(self, text: str) -> bytes:
        return blake2b(text.encode(), digest_size=12, salt=self._salt).digest() if text else b""

    def _row(self, name: str, record: bytes) -> bytes:
        named = _LENGTHS.pack(len(encoded := name.encode()), len(record)) + encoded
        padding = bytes(-(len(named) + len(record)) % _ROUNDING)
        return b"".join((self._zeros, named, record, padding))

    def _opened(self, row: Any) -> tuple[str, bytes]:
        """A row's name, which for a state is its user, and its record."""
        start = len(self._zeros) + _LENGTHS.size
        try:
            name, record = _LENGTHS.unpack_from(row, len(self._zeros))
            return row[start : start + name].decode(), row[start + name : start + name + record]
        except (TypeError, UnicodeError, struct.error):
            raise damaged() from None

    def transact(self, users: Collection[str], work: Callable[[Transaction], Result]) -> Result:
        return self._file.transact(bool(users), lambda: work(self))

    def read(self, user: str, kind: str, name: str) -> bytes | None:
        rows = self._file.run(
            _SELECT, self._digest(user), kind, self._digest(name) if name else b""
        )
        return self._opened(rows[0][0])[1] if rows else None

    def read_all(self, user: str, kind: str) -> dict[str, bytes]:
        query = "SELECT row FROM records WHERE user = ? AND kind = ?"
        return dict(self._opened(row) for (row,) in self._file.run(query, self._digest(user), kind))

    def users(self) -> Iterator[str]:
        query = "SELECT rowid, row FROM records WHERE rowid > ? AND kind = ? ORDER BY 1 LIMIT 100"
        after = 0
        while rows := self._file.run(query, after, STATE):
            yield from (self._opened(row)[0] for _, row in rows)
            after = max(after + 1, rows[-1][0])

    def write(self, erased: Collection[str], records: Iterable[Write]) -> None:
        run = self._file.run
        for user in erased:
            run("DELETE FROM records WHERE user = ?", self._digest(user))
        for user, kind, name, record in records:
            key = self._digest(user), kind, self._digest(name) if name else b""
            if record is None:
                run(f"DELETE FROM records WHERE {_KEY}", *key)
            else:
                run(_UPSERT, *key, self._row(user if kind == STATE else name, record))

    def scrub(self) -> None:
        if not self._file.empty_journal():
            raise StoreError(
                f"{self._file.path}: the user is erased, but another reader, such as a backup, "
                "keeps old pages in the journal. Call forget again once it has finished."
            )

    def close(self) -> None:
        self._file.close()
