"""Labels, given as intervals or as moments, put on windows."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from usermodel.affect.signals.features import Windowing
from usermodel.affect.signals.tables import Owner, groups, owner_columns, table_of
from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.labels import read_labels
from usermodel.events.log import Log
from usermodel.events.values import LogWarning, is_empty, text_of

_SOURCE = "the labels"


class Marks(NamedTuple):
    """One owner's labels, in order of time. Moments have no `stops`."""

    owner: Owner
    labels: np.ndarray
    starts: np.ndarray
    stops: np.ndarray | None

    def covers(self, recording: Owner) -> bool:
        """Labels that name nobody are a timetable that everybody followed."""
        shared = self.owner.keys() & recording.keys()
        return all(text_of(self.owner[key]) == text_of(recording[key]) for key in shared)

    def put(self, labels: np.ndarray, ends: np.ndarray, windowing: Windowing) -> int:
        """Label some windows, and return how many moments are too far from any.

        An interval labels the windows whose middle it holds. A moment labels the first window that
        holds it, or else the nearest, if that is within a window's length or a step.
        """
        length = windowing.length
        if self.stops is None:
            after = np.minimum(np.searchsorted(ends, self.starts), len(ends) - 1)
            pairs = np.stack([np.maximum(after - 1, 0), after])
            away = np.maximum(self.starts - ends[pairs], ends[pairs] - length + 1 - self.starts)
            windows, away = np.choose(away.argmin(axis=0), pairs), np.maximum(away.min(axis=0), 0)
            near = np.flatnonzero(away <= max(length, windowing.every))
            for moment in near[np.argsort(-away[near], kind="stable")]:
                labels[windows[moment]] = self.labels[moment]
            return len(away) - len(near)
        middles = ends - length // 2
        begun = np.searchsorted(self.starts, middles, side="right") - 1
        inside = (begun >= 0) & (middles < np.maximum.accumulate(self.stops)[begun])
        labels[inside] = self.labels[begun[inside]]
        return 0


def read_marks(source: Any, windowing: Windowing) -> list[Marks]:
    """From a table, a Series, or a list of (start, end, label) or of (time, label)."""
    keys = windowing.clock.keys
    if isinstance(source, list | tuple):
        sizes = {len(each) if isinstance(each, list | tuple) else 0 for each in source}
        if sizes not in ({2}, {3}):
            raise LogError("A list of labels holds (start, end, label), or else (time, label).")
        names = ["start", "end"] if sizes == {3} else [keys.time]
        source = pd.DataFrame(source, columns=[*names, "label"])
    elif isinstance(source, pd.Series):
        source = source.rename("label")
    log = table_of(source, keys, ("start", "end"))
    timed = (log.find("start") and log.find("end")) or log.find(keys.time)
    if not (log.find("label") and timed):
        raise LogError(
            "The labels need the columns `start`, `end` and `label`, or else `time` and `label`. "
            f"They have {listing(log.columns)}."
        )
    log = log[np.flatnonzero(_labels(log)[1])]
    if not len(log):
        raise LogError("The table of labels holds no label. Fill its `label` column, or omit it.")
    labels, marks = _labels(log)[0], []
    start, end = log.find("start"), log.find("end")
    columns = (start, end) if start and end else (str(timed),)
    starts, *stops = (windowing.clock.column(log, column, _SOURCE) for column in columns)
    if stops and (backwards := stops[0] < starts).any():
        raise log.error(backwards, "the label's interval ends before it starts.")
    for owner, rows in groups(log, owner_columns(log, keys)):
        rows = rows[np.argsort(starts[rows], kind="stable")]
        if stops:
            rows = rows[stops[0][rows] > starts[rows]]
            overlaps = starts[rows[1:]] < np.maximum.accumulate(stops[0][rows])[:-1]
            if (clashes := overlaps & (labels[rows[1:]] != labels[rows[:-1]])).any():
                earlier, later = rows[clashes.argmax() :][:2]
                problem = (
                    f"{quote(labels[later])} starts before {quote(labels[earlier])} has ended."
                )
                raise log.error(later, f"{problem} Give each time one label.")
        if len(rows):
            marks.append(
                Marks(owner, labels[rows], starts[rows], stops[0][rows] if stops else None)
            )
    return marks


def marks_beside_samples(owner: Owner, log: Log, windowing: Windowing) -> list[Marks]:
    """A `label` column of samples. Where most have one, each lasts until the next sample."""
    keys, marks = windowing.clock.keys, []
    times = windowing.clock.column(log, str(log.find(keys.time)), _SOURCE)
    labels, given = _labels(log)
    for own, rows in groups(log, owner_columns(log, keys)):
        rows = rows[np.argsort(times[rows], kind="stable")]
        starts, kept = times[rows], given[rows]
        stops = np.minimum(np.append(starts[1:], starts[-1] + 1), starts + windowing.length)
        if kept.any():
            lasting = 2 * (kept[1:] & kept[:-1]).sum() > kept.sum()
            marks.append(
                Marks(
                    owner | own, labels[rows[kept]], starts[kept], stops[kept] if lasting else None
                )
            )
    return marks


def _labels(log: Log) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label, and whether it has one."""
    labels = read_labels(log, str(log.find("label")))
    values = np.array(labels.values(), object)
    return values[labels.numbers], ~np.array(list(map(is_empty, values)))[labels.numbers]


def labels_of_windows(
    marks: list[Marks], recordings: list[tuple[Owner, np.ndarray]], windowing: Windowing
) -> np.ndarray:
    """The label or None of each window, for recordings that lie end to end."""
    by_context: dict[str, list[int]] = {}
    for number, (owner, _) in enumerate(recordings):
        by_context.setdefault(text_of(owner.get("context")), []).append(number)
    for key in ("context", "user", "sequence"):
        names = {text_of(each.owner[key]) for each in marks if key in each.owner}
        if (
            key not in recordings[0][0]
            and len(names) > 1
            and (key == "context" or _clash(marks, key))
        ):
            raise LogError(
                f"The labels differ by {key}, but the signals name none. Add it to them."
            )
    found, unused = [np.full(len(ends), None, object) for _, ends in recordings], []
    strays = 0
    for each in marks:
        context, used = text_of(each.owner.get("context")), False
        placed = 0
        everyone = not context or "" in by_context
        for number in range(len(recordings)) if everyone else by_context.get(context, ()):
            owner, ends = recordings[number]
            if each.covers(owner):
                own = np.full(len(ends), None, object)
                placed += len(each.starts) - each.put(own, ends, windowing)
                given = pd.notna(own)
                found[number][given] = own[given]
                used |= bool(given.any())
        unused += [] if used else [each]
        strays += used * max(len(each.starts) - placed, 0)
    if strays:
        problem = f"No window is near {strays:,} of the labels' moments, so those are left out."
        warnings.warn(f"{problem} Check their times.", LogWarning, stacklevel=3)
    if unused:
        clock, (owner, ends) = windowing.clock, recordings[0]
        whose = listing(dict.fromkeys(each.owner.get("context", "everybody") for each in unused))
        problem = f"The labels of {whose} fall on no window."
        if len(unused) == len(marks):
            raise LogError(
                f"{problem} They begin at {clock.text(unused[0].starts[0])}, and the windows of "
                f"{quote(owner.get('context', 'the signals'))} run from {clock.text(ends[0])} to "
                f"{clock.text(ends[-1])}. Check the names, the unit of time and the zone."
            )
        warnings.warn(f"{problem} Check their names and times.", LogWarning, stacklevel=3)
    return np.concatenate(found)


def _clash(marks: list[Marks], key: str) -> bool:
    """Whether labels that only this key tells apart cover the same times."""
    reached: dict[str, int] = {}
    for each in sorted(marks, key=lambda each: each.starts[0]):
        others = repr([value for name, value in each.owner.items() if name != key])
        if others in reached and each.starts[0] < reached[others]:
            return True
        reached[others] = (each.starts if each.stops is None else each.stops).max()
    return False
