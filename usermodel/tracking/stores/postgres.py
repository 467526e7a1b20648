"""A store of beliefs in PostgreSQL, which any number of processes on any machines may share."""

from collections.abc import Callable, Collection, Iterator
from time import monotonic
from typing import Any

from usermodel.errors import UnavailableError
from usermodel.tracking.stores.postgres_connections import Connections, psycopg
from usermodel.tracking.stores.postgres_transaction import Conflict, PostgresTransaction
from usermodel.tracking.stores.protocol import Result, Transaction

FORMAT = 2
_PATIENCE = 30.0  # seconds, over all the tries of one transaction
_PAGE = 1000  # users
_SET_UP = f"""
BEGIN;
SELECT pg_advisory_xact_lock({int.from_bytes(b"umdl")});
CREATE TABLE IF NOT EXISTS usermodel_users (
    key bytea PRIMARY KEY, name bytea NOT NULL, version bigint NOT NULL, state bytea
) WITH (fillfactor = 45);
CREATE TABLE IF NOT EXISTS usermodel_records (
    owner bytea, kind text, key bytea, name bytea NOT NULL, record bytea NOT NULL,
    PRIMARY KEY (owner, kind, key)
);
CREATE TABLE IF NOT EXISTS usermodel_format AS SELECT {FORMAT} AS format;
COMMIT
"""
_USERS = """
SELECT key, name FROM usermodel_users WHERE key > %b AND state IS NOT NULL ORDER BY key LIMIT %b
"""


class PostgresStore:
    """A `Store` that any thread may call at any time."""

    def __init__(self, url: str) -> None:
        self._connections = Connections(url)
        try:
            if (found := self._retrying(self._set_up)) > FORMAT:
                raise self._connections.error(
                    f"the store has format {found}, but this release reads up to format {FORMAT}. "
                    "Upgrade usermodel to open it."
                )
        except BaseException:
            self.close()
            raise

    @staticmethod
    def _set_up(cursor: Any) -> int:
        """Only the first use needs the right to create tables."""
        if not cursor.execute("SELECT to_regclass('usermodel_format')::text").fetchone()[0]:
            cursor.connection.execute(_SET_UP)
        return int(cursor.execute("SELECT max(format) FROM usermodel_format").fetchone()[0] or 0)

    def _retrying(self, attempt: Callable[[Any], Result]) -> Result:
        """`attempt(cursor)`, again after a conflict or a lost connection."""
        connections, deadline = self._connections, monotonic() + _PATIENCE
        while True:
            cursor = connections.take()
            try:
                return attempt(cursor)
            except (Conflict, psycopg.errors.DeadlockDetected):
                problem, again = "other processes keep changing these users.", True
            except psycopg.Error as error:
                # A detail may quote a row.
                problem, again = error.diag.message_primary or str(error), cursor.connection.broken
                if again:
                    connections.drop_idle()
            finally:
                connections.give_back(cursor)
            if not again or monotonic() > deadline:
                raise connections.error(problem)

    def transact(self, users: Collection[str], work: Callable[[Transaction], Result]) -> Result:
        tries: list[PostgresTransaction] = []

        def attempt(cursor: Any) -> Result:
            if tries and tries[-1].unconfirmed and self._landed(tries[-1], cursor):
                return tries[-1].result
            tries.append(PostgresTransaction(cursor, users, locks=bool(tries) or len(users) > 1))
            return tries[-1].run(work)

        try:
            return self._retrying(attempt)
        except UnavailableError as error:
            if tries and tries[-1].unconfirmed:
                error.args = (
                    f"{error} The change may or may not have been made. An event that has an id "
                    "can safely be sent again.",
                )
            raise

    def _landed(self, transaction: PostgresTransaction, cursor: Any) -> bool:
        if (landed := transaction.settle(cursor)) is None:
            raise self._connections.error("the connection was lost.")
        return landed

    def users(self) -> Iterator[str]:
        page: list[tuple[bytes, bytes]] = [(b"", b"")]

        def next_page(cursor: Any) -> list[tuple[bytes, bytes]]:
            return list(cursor.execute(_USERS, (page[-1][0], _PAGE)))

        while page := self._retrying(next_page):
            yield from (name.decode() for _, name in page)

    def close(self) -> None:
        self._connections.close()
