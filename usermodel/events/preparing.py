"""The columns that a log does not hold outright: nested fields, fallback ids and side tables."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.columns import as_text
from usermodel.events.log import Log, Table, reading_for
from usermodel.events.values import LogWarning
from usermodel.model.network import Network


def prepared(network: Network, source: Table | Log) -> Log:
    """The log with every column that the network's `log:` and `column:` keys can reach.

    The first of the user's columns takes over the ids of its fallbacks.
    """
    reading = reading_for(network)
    log = Log.of(source, reading).with_fields(reading.names)
    first, *fallbacks = network.log.users
    found = [column for name in network.log.users if (column := log.find(name))]
    if not fallbacks or not found:
        return log
    return log.with_columns(
        {log.find(first) or first: pc.coalesce(*(as_text(log.arrow(c)) for c in found))}
    )


class SideTable(NamedTuple):
    """Facts by user or by session. `keys` names the log's columns that pick a row."""

    keys: tuple[str, ...]
    ids: pa.Array
    facts: pa.Table

    @classmethod
    def of(cls, network: Network, source: Table, per: str) -> "SideTable":
        keys, reading = network.log, reading_for(network)
        table = Log.of(
            source, reading._replace(names=(*reading.names, "user", "session"))
        ).with_fields(reading.names)
        own = {"user": (*keys.users, "user"), "session": (keys.session, "session")}
        found = {
            key: next(filter(None, map(table.find, names)), None) for key, names in own.items()
        }
        if not found[per]:
            raise LogError(
                f"The table of {per}s has no column for the {per}. "
                f"{suggest(own[per][0], table.columns)}"
            )
        by = {
            own[key][0]: column for key, column in found.items() if column and key in ("user", per)
        }
        variables = reading._replace(names=[v.column or v.name for v in network.variables.values()])
        columns = list(filter(variables.wants, table.flat_columns()))
        if not columns:
            raise LogError(
                f"The table of {per}s has no column for any variable "
                f"({listing(network.variables)})."
            )
        ids = _joined([table.arrow(column) for column in by.values()])
        if ids.null_count:
            raise table.error(
                ids.is_null().to_numpy(zero_copy_only=False), f"the {per} is empty. Name it."
            )
        firsts = pc.index_in(ids, ids).fill_null(-1).to_numpy()
        if (repeated := (firsts != np.arange(len(ids))) & (firsts >= 0)).any():
            raise table.error(
                repeated, f"the {per} has an earlier row in the table of {per}s. Keep one."
            )
        return cls(tuple(by), ids, table.table(columns))

    def fill(self, log: Log) -> Log:
        """The log with these facts at each event that has no value of its own."""
        columns = [log.find(key) for key in self.keys]
        if None in columns:
            raise LogError(
                f"{log.name} has no column {quote(self.keys[columns.index(None)])} "
                "to match facts by."
            )
        rows = pc.index_in(_joined([log.arrow(str(c)) for c in columns]), self.ids, skip_nulls=True)
        if len(rows) and rows.null_count == len(rows):
            problem = f"No {listing(self.keys)} of these {len(rows):,} events is in the side table."
            warnings.warn(f"{log.name}: {problem}", LogWarning, stacklevel=2)
        added = {}
        for name in self.facts.column_names:
            facts, own = self.facts[name].combine_chunks().take(rows), log.find(name)
            added[own or name] = (
                pc.coalesce(as_text(log.arrow(own)), as_text(facts)) if own else facts
            )
        return log.with_columns(added)


def _joined(ids: Sequence[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*map(as_text, ids), pa.scalar("\0", pa.large_string()))


def side_tables(network: Network, users: Table | None, sessions: Table | None) -> list[SideTable]:
    """Sessions first, as their facts are the more particular."""
    given = (("session", sessions), ("user", users))
    return [SideTable.of(network, table, per) for per, table in given if table is not None]
