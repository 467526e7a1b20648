"""Giving a visitor's rows to the account that an `identify` or an `alias` joins them to."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError
from usermodel.events.columns.labels import as_text
from usermodel.events.columns.times import read_times
from usermodel.events.log import Log
from usermodel.events.messages import TYPE, joining_columns
from usermodel.model.schema import LogKeys

OWN_ID = ":own id"  # a column of the ids that rows came under; no variable can have this name


class Join(NamedTuple):
    row: int
    old: str
    new: str


def of_type(log: Log, *types: str) -> np.ndarray:
    if (column := log.find(TYPE)) is None:
        return np.zeros(len(log), bool)
    found = pc.is_in(as_text(log.lists_as_text(column)), pa.array(types, pa.large_string()))
    return found.to_numpy(zero_copy_only=False)


def _own_ids(log: Log, keys: LogKeys) -> pa.Array:
    return as_text(log.arrow(OWN_ID if OWN_ID in log.columns else str(log.find(keys.users[0]))))


def _places(log: Log, keys: LogKeys) -> np.ndarray:
    """Each row's place in order of time."""
    if column := log.find(keys.time):
        with suppress(LogError):  # the reader reports it
            return np.argsort(np.argsort(read_times(log, column, keys), kind="stable"))
    return np.arange(len(log))[:: -1 if keys.order == "newest-first" else 1]


def joins_in(log: Log, keys: LogKeys, in_order: bool = True) -> list[Join]:
    """The joins of a log whose user has been filled from its fallbacks."""
    found: list[Join] = []
    for kind, name in joining_columns(keys).items() if log.find(keys.users[0]) else ():
        if (column := log.find(name)) and len(rows := np.flatnonzero(of_type(log, kind))):
            ids = as_text(log.arrow(column)), _own_ids(log, keys)
            pairs = map(Join, rows.tolist(), *(each.take(rows).to_pylist() for each in ids))
            found += [each for each in pairs if each.old and each.new and each.old != each.new]
    if found and in_order:
        places = _places(log, keys)
        found.sort(key=lambda each: places[each.row])
    return found


class _Person:
    """An account, and the stretches of ids' rows that are theirs."""

    def __init__(self, name: str, stretch: int) -> None:
        self.name, self.stretches = name, [stretch]


class _People:
    """The people of a log, as its joins are taken in order. These are the tracker's rules.

    A stretch is the rows of one id from some place on, until the id joins another account.
    """

    def __init__(self, log: Log, keys: LogKeys, joins: list[Join]) -> None:
        self.places, self.ids = _places(log, keys), _own_ids(log, keys)
        self.starts: list[tuple[str, int]] = []  # of each stretch
        self.owners: list[_Person] = []
        self.merges: list[
            tuple[int, list[int], list[int]]
        ] = []  # a place, and two sides' stretches
        self._latest: dict[str, int] = {}
        for row, old, new in joins:
            visitor, account, place = self._of(old), self._of(new), int(self.places[row])
            if visitor is account:
                account.name = new if account.name == old else account.name
            elif visitor.name != old:  # a shared device
                account.stretches.append(self._begin(old, place))
                self.owners.append(account)
            else:
                self.merges.append((place, visitor.stretches, account.stretches[:]))
                account.stretches += visitor.stretches
                for stretch in visitor.stretches:
                    self.owners[stretch] = account

    def _begin(self, name: str, place: int) -> int:
        self._latest[name] = len(self.starts)
        self.starts.append((name, place))
        return self._latest[name]

    def _of(self, name: str) -> _Person:
        if name not in self._latest:
            self.owners.append(_Person(name, self._begin(name, 0)))
        return self.owners[self._latest[name]]

    def stretches(self) -> np.ndarray:
        """Each row's stretch, or -1 if its id is in no join."""
        names, count = pa.array(list(self._latest), self.ids.type), len(self.places)
        of_rows = pc.index_in(self.ids, names).fill_null(-1).to_numpy().astype(np.int64)
        numbers = {name: number for number, name in enumerate(self._latest)}
        firsts = np.array([numbers[name] * count + place for name, place in self.starts])
        order = np.argsort(firsts, kind="stable")
        found = order[np.searchsorted(firsts[order], of_rows * count + self.places, "right") - 1]
        return np.where(of_rows < 0, -1, found)


def joined(log: Log, keys: LogKeys) -> Log:
    """The log with each row's account as its user. It must hold all the rows of its people."""
    if OWN_ID in log.columns or not (joins := joins_in(log, keys)):
        return log
    people = _People(log, keys, joins)
    stretches = people.stretches()
    names = pa.array([each.name for each in people.owners], people.ids.type)
    accounts = pc.coalesce(names.take(pa.array(stretches, mask=stretches < 0)), people.ids)
    return log.with_columns({str(log.find(keys.users[0])): accounts, OWN_ID: people.ids})


def before_joins(log: Log, keys: LogKeys) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """What was one person as far as a live host knew, where the joined log would tell more.

    Each item is such a person's rows, and which of them come after a row of someone who joins them
    later. No row is marked twice.
    """
    if OWN_ID not in log.columns or not (joins := joins_in(log, keys)):
        return
    people = _People(log, keys, joins)
    places, stretches, marked = people.places, people.stretches(), np.zeros(len(log), bool)
    order = np.argsort(stretches, kind="stable")
    edges = np.searchsorted(stretches[order], np.arange(len(people.starts) + 1))

    def rows_of(side: list[int], until: int) -> np.ndarray:
        rows = np.concatenate([order[edges[each] : edges[each + 1]] for each in side])
        return np.sort(rows[places[rows] < until])

    for place, *sides in people.merges:
        one, other = (rows_of(side, place) for side in sides)
        for own, theirs in ((one, other), (other, one)) if len(one) and len(other) else ():
            early = (places[own] > places[theirs].min()) & ~marked[own]
            if early.any():
                marked[own[early]] = True
                yield own, early


class Homes(NamedTuple):
    """A label for each id that is in a join, which it shares with all the ids that it leads to."""

    ids: pa.Array
    labels: np.ndarray

    @classmethod
    def of(cls, pairs: list[tuple[str, str]]) -> "Homes":
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        coded = pa.array([name for pair in pairs for name in pair], pa.large_string())
        coded = coded.dictionary_encode()
        ends, count = coded.indices.to_numpy().reshape(-1, 2).T, len(coded.dictionary)
        graph = coo_array((np.ones(len(pairs)), tuple(ends)), shape=(count, count))
        return cls(coded.dictionary, connected_components(graph, directed=False)[1])

    def relabelled(self, users: pa.Array, labels: np.ndarray) -> np.ndarray:
        places = pc.index_in(as_text(users), self.ids).fill_null(-1).to_numpy()
        return np.where(places < 0, labels, self.labels[places].astype(labels.dtype))
