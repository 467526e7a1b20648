"""A connection to an SQLite file that stays sound across interrupts and forks."""

import os
import sqlite3
import stat
import time
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from threading import RLock
from typing import Any

from usermodel.errors import StoreError, UnavailableError
from usermodel.tracking import forks
from usermodel.tracking.stores.protocol import Result

_OLDEST_SQLITE = (3, 24)  # which brought ON CONFLICT
_PATIENCE = 60.0  # seconds to wait for other writers
_READERS_PATIENCE = 10.0  # seconds to wait for readers to let go of the journal
_BRIEFLY = 0.05  # seconds for which emptying the journal may hold up other writers


class _Connection:
    """A connection, and the process that made it."""

    def __init__(self, path: Path) -> None:
        self.path, self.process = path, os.getpid()
        self.sqlite = sqlite3.connect(
            path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
        )

    def close(self) -> None:
        """In a forked child, the connection believes in file locks that it does not have.

        The last connection to close deletes the journal, which by now may be another process's. A
        read-only one cannot do that, so it is made the last.
        """
        if self.process == os.getpid():
            self.sqlite.close()
        else:
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as last,
                closing(self.sqlite),
            ):
                last.execute("PRAGMA schema_version")
        _open.discard(self)


_open: set[_Connection] = set()
_opening = RLock()


class SQLiteFile:
    """Whoever calls any method but `empty_journal` holds `lock`."""

    def __init__(self, path: str | os.PathLike[str], lock: RLock) -> None:
        self.path, self._lock = Path(os.path.realpath(Path(path).expanduser())), lock
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(
                f"A store needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a newer build of Python."
            )
        self._connection: _Connection | None = None
        self._release: Callable[[], object] = lambda: None
        self._closed = False
        self._fork_guard = forks.Guard(lock, self.disconnect)

    def _connected(self) -> sqlite3.Connection:
        connection = self._connection
        if connection and connection.process == os.getpid():
            return connection.sqlite
        if self._closed:
            raise StoreError(f"{self.path}: the tracker is closed. Make a new one.")
        self.disconnect()
        try:
            with _opening:
                # SQLite shares its idea of a file's locks among a process's connections, so all
                # that came through a fork made in C, which runs no hooks, must go first.
                for inherited in [each for each in _open if each.process != os.getpid()]:
                    inherited.close()
                if not self.path.exists():
                    self.path.touch(0o600)
                _open.add(connection := _Connection(self.path))
            self._release = weakref.finalize(self, connection.close)
            for setting in (
                "synchronous = NORMAL",
                "secure_delete = ON",
                "wal_autocheckpoint = 8000",
            ):
                connection.sqlite.execute(f"PRAGMA {setting}")
        except (OSError, ValueError, sqlite3.Error) as error:
            raise StoreError(f"{self.path}: cannot open the store: {error}.") from None
        self._connection = connection
        return connection.sqlite

    def disconnect(self) -> None:
        """Let go of the file until it is next needed."""
        self._connection = None
        self._release()

    def close(self) -> None:
        self._closed = True
        self.disconnect()

    def transact(self, writes: bool, work: Callable[[], Result]) -> Result:
        connection = self._connected()
        if connection.in_transaction:
            raise StoreError(f"{self.path}: the tracker was called in the middle of another call.")
        try:
            with connection:  # which ends the transaction in C, where no interrupt can come
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                return work()
        except sqlite3.Error as error:
            raise UnavailableError(f"{self.path}: {error}") from None

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._connected().execute(statement, values).fetchall()
        except (sqlite3.Error, UnicodeError, MemoryError) as error:
            raise UnavailableError(f"{self.path}: {error}") from None

    def value(self, statement: str, *values: Any) -> Any:
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def make_private(self) -> None:
        """Let only the owner read the file and its journals, as beliefs are about people."""
        for suffix in ("", "-wal", "-shm", "-journal"):
            path = self.path.with_name(self.path.name + suffix)
            try:
                if os.name == "posix" and (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                    path.chmod(mode & 0o700)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise StoreError(
                    f"{path} is open to other users, and cannot be made private: {error.strerror}. "
                    "Give the store a file that this user owns."
                ) from None

    def use_write_ahead_log(self) -> None:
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

    def empty_journal(self) -> bool:
        """Whether the journal could be emptied. While readers need it, writers are let by."""
        deadline = time.monotonic() + _READERS_PATIENCE
        while time.monotonic() < deadline:
            with self._lock:
                self._connected()
                try:
                    with closing(sqlite3.connect(self.path, timeout=_BRIEFLY)) as connection:
                        if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                            return True
                except (sqlite3.Error, UnicodeError) as error:
                    if "locked" not in str(error):
                        raise UnavailableError(f"{self.path}: {error}") from None
            time.sleep(4 * _BRIEFLY)
        return False
