"""Right-censoring: the wait after a user's last event lasts at least until the log ends."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from usermodel import engine
from usermodel.engine import ABSENT, Evidence, ExpectedCounts, Impossible, by_user
from usermodel.errors import ImpossibleEventError, listing
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.values import LogWarning
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.model.waits import still_waiting


def end_of(reader: Reader) -> float:
    """The time of the latest row."""
    times = reader.skeleton.times
    return -np.inf if times is None else float(times.max(initial=-np.inf))


def end_of_dataset(dataset: Dataset, hidden: Collection[str]) -> float:
    """The time of the latest row of any group, even a held-out one; if any wait needs it."""
    network = dataset.network
    if not any(v.waits and v.name not in hidden for v in network.variables.values()):
        return -np.inf
    return max(dataset.map(partial(_end_of_part, network=network, hidden=hidden)))


def _end_of_part(part: Part, network: Network, hidden: Collection[str]) -> float:
    return end_of(Reader(network, part._replace(select=None).load(), hidden))


class Censor(NamedTuple):
    """Adds what is known of the open waits of a log that was kept until `end`."""

    end: float
    on_impossible: str
    threads: int | None = None

    def __call__(
        self, network: Network, reader: Reader, evidence: Evidence, rows: np.ndarray
    ) -> Evidence:
        """`evidence` has the events that count, which are these `rows` of the reader's log.

        Raises `Impossible` if one is so even before it is censored.
        """
        waits = [v for v in network.variables.values() if v.waits and v.name in evidence.values]
        if not (waits and len(evidence)):
            return evidence
        if not all(np.asarray(wait.table).all() for wait in waits):
            engine.filter(network, evidence, (), self.threads)  # blames the row that ends a wait
        users = by_user(evidence)
        last = users.rows[users.starts[1:] - 1]
        censored = self._censored(evidence, waits, last)
        # Any silence fits the last bin, so only a zero there can rule one out.
        bounded = [wait.name for wait in waits if not np.asarray(wait.table)[..., -1].all()]
        if not bounded:
            return censored
        try:
            ExpectedCounts(network, censored, self.threads).under(network, again=False)
        except Impossible as found:
            ruled_out = np.isin(evidence.users[last], evidence.users[found.rows])
            self._report(
                reader.log.place(rows[last[ruled_out].min()]), bounded, int(ruled_out.sum())
            )
            return self._censored(evidence, waits, last[~ruled_out])
        return censored

    def _censored(self, evidence: Evidence, waits: list[Variable], last: np.ndarray) -> Evidence:
        values, soft = dict(evidence.values), dict(evidence.soft)
        for wait in waits:
            name = wait.name
            rows = last[np.isnan(soft[name][last, 0])] if name in soft else last
            shares = still_waiting(wait, self.end - np.asarray(evidence.times)[rows])
            # A silence that reaches the last bin is a plain value, which EM counts much faster.
            certain = ~shares[:, :-1].any(axis=1)
            values[name] = values[name].copy()
            values[name][rows] = np.where(certain, wait.size - 1, ABSENT)
            if (telling := ~certain & (shares[:, 0] < 1)).any():
                blank = np.full((len(evidence), wait.size), np.nan)
                soft[name] = soft[name].copy() if name in soft else blank
                soft[name][rows[telling]] = shares[telling]
        return replace(evidence, values=values, soft=soft)

    def _report(self, place: str, names: list[str], count: int) -> None:
        problem = (
            f"{place}: the user is silent from this event to the end of the log, and "
            f"{listing(names)} gives so long a wait a probability of zero."
        )
        if self.on_impossible == "error":
            raise ImpossibleEventError(
                f'{problem} Give its last bin a share above zero, or use on_impossible="skip".'
            )
        number = f"{count:,} impossible silence{'s' * (count > 1)}"
        warnings.warn(f"Skipped {number}. The first: {problem}", LogWarning, stacklevel=2)
