"""What a report shows of one group of users. Digests of groups add up."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from usermodel.jit import kernel
from usermodel.offline.replay_job import Mode, Replayed
from usermodel.views.copies import CopyTrace
from usermodel.views.listing import listed_columns, values_at
from usermodel.views.style import edge_labels
from usermodel.views.trace import Trace, first_seen, places

_SURPRISING = 20  # sessions
_BUCKETS = 120  # of time, at most
_RANKS = 3
_COPIES = 12  # of a variable, in one timeline
MOST_CELLS = 600_000  # events times targets, over all timelines
_MOST_EVENTS = 20_000  # in one timeline
_MOST_USERS = 2000
_LISTED = 200  # events of a surprising session, around its most surprising one
MOST_LETTERS = 2_000_000  # in the values that are listed of other sessions
_WILDEST = 1e9  # nats


@dataclass(frozen=True)
class Digest:
    """`over_time` counts events by (bucket of `step` seconds or events, first target's state).

    `labelled` counts each hidden target's labels, and `matched` those that are its likeliest state.
    """

    counts: Counter[str]
    log_likelihood: float
    likeliest: dict[str, Counter[int]]
    step: int
    over_time: Counter[tuple[int, int]]
    surprising: list[dict[str, Any]]
    timelines: list[dict[str, Any]]
    action: str | None
    timed: bool
    columns: list[dict[str, Any]]
    has_surprise: bool
    labelled: Counter[str]
    matched: Counter[str]

    def __add__(self, other: "Digest") -> "Digest":
        step, over_time = _coarsened([each for each in (self, other) if each.over_time] or [self])
        surprising = sorted(self.surprising + other.surprising, key=lambda each: -each["rank"])[
            :_SURPRISING
        ]
        return Digest(
            self.counts + other.counts,
            self.log_likelihood + other.log_likelihood,
            {name: each + other.likeliest[name] for name, each in self.likeliest.items()},
            step,
            over_time,
            surprising,
            _within_letters(_within_budget(self.timelines + other.timelines, surprising)),
            self.action,
            self.timed,
            self.columns or other.columns,
            self.has_surprise or other.has_surprise,
            self.labelled + other.labelled,
            self.matched + other.matched,
        )

    @classmethod
    def of(cls, replayed: Replayed, mode: Mode) -> "Digest":
        trace = Trace.of(replayed)
        rows, starts = trace.users
        main = min(trace.targets, key=lambda name: trace.network[name].role != "goal", default=None)
        trace = trace._replace(
            targets=dict(sorted(trace.targets.items(), key=lambda item: item[0] != main))
        )
        clock = (
            np.floor(trace.times[rows]).astype(np.int64)
            if trace.times is not None
            else trace.users.steps()
        )
        step = 1 << int(
            np.ceil(np.log2(max(np.ptp(clock) if len(rows) else 0, _BUCKETS) / _BUCKETS))
        )
        states = trace.targets[main].states[0, rows] if main else np.zeros(len(rows), np.int64)
        size = trace.network[main].size if main else 1
        buckets, events = np.unique(clock // step * size + states, return_counts=True)
        sessions = int(trace.sessions.max(initial=-1)) + 1
        columns = listed_columns(trace.network, trace.reader)
        surprising = _surprising(trace, sessions, columns)
        labels = {name: trace.labels(name) for name in trace.targets}
        labels = {name: each for name, each in labels.items() if (each >= 0).any()}
        hidden = {name: each for name, each in labels.items() if name not in trace.reader.hard}
        counts = {
            "events": len(rows),
            "users": len(starts) - 1,
            "sessions": sessions,
            "skipped": int(replayed.skipped.sum()),
        }
        return cls(
            Counter(counts),
            float(replayed.inferred.log_likelihood.sum()),
            {
                name: Counter(dict(enumerate(np.bincount(each.states[0]).tolist())))
                for name, each in trace.targets.items()
            },
            step,
            Counter(
                {divmod(c, size): n for c, n in zip(buckets.tolist(), events.tolist(), strict=True)}
            ),
            surprising,
            _timelines(trace, surprising, columns, labels, partial(CopyTrace.of, replayed, mode)),
            trace.action,
            trace.times is not None,
            [{"name": each["name"], "label": each["label"]} for each in columns],
            trace.has_surprise,
            Counter({name: int((each >= 0).sum()) for name, each in hidden.items()}),
            Counter({n: int((e == trace.targets[n].states[0]).sum()) for n, e in hidden.items()}),
        )


def _coarsened(digests: list[Digest]) -> tuple[int, Counter[tuple[int, int]]]:
    seconds = [bucket * each.step for each in digests for bucket, _ in each.over_time] or [0]
    step, joined = max(each.step for each in digests), Counter[tuple[int, int]]()
    while max(seconds) - min(seconds) > step * _BUCKETS:
        step *= 2
    for each in digests:
        for (bucket, state), events in each.over_time.items():
            joined[bucket * each.step // step, state] += events
    return step, joined


@kernel
def worst_stretches(sessions: np.ndarray, surprises: np.ndarray, count: int) -> np.ndarray:
    """Each session's surprise: the greatest sum over consecutive events, which come in order.

    A mean would let the events that fit hide the few that do not, and the more so the wordier.
    """
    running, worst = np.zeros(count), np.full(count, -np.inf)
    for event in range(len(sessions)):
        session = sessions[event]
        running[session] = max(running[session], 0.0) + surprises[event]
        worst[session] = max(worst[session], running[session])
    return worst


def _surprising(trace: Trace, count: int, columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    order = trace.users.rows
    events, sessions = np.bincount(trace.sessions), trace.sessions[order]
    ranks = worst_stretches(sessions, np.clip(trace.surprise[order], -_WILDEST, _WILDEST), count)
    chosen = np.argsort(-ranks, kind="stable")[:_SURPRISING]
    firsts = order[np.unique(sessions, return_index=True)[1][chosen]]
    keys = zip(
        chosen.tolist(),
        firsts,
        trace.ids("user", firsts),
        trace.ids("session", firsts),
        strict=True,
    )
    return [
        {"user": user, "session": session, "number": number, "events": int(events[number])}
        | {"surprise": round(float(ranks[number]), 2), "rank": float(ranks[number])}
        | {"time": None if trace.times is None else float(trace.times[first])}
        | {"listed": _listed(trace, order[sessions == number], columns)}
        for number, first, user, session in keys
    ]


def _listed(trace: Trace, rows: np.ndarray, columns: list[dict[str, Any]]) -> dict[str, Any]:
    """A surprising session's own list of events, since its user's timeline may not reach it."""
    start = int(
        np.clip(trace.surprise[rows].argmax() - _LISTED // 2, 0, max(len(rows) - _LISTED, 0))
    )
    rows = rows[start : start + _LISTED]
    return {
        "start": start,
        "times": None if trace.times is None else trace.times[rows].round().tolist(),
        "values": values_at(trace.reader, columns, rows),
        "beliefs": _beliefs(trace, rows, 1),
        "surprise": _rounded(trace.surprise[rows]),
    }


def _beliefs(trace: Trace, rows: np.ndarray, ranks: int) -> dict[str, list[Any]]:
    """Each target's likeliest states and their percents, both by (rank, row)."""
    found = {}
    for name in trace.targets:
        states, probabilities = trace.top(name, rows, ranks)
        percents = (100 * probabilities).round().astype(int)
        shown = (percents > 0) | (np.arange(len(percents)) == 0)[:, None]
        found[name] = [np.where(shown, states, 0).tolist(), percents.tolist()]
    return found


def _rounded(surprises: np.ndarray) -> list[float]:
    return list((np.clip(surprises, -_WILDEST, _WILDEST).round(1) + 0.0).tolist())


def _letters(values: list[list[str]]) -> int:
    return sum(sum(map(len, column)) + 3 * len(column) for column in values)


def _within_letters(timelines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The timelines, of which only the first keep their events' values."""
    letters = np.cumsum([each["letters"] for each in timelines])
    return [
        each if total <= MOST_LETTERS else each | {"values": None, "letters": 0}
        for each, total in zip(timelines, letters, strict=True)
    ]


def _within_budget(
    timelines: list[dict[str, Any]], surprising: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The timelines that fit, those of the most surprising sessions first."""
    wanted = {each["user"] for each in surprising}
    ranked = sorted(timelines, key=lambda each: each["user"] not in wanted)[:_MOST_USERS]
    sizes = np.cumsum([each["cells"] for each in ranked])
    return ranked[: max(1, int(np.searchsorted(sizes, MOST_CELLS, side="right")))]


def _timelines(
    trace: Trace,
    surprising: list[dict[str, Any]],
    columns: list[dict[str, Any]],
    labels: dict[str, np.ndarray],
    copies_of: Callable[[str, np.ndarray], CopyTrace],
) -> list[dict[str, Any]]:
    order, starts = trace.users
    sizes = np.minimum(np.diff(starts), _MOST_EVENTS) * (
        len(trace.targets) + 2 * len(trace.copied) + 1
    )
    wanted = np.isin(trace.sessions[order], [each["number"] for each in surprising])
    runs = np.argsort(~np.logical_or.reduceat(wanted, starts[:-1]), kind="stable")[:_MOST_USERS]
    outlines = [
        {"user": user, "run": run, "cells": int(sizes[run])}
        for run, user in zip(runs.tolist(), trace.ids("user", order[starts[runs]]), strict=True)
    ]
    outlines, found, room = _within_budget(outlines, surprising), [], MOST_LETTERS
    users = [order[starts[each["run"]] : starts[each["run"] + 1]] for each in outlines]
    copies = {name: copies_of(name, np.concatenate(users)) for name in trace.copied if users}
    numeric = trace.numbers()
    for outline, everything in zip(outlines, users, strict=True):
        rows = everything[-_MOST_EVENTS:]
        times = None if trace.times is None else trace.times[rows]
        lefts, rights = places(times, len(rows))
        values = values_at(trace.reader, columns, rows) if room > 0 else None
        letters = _letters(values or [])
        if letters > MOST_LETTERS:  # which would leave no room for anyone else
            values, letters = None, 0
        room -= letters
        unit = float(np.median(rights - lefts)) / 8 or float(rights[-1] - lefts[-1]) / 8
        numbers, firsts = np.unique(trace.sessions[rows], return_index=True)
        found.append(
            outline
            | {
                "events": len(everything),
                "beliefs": _beliefs(trace, rows, _RANKS),
                "values": values,
                "letters": letters,
                "copies": {name: _bands(each, trace, rows) for name, each in copies.items()},
                "truth": {name: each[rows].tolist() for name, each in labels.items()},
                "numbers": [_scaled(n, numeric[n][rows]) for n in first_seen(numeric, rows)],
                "actions": trace.actions[rows].tolist(),
            }
            | {"steps": np.diff((lefts / unit).round(), prepend=0).astype(int).tolist()}
            | {"pauses": np.flatnonzero(lefts[1:] - rights[:-1] > 1e-6 * unit).tolist()}
            | {
                "times": None
                if times is None
                else np.diff(times.round(), prepend=0).astype(int).tolist()
            }
            | {
                "sessions": trace.sessions[rows].tolist(),
                "surprise": _rounded(trace.surprise[rows]),
            }
            | {
                "labels": dict(
                    zip(numbers.tolist(), trace.ids("session", rows[firsts]), strict=True)
                )
            }
        )
    return _within_letters(found)


def _scaled(name: str, values: np.ndarray) -> tuple[str, list[int]]:
    """A label with the values' range, and their heights in percent, of which 0 is no value."""
    low, high = np.nanmin(values), np.nanmax(values)
    percents = np.nan_to_num(8 + 92 * (values - low) / (high - low or 1)).round().astype(int)
    return f"{name}, {' to '.join(edge_labels(sorted({low, high})))}", percents.tolist()


def _bands(copies: CopyTrace, trace: Trace, rows: np.ndarray) -> dict[str, Any]:
    """Each copy's name and its percents at these rows, which are -1 until it is named."""
    series = copies.series(rows, trace.sessions[rows], _COPIES)
    percents = np.nan_to_num(100 * series.probabilities, nan=-1).round().astype(int).tolist()
    bands = list(zip(series.names, percents, strict=True))
    return {"state": copies.state, "total": series.total, "bands": bands}
