"""What a report shows of one group of users. Digests of groups add up."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from usermodel.offline.replay_job import Mode, Replayed
from usermodel.views.copies import CopyTrace
from usermodel.views.trace import Trace, places

_SURPRISING = 20  # sessions
_LEAST_EVENTS = 3  # for a session's mean surprise to say much
_BUCKETS = 120  # of time, at most
_RANKS = 3
_COPIES = 12  # of a variable, in one timeline
MOST_CELLS = 600_000  # events times targets, over all timelines
_MOST_EVENTS = 20_000  # in one timeline
_MOST_USERS = 2000


@dataclass(frozen=True)
class Digest:
    """`over_time` counts events by (bucket of `step` seconds or events, first target's state)."""

    counts: Counter[str]
    log_likelihood: float
    likeliest: dict[str, Counter[int]]
    step: int
    over_time: Counter[tuple[int, int]]
    surprising: list[dict[str, Any]]
    timelines: list[dict[str, Any]]
    action: str | None
    timed: bool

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
            _within_budget(self.timelines + other.timelines, surprising),
            self.action,
            self.timed,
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
        cells, events = np.unique(clock // step * size + states, return_counts=True)
        surprising, sessions = _surprising(trace), int(trace.sessions.max(initial=-1)) + 1
        counts = {
            "events": len(rows),
            "users": len(starts) - 1,
            "sessions": sessions,
            "skipped": int(replayed.skipped.sum()),
        }
        return cls(
            Counter(counts),
            float(-trace.surprise.sum()),
            {
                name: Counter(dict(enumerate(np.bincount(each.states[0]).tolist())))
                for name, each in trace.targets.items()
            },
            step,
            Counter(
                {divmod(c, size): n for c, n in zip(cells.tolist(), events.tolist(), strict=True)}
            ),
            surprising,
            _timelines(trace, surprising, partial(CopyTrace.of, replayed, mode)),
            trace.action,
            trace.times is not None,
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


def _surprising(trace: Trace) -> list[dict[str, Any]]:
    order = trace.users.rows
    events = np.bincount(trace.sessions)
    means = np.bincount(trace.sessions, trace.surprise) / np.maximum(events, 1)
    ranks = np.where(events >= _LEAST_EVENTS, np.minimum(means, 1e300), -1e300)
    chosen = np.argsort(-ranks, kind="stable")[:_SURPRISING]
    firsts = order[np.unique(trace.sessions[order], return_index=True)[1][chosen]]
    keys = zip(
        chosen.tolist(),
        firsts,
        trace.ids("user", firsts),
        trace.ids("session", firsts),
        strict=True,
    )
    return [
        {"user": user, "session": session, "number": number, "events": int(events[number])}
        | {"surprise": round(float(means[number]), 2), "rank": float(ranks[number])}
        | {"time": None if trace.times is None else float(trace.times[first])}
        for number, first, user, session in keys
    ]


def _within_budget(
    timelines: list[dict[str, Any]], surprising: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The timelines that fit, those of the most surprising sessions first."""
    wanted = {each["user"] for each in surprising}
    ranked = sorted(timelines, key=lambda each: each["user"] not in wanted)[:_MOST_USERS]
    cells = np.cumsum([each["cells"] for each in ranked])
    return ranked[: max(1, int(np.searchsorted(cells, MOST_CELLS, side="right")))]


def _timelines(
    trace: Trace,
    surprising: list[dict[str, Any]],
    copies_of: Callable[[str, np.ndarray], CopyTrace],
) -> list[dict[str, Any]]:
    order, starts = trace.users
    cells = np.minimum(np.diff(starts), _MOST_EVENTS) * (
        len(trace.targets) + 2 * len(trace.copied) + 1
    )
    wanted = np.isin(trace.sessions[order], [each["number"] for each in surprising])
    runs = np.argsort(~np.logical_or.reduceat(wanted, starts[:-1]), kind="stable")[:_MOST_USERS]
    outlines = [
        {"user": user, "run": run, "cells": int(cells[run])}
        for run, user in zip(runs.tolist(), trace.ids("user", order[starts[runs]]), strict=True)
    ]
    outlines, found = _within_budget(outlines, surprising), []
    users = [order[starts[each["run"]] : starts[each["run"] + 1]] for each in outlines]
    copies = {name: copies_of(name, np.concatenate(users)) for name in trace.copied if users}
    for outline, everything in zip(outlines, users, strict=True):
        rows = everything[-_MOST_EVENTS:]
        times = None if trace.times is None else trace.times[rows]
        (lefts, rights), beliefs = places(times, len(rows)), {}
        for name in trace.targets:
            states, probabilities = trace.top(name, rows, _RANKS)
            percents = (100 * probabilities).round().astype(int)
            beliefs[name] = [np.where(percents > 0, states, 0).tolist(), percents.tolist()]
        unit = float(np.median(rights - lefts)) / 8 or float(rights[-1] - lefts[-1]) / 8
        numbers, firsts = np.unique(trace.sessions[rows], return_index=True)
        found.append(
            outline
            | {
                "events": len(everything),
                "beliefs": beliefs,
                "copies": {name: _bands(each, trace, rows) for name, each in copies.items()},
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
                "surprise": np.clip(trace.surprise[rows], -1e9, 1e9).round(1).tolist(),
            }
            | {
                "labels": dict(
                    zip(numbers.tolist(), trace.ids("session", rows[firsts]), strict=True)
                )
            }
        )
    return found


def _bands(copies: CopyTrace, trace: Trace, rows: np.ndarray) -> dict[str, Any]:
    """Each copy's name and its percents at these rows, which are -1 until it is named."""
    series = copies.series(rows, trace.sessions[rows], _COPIES)
    percents = np.nan_to_num(100 * series.probabilities, nan=-1).round().astype(int).tolist()
    bands = list(zip(series.names, percents, strict=True))
    return {"state": copies.state, "total": series.total, "bands": bands}
