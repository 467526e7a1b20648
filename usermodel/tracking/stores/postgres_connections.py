"""Connections to PostgreSQL, one for each thread at work, whose errors hold no password."""

import os
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from usermodel.errors import StoreError, UnavailableError
from usermodel.extras import need

if TYPE_CHECKING:
    import psycopg
else:
    psycopg = need("psycopg", "postgres")

_PATIENCE = 5.0  # seconds for which a database that has gone is waited for
_MOST_IDLE = 16
# Without these, a machine that vanishes would be waited for for hours.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "usermodel",
}
_SETTINGS = "SET lock_timeout = '30s'; SET default_transaction_isolation = 'read committed'"
_ENCODE = "Percent-encode any @, /, ?, # or % in its password, or give that in PGPASSWORD."


def _options(url: str) -> dict[str, Any]:
    """The URL's parts. libpq's errors quote what it cannot parse, so none is passed on."""
    address = re.sub(r"\?(\w+=[^&]*&?)*$", "", url.removeprefix("postgresql://"))
    login = address.rpartition("@")[0]
    with suppress(psycopg.Error, ValueError):
        options = psycopg.conninfo.conninfo_to_dict(url)
        if not re.search("[@/]", login) and re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
            return options
    raise StoreError(f"The store's URL is not valid. {_ENCODE}")


class Connections:
    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = _DEFAULTS | _options(url)
        host, database = (self._options.get(key, "") for key in ("host", "dbname"))
        port = f":{self._options['port']}" if "port" in self._options else ""
        self._name = f"postgresql://{host}{port}/{database}"
        secrets = [str(value) for key, value in self._options.items() if "password" in key]
        self._secrets = {form for each in secrets for form in (each, unquote(each)) if form}
        self._idle: list[psycopg.Cursor[Any]] = []
        self._process, self._closed, self._reached = os.getpid(), False, False

    def error(self, problem: object) -> UnavailableError:
        text = f"{self._name}: {' '.join(str(problem).split())}"
        for secret in self._secrets:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return UnavailableError(text)

    def take(self) -> "psycopg.Cursor[Any]":
        """The cursor of a connection that commits each statement, unless it is told to BEGIN."""
        if self._process != os.getpid():  # psycopg leaves a parent's connections open
            self._idle, self._process = [], os.getpid()
        try:
            return self._idle.pop()
        except IndexError:
            pass
        deadline = time.monotonic() + _PATIENCE * self._reached
        while not self._closed:
            try:
                connection = psycopg.connect(autocommit=True, **self._options)
                connection.execute(_SETTINGS)
                self._reached = True
                return connection.cursor(binary=True)
            except (psycopg.Error, UnicodeError) as error:
                problem = self.error(f"cannot open the store: {error}")
            if time.monotonic() >= deadline:
                raise problem
            time.sleep(0.1)
        raise self.error("the tracker is closed. Make a new one.")

    def give_back(self, cursor: "psycopg.Cursor[Any]") -> None:
        """Any transaction that is still open is undone."""
        connection, status = cursor.connection, psycopg.pq.TransactionStatus
        if connection.pgconn.transaction_status in (status.INTRANS, status.INERROR):
            with suppress(psycopg.Error):
                connection.rollback()
        is_sound = connection.pgconn.transaction_status == status.IDLE
        if is_sound and not self._closed and len(self._idle) < _MOST_IDLE:
            self._idle.append(cursor)
        else:
            connection.close()

    def drop_idle(self) -> None:
        """Once one connection is lost, the others probably are too."""
        idle, self._idle = self._idle, []
        with suppress(IndexError):
            while self._process == os.getpid():
                idle.pop().connection.close()

    def close(self) -> None:
        self._closed = True
        self.drop_idle()
