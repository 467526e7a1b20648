"""Who has used what, and in which contexts: the counts that ranking starts from."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from usermodel.recommend.attributes import Attribute, of_items
from usermodel.recommend.crosses import ranges
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER

_REPEATS = 0.8  # a pair's weights are summed, and divided by this power of their number


class Histories(NamedTuple):
    """Sparse rows of items. `situated` is the part of each weight that came in a like context."""

    starts: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    situated: np.ndarray

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts)), self.items

    def table(self, items: int) -> sparse.csr_array:
        """Of what was wanted."""
        parts = np.maximum(self.weights, 0), self.items, self.starts.astype(np.int32)
        return sparse.csr_array(parts, (len(self.starts) - 1, items))


def _strength(counts: sparse.csr_array) -> float:
    """The shape of a gamma prior on each cell's ratio to what independence expects, by moments."""
    rows, columns, cells = counts.sum(axis=1), counts.sum(axis=0), counts.tocoo()
    columns = columns / (columns.sum() or 1)
    squares, expected = (rows @ rows) * (columns @ columns), rows[cells.row] * columns[cells.col]
    excess = cells.data @ (cells.data - 2 * expected - 1) + squares
    return float(np.clip(squares / max(excess, 1e-9), 0.5, 1e3))


def _log_lifts(counts: np.ndarray, shares: np.ndarray, strength: float) -> np.ndarray:
    expected = counts.sum(axis=1, keepdims=True) * shares.astype(np.float32)
    return np.log((counts + strength) / (expected + strength), dtype=np.float32)


def _membership(attribute: Attribute, size: int) -> sparse.csr_array:
    """(item, value), with a last value for none."""
    values = attribute.values[:-1] % (size + 1)
    cells = np.ones(len(values)), values, np.arange(len(values) + 1)
    return sparse.csr_array(cells, (len(values), size + 1))


class Usage:
    """Rows are kept by user, and those that `adapt` added are apart, so that it sorts no others."""

    def __init__(
        self,
        codes: np.ndarray,
        weights: np.ndarray,
        sizes: Sequence[int],
        attributes: Sequence[Attribute],
    ) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._counts: np.ndarray = np.zeros(0)
        self._by_value: dict[int, sparse.csr_array] = {}
        self._strengths: dict[int, float] = {}
        self._add(codes, weights, sizes, attributes)
        table = self.everyone() if self._members else None
        for column, members in self._members.items():
            self._strengths[column] = _strength(table @ members)

    def with_rows(
        self,
        codes: np.ndarray,
        weights: np.ndarray,
        sizes: Sequence[int],
        attributes: Sequence[Attribute],
    ) -> "Usage":
        wider = copy(self)
        wider._by_value, wider._strengths = dict(self._by_value), dict(self._strengths)
        wider._add(codes, weights, sizes, attributes)
        return wider

    def _add(
        self,
        codes: np.ndarray,
        weights: np.ndarray,
        sizes: Sequence[int],
        attributes: Sequence[Attribute],
    ) -> None:
        self.sizes, items, wanted = sizes, sizes[ITEM], np.maximum(weights, 0)
        order = np.argsort(codes[:, USER].astype(np.int64) * items + codes[:, ITEM])
        self._parts = [*self._parts, (codes[order, USER], codes[order], weights[order])]
        counts = np.bincount(codes[:, ITEM], wanted, items)
        self._counts = counts + np.pad(self._counts, (0, items - len(self._counts)))
        self.shares = ((self._counts + 1) / (self._counts.sum() + items)).astype(np.float32)
        self._members = {a.column: _membership(a, sizes[a.column]) for a in of_items(attributes)}
        columns, owned = range(FIRST_CONTEXT, len(sizes)), {each.column for each in attributes}
        self.contexts = [column for column in columns if column not in owned and sizes[column]]
        for column in (column for column in columns if column not in self._members):
            known, shape = codes[:, column] >= 0, (sizes[column] + 1, items)
            cells = wanted[known].astype(float), (codes[known, column], codes[known, ITEM])
            table = sparse.csr_array(cells, shape)
            if column in self._by_value:
                (old := self._by_value[column].copy()).resize(shape)
                table = table + old
            self._by_value[column], self._strengths[column] = table, _strength(table)

    def without_context(self, users: np.ndarray) -> np.ndarray:
        """A situation for each of these users, in which nothing else is known."""
        situations = np.full((len(users), len(self.sizes)), -1, np.int32)
        situations[:, USER] = users
        return situations

    def everyone(self) -> sparse.csr_array:
        situations = self.without_context(np.arange(self.sizes[USER]))
        return self.histories(situations).table(self.sizes[ITEM])

    def histories(self, situations: np.ndarray) -> Histories:
        """What each situation's user has used or rated."""
        found, items = [], self.sizes[ITEM]
        for users, codes, weights in self._parts:
            numbers, rows = ranges(
                *(np.searchsorted(users, situations[:, USER], s) for s in ("left", "right"))
            )
            alike = np.zeros(len(rows), np.float32)
            for column in self.contexts:
                asked = situations[numbers, column]
                alike += (asked == codes[rows, column]) & (asked >= 0)
            alike *= weights[rows] / max(len(self.contexts), 1)
            found.append((numbers * items + codes[rows, ITEM], weights[rows], alike))
        keys, weights, alike = map(np.concatenate, zip(*found, strict=True))
        if len(found) > 1:
            order = np.argsort(keys, stable=True)
            keys, weights, alike = keys[order], weights[order], alike[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        if len(firsts) < len(keys):
            damping = np.diff(firsts, append=len(keys)).astype(np.float32) ** -_REPEATS
            weights, alike = (np.add.reduceat(each, firsts) * damping for each in (weights, alike))
            keys = keys[firsts]
        starts = np.searchsorted(keys, np.arange(len(situations) + 1) * items)
        return Histories(starts, (keys % items).astype(np.int32), weights, alike)

    def log_lifts(self, column: int, situations: np.ndarray, histories: Histories) -> np.ndarray:
        """(situation, item): how much more than usual an item goes with the column's value, or its
        own value with the user.
        """
        if column in self._members:
            members = self._members[column]
            counts = (histories.table(self.sizes[ITEM]) @ members).toarray()
            lifts = _log_lifts(counts, self.shares @ members, self._strengths[column])
            lifts[:, -1] = 0
            return lifts[:, members.indices]
        values, places = np.unique(situations[:, column], return_inverse=True)
        counts = self._by_value[column][values].toarray()
        return _log_lifts(counts, self.shares, self._strengths[column])[places]
