"""The columns that a log does not hold outright: nested fields, fallback ids and side tables."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.columns.identity import joined
from usermodel.events.columns.labels import as_text, is_text, undictionaried
from usermodel.events.export_layouts import FINER_IDS, FinerId
from usermodel.events.log import Log, Table, reading_for
from usermodel.events.usual_names import KEYS, lookalike_problem, lookalikes, usual
from usermodel.events.values import LogWarning
from usermodel.model.network import Network
from usermodel.model.schema import NO_COLUMN

_HOLDERS = ("properties", "context", "data", "payload")  # objects that exports keep the user in


def prepared(network: Network, source: Table | Log) -> Log:
    """The log with every column that the network's `log:` and `column:` keys can reach.

    The first of the user's columns takes over the ids of its fallbacks.
    """
    reading = reading_for(network)
    log = Log.of(source, reading).with_fields(reading.names)
    log = log.with_columns(_filled_columns(network, log))
    first, *fallbacks = network.log.users
    for finer in filter(None, map(FINER_IDS.get, network.log.users)):
        log = with_finer_id(log, finer)
    found = [column for name in network.log.users if (column := log.find(name))]
    if not found and first != NO_COLUMN:  # so that `unread_keys` sees a nested user
        holders = [*usual("user", log.columns), *filter(None, map(log.find, _HOLDERS))]
        log = log.with_fields(f"{column}.id" for column in holders)
    if not fallbacks or not found:
        return log
    return log.with_columns(
        {log.find(first) or first: pc.coalesce(*(as_text(log.arrow(c)) for c in found))}
    )


def _filled_columns(network: Network, log: Log) -> dict[str, pa.Array]:
    """Each column that has fallbacks, with their values where it is empty."""
    filled = {}
    for variable in (each for each in network.variables.values() if each.fallbacks):
        first = str(variable.column)
        if found := list(filter(None, map(log.find, (first, *variable.fallbacks)))):
            arrays = [undictionaried(log.with_lists(column)) for column in found]
            if len({each.type for each in arrays}) > 1 or is_text(arrays[0]):
                arrays = [as_text(log.lists_as_text(column)) for column in found]
            elif pa.types.is_floating(arrays[0].type):
                arrays = [pc.if_else(pc.is_nan(each), None, each) for each in arrays]
            filled[log.find(first) or first] = pc.coalesce(*arrays)
    return filled


def with_accounts(network: Network, source: Table | Log) -> Log:
    """A prepared log of whole people, in which visitors have joined their accounts."""
    return joined(prepared(network, source), network.log)


def unread_keys(network: Network, log: Log) -> dict[str, list[str]]:
    """For each of user, session and time that the log lacks, the columns that look like it."""
    given = [v for v in network.variables.values() if not v.derive]
    read = [column for v in given for column in (v.column or v.name, *v.fallbacks)]
    found = lookalikes(log.columns, network.log, read)
    plain = {key: [c for c in each if is_plain(log, c)] for key, each in found.items()}
    return {key: columns for key, columns in plain.items() if columns}


def is_plain(log: Log, column: str) -> bool:
    """Whether the column has one value a row, and not lists or mappings."""
    try:
        log.arrow(column)
    except LogError:
        return False
    return True


def with_finer_id(log: Log, finer: FinerId) -> Log:
    """The log with this id as a column, if it has what the id is made from."""
    sources = [as_text(log.arrow(c)) for c in map(log.find, finer.sources) if c]
    if len(sources) < len(finer.sources) or log.find(finer.name):
        return log
    joined = pc.binary_join_element_wise(*sources, pa.scalar(" ", pa.large_string()))
    ids = pc.struct_field(pc.extract_regex(joined, finer.pattern), "id")
    return log.with_columns({finer.name: ids})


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
        unread = unread_keys(network, table)
        for key in ("user", per):  # without its user, a session's facts would go to namesakes
            if not found[key] and key in unread and own[key][0] != NO_COLUMN:
                raise LogError(
                    f"In the table of {per}s, {quote(unread[key][0])} looks like the {key}, but is "
                    f"not read. Name it {quote(own[key][0])}, set `{key}` to it, or drop it."
                )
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
            lacking = self.keys[columns.index(None)]
            problem = f"{log.name} has no column {quote(lacking)} to match facts by."
            if lacking in KEYS and (alike := usual(lacking, log.columns)):
                problem += f" {lookalike_problem(lacking, alike[0])}"
            raise LogError(problem)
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
