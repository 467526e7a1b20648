"""One try at reading and writing some users in PostgreSQL.

Each user's row has a random version, which any write to their records replaces. A lone user is read
with no lock, and written only if the version still stands: two statements in all. A batch, or a try
after a conflict, locks its rows first, in the order of their keys.
"""

import os
from collections.abc import Callable, Collection, Iterable
from hashlib import blake2b
from typing import Any

from usermodel.tracking.stores.postgres_connections import psycopg
from usermodel.tracking.stores.protocol import SHARED, STATE, Result, Transaction, Write

_LONGEST_KEY = 256  # bytes; an index has no room for long names
_FEW = 64  # records of a kind, up to which a batch reads all of a user's at once
_MOST_AT_ONCE = 50_000  # users in one statement, whose size is limited

_READ_ONE = b"SELECT version, state FROM usermodel_users WHERE key = %b"
_LOCK = b"""
SELECT key, version, state FROM usermodel_users WHERE key = ANY(%b::bytea[]) ORDER BY key FOR UPDATE
"""
_RECORDS = b"""
SELECT u.version, r.name, r.record FROM usermodel_users u
LEFT JOIN usermodel_records r ON r.owner = u.key AND r.kind = %s {} WHERE u.key = %b
"""
_READ_KIND, _READ_RECORD = (_RECORDS.replace(b"{}", each) for each in (b"", b"AND r.key = %b"))
_READ_FEW = b"""
SELECT u.key, r.name, r.record FROM unnest(%b::bytea[]) u(key), LATERAL (
    SELECT name, record FROM usermodel_records WHERE owner = u.key AND kind = %s LIMIT %b
) r
"""
_WRITE_ONE = b"UPDATE usermodel_users SET version = %b, state = %b WHERE key = %b AND version = %b"
_ERASE = b"""
WITH gone AS (DELETE FROM usermodel_users WHERE key = ANY(%(keys)b::bytea[]))
DELETE FROM usermodel_records WHERE owner = ANY(%(keys)b::bytea[])
"""
# A user's records are written only if their row was. `known` is null unless rows are unlocked.
_WRITE = b"""
WITH changed AS (
    UPDATE usermodel_users u SET version = %(version)b, state = n.state
    FROM unnest(%(keys)b::bytea[], %(states)b::bytea[]) n(key, state)
    WHERE u.key = n.key AND u.version = coalesce(%(known)b::bigint, u.version) RETURNING u.key
), added AS (
    INSERT INTO usermodel_users SELECT key, name, %(version)b, state
    FROM unnest(%(new_keys)b::bytea[], %(new_names)b::bytea[], %(new_states)b::bytea[])
    n(key, name, state) ORDER BY key ON CONFLICT DO NOTHING RETURNING key
), won AS (
    SELECT key FROM changed UNION ALL SELECT key FROM added
), given AS (
    SELECT * FROM unnest(
        %(owners)b::bytea[], %(kinds)b::text[], %(record_keys)b::bytea[], %(names)b::bytea[],
        %(records)b::bytea[]
    ) g(owner, kind, key, name, record) WHERE (SELECT count(*) FROM won) = %(count)b
), deleted AS (
    DELETE FROM usermodel_records r USING given g
    WHERE g.record IS NULL AND (r.owner, r.kind, r.key) = (g.owner, g.kind, g.key)
), kept AS (
    INSERT INTO usermodel_records SELECT * FROM given WHERE record IS NOT NULL
    ON CONFLICT (owner, kind, key) DO UPDATE SET record = excluded.record
)
SELECT count(*) FROM won
"""
_COLUMNS = "keys states new_keys new_names new_states owners kinds record_keys names records"
_FENCE = b"""
INSERT INTO usermodel_users AS u VALUES (%b, %b, %b, NULL)
ON CONFLICT (key) DO UPDATE SET version = excluded.version WHERE u.version = %b
"""
_NO_ROW = None, None


class Conflict(Exception):
    """Another transaction has changed a user since this one read them."""


def _key(name: str) -> bytes:
    key = name.encode()
    return key if len(key) <= _LONGEST_KEY else b"\xff" + blake2b(key).digest()


def _new_version() -> int:
    return int.from_bytes(os.urandom(8)) >> 2 | 1 << 62


class PostgresTransaction:
    """While it is `unconfirmed`, its writes were sent to be committed, and no answer has come."""

    def __init__(self, cursor: Any, users: Collection[str], locks: bool) -> None:
        self._cursor, self._users, self._locks = cursor, users, locks
        self._rows: dict[str, tuple[int | None, bytes | None]] = {}  # version and state
        self._few: dict[str, dict[str, dict[str, bytes]]] = {}  # by kind, user and name
        self._erased: Collection[str] = ()
        self._states: dict[str, bytes | None] = {}
        self._records: list[Write] = []
        self._version = 0
        self.unconfirmed = False
        self.result: Any = None

    def run(self, work: Callable[[Transaction], Result]) -> Result:
        cursor, users = self._cursor, self._users
        if self._locks and users:
            cursor.execute(b"BEGIN")
            by_key = {_key(user): user for user in users}
            self._rows = dict.fromkeys(users, _NO_ROW)
            for key, version, state in cursor.execute(_LOCK, ([*by_key],)).fetchall():
                self._rows[by_key[key]] = version, state
        elif self._locks:
            cursor.execute(b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        elif users:
            self._row(*users)
        self.result = result = work(self)
        if self._states or self._erased:
            self._commit()
        return result

    def _row(self, user: str) -> tuple[int | None, bytes | None]:
        if user not in self._rows:
            self._rows[user] = self._cursor.execute(_READ_ONE, (_key(user),)).fetchone() or _NO_ROW
        return self._rows[user]

    def read(self, user: str, kind: str, name: str) -> bytes | None:
        if kind == STATE:
            return self._row(user)[1]
        return self._read(user, kind, _READ_RECORD, _key(name)).get(name)

    def read_all(self, user: str, kind: str) -> dict[str, bytes]:
        return dict(self._read(user, kind, _READ_KIND))

    def _read(self, user: str, kind: str, query: bytes, *key: bytes) -> dict[str, bytes]:
        """The records that the query asks for, and perhaps others of their kind."""
        if (version := self._row(user)[0]) is None:
            return {}
        if len(self._users) > 2 and user in (few := self._few_of(kind)):
            return few[user]
        rows = self._cursor.execute(query, (kind, *key, _key(user))).fetchall()
        if not rows or (rows[0][0] != version and (user != SHARED or user in self._users)):
            raise Conflict
        return {name.decode(): record for _, name, record in rows if record is not None}

    def _few_of(self, kind: str) -> dict[str, dict[str, bytes]]:
        """The records of all the batch's users who have few of this kind, in one round."""
        if kind not in self._few:
            by_key = {_key(user): user for user in self._users if self._rows[user][0]}
            found: dict[str, dict[str, bytes]] = {user: {} for user in by_key.values()}
            for key, name, record in self._cursor.execute(_READ_FEW, ([*by_key], kind, _FEW + 1)):
                found[by_key[key]][name.decode()] = record
            self._few[kind] = {user: each for user, each in found.items() if len(each) <= _FEW}
        return self._few[kind]

    def write(self, erased: Collection[str], records: Iterable[Write]) -> None:
        if erased and not self._locks:
            raise Conflict
        self._erased = [user for user in erased if self._rows[user][0]]
        for each in records:
            user, kind, _, record = each
            if kind == STATE:
                self._states[user] = record
            else:
                self._records.append(each)
                self._states.setdefault(user, None if user in erased else self._rows[user][1])

    def _commit(self) -> None:
        cursor, self._version = self._cursor, _new_version()
        if self._erased:
            cursor.execute(_ERASE, {"keys": list(map(_key, self._erased))})
        if self._locks:
            self._write_many()
        self.unconfirmed = bool(self._states)  # to erase again does no harm
        try:
            if self._locks:
                cursor.execute(b"COMMIT")
            else:
                self._write_one()
        except (Conflict, psycopg.Error):
            self.unconfirmed &= cursor.connection.broken
            raise
        self.unconfirmed = False

    def _write_one(self) -> None:
        ((user, state),) = self._states.items()
        known = self._rows[user][0]
        if self._records or not known:
            self._write([user], self._records, known)
        elif not self._cursor.execute(
            _WRITE_ONE, (self._version, state, _key(user), known)
        ).rowcount:
            raise Conflict

    def _write_many(self) -> None:
        users = list(self._states)
        for start in range(0, len(users), _MOST_AT_ONCE):
            some = dict.fromkeys(users[start : start + _MOST_AT_ONCE])
            self._write(some, [each for each in self._records if each[0] in some], None)

    def _write(self, users: Collection[str], records: list[Write], known: int | None) -> None:
        erased = set(self._erased)
        old = [user for user in users if self._rows[user][0] and user not in erased]
        new = [user for user in users if not self._rows[user][0] or user in erased]
        owners, kinds, names, contents = zip(*records, strict=True) if records else [()] * 4
        columns: tuple[Iterable[Any], ...] = (
            *(map(_key, old), map(self._states.get, old)),
            *(map(_key, new), map(str.encode, new), map(self._states.get, new)),
            *(map(_key, owners), kinds, map(_key, names), map(str.encode, names), contents),
        )
        given = dict(zip(_COLUMNS.split(), map(list, columns), strict=True))
        others = {"version": self._version, "known": known, "count": len(users)}
        if self._cursor.execute(_WRITE, given | others).fetchone()[0] != len(users):
            raise Conflict

    def settle(self, cursor: Any) -> bool | None:
        """Whether unconfirmed writes were committed; None if later ones have hidden that.

        If they were not, one user's version is changed, so that they never can be.
        """
        user = next(iter(self._states))
        fence = _key(user), user.encode(), _new_version(), self._rows[user][0] or 0
        if cursor.execute(_FENCE, fence).rowcount:
            self.unconfirmed = False
            return False
        row = cursor.execute(_READ_ONE, (_key(user),)).fetchone()
        return bool(row and row[0] == self._version) or None
