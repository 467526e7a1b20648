"""Beliefs about a log in the form that timelines and reports draw."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from usermodel.engine import Marginal, Timeline, by_session, by_user
from usermodel.errors import LogError
from usermodel.events.columns.labels import as_text
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.model.network import Network
from usermodel.offline.evaluation.labels import Truth
from usermodel.offline.evaluation.time_split import EARLIEST_DATE as EARLIEST_DATE
from usermodel.offline.replay_job import Replayed

_MOST_LINES = 4


class Trace(NamedTuple):
    """Arrays by the log's row. `sessions` numbers each row's session; `actions` is -1 if unseen.

    Where a network models no action, an input with named states stands for it.
    """

    network: Network
    reader: Reader
    users: Timeline
    sessions: np.ndarray
    times: np.ndarray | None
    action: str | None
    actions: np.ndarray
    surprise: np.ndarray
    targets: dict[str, Marginal]

    @classmethod
    def of(cls, replayed: Replayed) -> "Trace":
        network, evidence = replayed.network, replayed.evidence
        users, sessions = by_user(evidence), np.empty(len(evidence), np.int64)
        runs = by_session(evidence, users, network.session_gap)
        sessions[runs.rows] = np.repeat(np.arange(len(runs.starts) - 1), np.diff(runs.starts))
        read = [network[name] for name in evidence.values if network[name].discrete]
        inputs = [v.name for v in read if v.is_input and v.bins is None and not v.derive]
        inputs = [name for name in inputs if name not in network.structure.copy_keys]
        action = next(iter([v.name for v in read if v.role == "action"] + inputs), None)
        actions = evidence.values[action] if action else np.full(len(evidence), -1)
        targets = {
            name: each for name, each in replayed.inferred.targets.items() if name in network
        }
        return cls(
            network,
            replayed.reader,
            users,
            sessions,
            evidence.times,
            action,
            actions,
            replayed.surprises(),
            targets,
        )

    @property
    def copied(self) -> list[str]:
        """The targets that have copies, so that their rows in `targets` are not one chain."""
        return [name for name in self.targets if self.network[name].per]

    @property
    def has_surprise(self) -> bool:
        """Whether surprise means anything: it is 0 throughout if the events show only inputs."""
        return bool((abs(self.surprise) > 1e-9).any())

    def labels(self, name: str) -> np.ndarray:
        """The state of a target that each row of the log gives, hidden or not, or -1."""
        variable, log = self.network[name], self.reader.log
        if not variable.derive and log.find(variable.column or name):
            with suppress(LogError):  # a hidden column has not been read, and may hold anything
                return Truth.of(self.network, log, name, np.inf).values
        return np.full(len(log), -1)

    def numbers(self) -> dict[str, np.ndarray]:
        """By the log's row, the values of each variable that is read as numbers."""
        read = (self.network[name] for name in self.reader.hard)
        return {
            variable.name: usable_numbers(variable, self.reader)
            for variable in sorted(read, key=lambda each: each.derive is not None)
            if variable.value_type.numeric and variable.derive != "time"
        }

    def ids(self, key: str, rows: np.ndarray) -> list[str]:
        """The users or sessions of these rows, as text."""
        column = self.reader.key_columns.get(key)
        return (
            as_text(self.reader.log.arrow(column).take(rows)).fill_null("").to_pylist()
            if column
            else [""] * len(rows)
        )

    def top(self, name: str, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The most probable states at these rows, and their probabilities; both (rank, row)."""
        states, probabilities = (each[:, rows] for each in self.targets[name])
        if not len(probabilities):  # on a path
            return states, np.ones(states.shape)
        ranked = np.argsort(-probabilities, axis=0, kind="stable")[:count]
        return ranked if len(states) == 1 else states[:count], np.take_along_axis(
            probabilities, ranked, 0
        )


def first_seen(numbers: dict[str, np.ndarray], rows: np.ndarray) -> list[str]:
    """The numbers to draw by default: the first few that these rows have."""
    return [name for name, each in numbers.items() if not np.isnan(each[rows]).all()][:_MOST_LINES]


def places(times: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each of one user's events starts and ends, in real time with long pauses cut short."""
    gaps = np.diff(times) if times is not None else np.ones(max(count - 1, 0))
    usual = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1.0
    longest = max(8, count / 40) * usual
    starts = np.append(0, np.cumsum(np.minimum(gaps, longest)))
    return starts, starts + np.append(np.where(gaps > longest, usual, gaps), usual)
