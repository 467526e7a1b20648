"""A variable with copies in the form that is drawn: a series over time for each copy."""

from typing import NamedTuple

import numpy as np

from usermodel.engine import CopyBeliefs, each_copy
from usermodel.events.columns.copies import read_key
from usermodel.model.state_order import state_ranks
from usermodel.offline.replay_job import Mode, Replayed


class Series(NamedTuple):
    """One user's copies, in the order in which they were first named, and their `total` number.

    Arrays are (copy, event). A probability is that of when the copy was last `named`, or NaN.
    """

    names: list[str]
    probabilities: np.ndarray
    named: np.ndarray
    total: int


class CopyTrace(NamedTuple):
    """The probability of one `state` of each copy that some users' events name, by rising row."""

    state: str
    names: list[str]
    beliefs: CopyBeliefs
    per_session: bool

    @classmethod
    def of(
        cls, replayed: Replayed, mode: Mode, name: str, rows: np.ndarray, state: int | None = None
    ) -> "CopyTrace":
        """`rows` are those of whole users. The state is by default the highest."""
        network, reader, variable = replayed.network, replayed.reader, replayed.network[name]
        state = int(state_ranks(variable).argmax()) if state is None else state
        key, rows = network[str(variable.per)], np.sort(rows[~replayed.skipped[rows]])
        names = read_key(key, reader, True).names if key.name in reader.hard else []
        found = each_copy(network, replayed.evidence[rows], mode, name, state)
        order = np.argsort(found.rows, kind="stable")
        found = CopyBeliefs(rows[found.rows[order]], *(each[order] for each in found[1:]))
        return cls(network.states(name)[state], names, found, variable.lasts == "session")

    def series(self, rows: np.ndarray, sessions: np.ndarray, most: int) -> Series:
        """The `most` often named copies at one user's rows, which are in order of time."""
        lows, highs = (np.searchsorted(self.beliefs.rows, rows, side) for side in ("left", "right"))
        events = np.repeat(np.arange(len(rows)), highs - lows)
        entries = np.arange(len(events)) + (highs - np.cumsum(highs - lows))[events]
        labels, firsts, copies, counts = np.unique(
            self.beliefs.labels[entries], return_index=True, return_inverse=True, return_counts=True
        )
        shown = np.lexsort((firsts, -counts))[:most]
        shown = shown[np.argsort(firsts[shown])]
        places = np.full(len(labels), len(shown))  # the others share a spare row
        places[shown] = np.arange(len(shown))
        found = np.full((len(shown) + 1, len(rows)), np.nan)
        found[places[copies], events] = self.beliefs.probabilities[entries]
        held = _held(found[:-1], sessions * self.per_session)
        names = [self.names[label] for label in labels[shown]]
        return Series(names, held, ~np.isnan(found[:-1]), len(labels))


def _held(values: np.ndarray, lives: np.ndarray) -> np.ndarray:
    """Values (copy, event), with each NaN filled from the event before it in the same life."""
    order, held = np.argsort(lives, kind="stable"), np.empty_like(values)
    values, first = values[:, order], np.diff(lives[order], prepend=-1) != 0
    latest = np.where(first | ~np.isnan(values), np.arange(len(order)), 0)
    held[:, order] = np.take_along_axis(values, np.maximum.accumulate(latest, axis=1), axis=1)
    return held
