"""Rows that share an event id: retries of one event, or else proof that the id is not unique."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import Evidence, by_user
from usermodel.events.columns.labels import read_ids
from usermodel.events.log import Log


class Repeats(NamedTuple):
    """The `rows` whose id an earlier event of the same user had, and those `originals`."""

    rows: np.ndarray
    originals: np.ndarray

    @classmethod
    def of(cls, log: Log, column: str, skeleton: Evidence, refused: Any = ()) -> "Repeats":
        """The id of a `refused` row is not used up."""
        ids, empty = read_ids(log, column)
        empty = empty | np.isin(np.arange(len(log)), refused)
        order = by_user(skeleton).rows
        order = order[~empty[order]]
        pairs = skeleton.users[order].astype(np.int64) << 32 | ids[order]
        _, firsts, numbers = np.unique(pairs, return_index=True, return_inverse=True)
        originals = np.arange(len(log))
        originals[order] = order[firsts[numbers]]
        rows = np.flatnonzero(originals != np.arange(len(log)))
        return cls(rows, originals[rows])

    def at_other_times(self, skeleton: Evidence) -> np.ndarray:
        """Which repeats are not known to have their original's time."""
        if skeleton.times is None:
            return np.ones(len(self.rows), bool)
        return skeleton.times[self.rows] != skeleton.times[self.originals]

    def clashes(
        self, log: Log, skeleton: Evidence, actions: Iterable[str], details: Iterable[str]
    ) -> dict[str, np.ndarray]:
        """By column, the repeats that it shows to be other events than their originals.

        A retry has the same `actions`. It may have a later time or other `details`, but not both.
        """
        if not len(self.rows):
            return {}
        moved = self.at_other_times(skeleton)
        found = {column: self._differ(log, column) for column in actions}
        found |= {c: self._differ(log, c) & moved for c in details if c not in found}
        return {column: self.rows[differ] for column, differ in found.items() if differ.any()}

    def _differ(self, log: Log, column: str) -> np.ndarray:
        values, empty = read_ids(log, column)
        both = ~empty[self.rows] & ~empty[self.originals]
        return both & (values[self.rows] != values[self.originals])
