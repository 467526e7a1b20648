"""Events in time order for each user, with their sessions."""

from typing import NamedTuple

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.ordering import number_sessions, sort_by
from usermodel.errors import LogError
from usermodel.model.network import Network


class Timeline(NamedTuple):
    """Runs of events, one a user or one a session. A position is an index into `rows`."""

    rows: np.ndarray  # the log's rows, run after run
    starts: np.ndarray  # (run + 1,) positions

    def steps(self) -> np.ndarray:
        """How many events of its run come before each position."""
        return np.arange(len(self.rows)) - np.repeat(self.starts[:-1], np.diff(self.starts))

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """A value for each position, put in the order of the log's rows."""
        found = np.empty_like(values)
        found[self.rows] = values
        return found

    def before(self, among: np.ndarray | None = None) -> np.ndarray:
        """For each of the log's rows, the previous row of its run, or -1.

        `among` marks the rows that can be a previous one, if not all.
        """
        previous, steps = np.empty_like(self.rows), self.steps()
        if among is None:
            previous[self.rows] = np.where(steps > 0, np.roll(self.rows, 1), -1)
            return previous
        positions = np.arange(len(steps))
        latest = np.maximum.accumulate(np.where(among[self.rows], positions, -1))
        earlier = np.append(-1, latest)[:-1]
        previous[self.rows] = np.where(earlier >= positions - steps, self.rows[earlier], -1)
        return previous


def by_label(labels: np.ndarray, count: int) -> Timeline:
    """The rows of each label from 0 to below `count`, in their order. A run may be empty."""
    if len(labels) and not 0 <= labels.min() <= labels.max() < count:
        raise LogError("a user's or a session's number is out of range.")
    return Timeline(*sort_by(labels, count))


def _grouped(labels: np.ndarray) -> Timeline:
    rows, starts = by_label(labels, int(labels.max(initial=-1)) + 1)
    return Timeline(rows, starts[np.append(True, np.diff(starts) > 0)])


def by_user(evidence: Evidence) -> Timeline:
    """Each user's events in time order, with ties by their ranks or else in the log's order."""
    if evidence.tie_ranks is not None:
        ranked = np.argsort(evidence.tie_ranks, kind="stable")
        times = None if evidence.times is None else evidence.times[ranked]
        rows, starts = by_user(Evidence(evidence.users[ranked], None, times, {}, {}))
        return Timeline(ranked[rows], starts)
    users = _grouped(evidence.users)
    if evidence.times is None:
        return users
    times = evidence.times[users.rows]
    late = times[1:] < times[:-1]
    late[users.starts[1:-1] - 1] = False
    if not late.any():
        return users
    in_time = np.argsort(evidence.times, kind="stable")
    return Timeline(in_time[_grouped(evidence.users[in_time]).rows], users.starts)


def by_session(evidence: Evidence, users: Timeline, longest_gap: float) -> Timeline:
    """Each session's events. A session ends when it is idle for more than `longest_gap`."""
    timed = evidence.times is not None and longest_gap < np.inf
    if evidence.sessions is None and not timed:
        return users
    labels = np.zeros(len(evidence), np.int32) if evidence.sessions is None else evidence.sessions
    times = np.asarray(evidence.times)[users.rows] if timed else np.empty(0)
    last = np.full(labels.max(initial=0) + 1, -1)
    sessions = _grouped(number_sessions(users.starts, labels[users.rows], times, longest_gap, last))
    return Timeline(users.rows[sessions.rows], sessions.starts)


def linking_events(network: Network) -> list[str]:
    """The variables that last, or that depend on the user's other events."""
    return [
        name
        for name, each in network.variables.items()
        if each.lasting or each.past or each.calibrate or each.derive in ("gap", "wait")
    ]


def independent_runs(network: Network, evidence: Evidence) -> Timeline:
    """Each user's events; or each session's, if nothing in the network lasts a user."""
    users = by_user(evidence)
    if network.structure.sessions_apart:
        return by_session(evidence, users, network.session_gap)
    return users


def linked_runs(network: Network, evidence: Evidence) -> tuple[Timeline, np.ndarray]:
    """The runs of events that are independent of each other, and the distances within sessions."""
    runs = independent_runs(network, evidence)
    if not network.structure.layered:
        return runs, np.empty(0, np.int64)
    return runs, _session_distances(runs, by_session(evidence, runs, network.session_gap))


def _session_distances(users: Timeline, sessions: Timeline) -> np.ndarray:
    """For each position in `users`, how far back its session's previous event is; 0 if none."""
    position = np.empty_like(users.rows)
    position[users.rows] = np.arange(len(position))
    before = sessions.before()[users.rows]
    return np.where(before >= 0, np.arange(len(position)) - position[before], 0)


def median_gap(network: Network, evidence: Evidence, runs: Timeline | None = None) -> float | None:
    """The median of the times above 0 between the events of a run, or None if there are none.

    By default the runs are the independent ones.
    """
    if evidence.times is None:
        return None
    before = (runs or independent_runs(network, evidence)).before()
    gaps = (evidence.times - evidence.times[before])[before >= 0]
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else None
