"""Whole recordings as a frame of windows."""

import warnings
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from usermodel.affect.signals.clock import SECOND, Clock
from usermodel.affect.signals.features import Beats, Duration, Features, Windowing
from usermodel.affect.signals.labels import labels_of_windows, marks_beside_samples, read_marks
from usermodel.affect.signals.samples import Samples, SignalReader
from usermodel.affect.signals.tables import Owner
from usermodel.argument_types import TableSource
from usermodel.errors import LogError, listing, quote
from usermodel.events.values import LogWarning, text_of

Signals: TypeAlias = TableSource | Mapping[Any, Any] | pd.Series


def windows(
    signals: Signals,
    every: Duration = "10s",
    length: Duration = "30s",
    labels: TableSource | pd.Series | list[tuple[Any, ...]] | None = None,
    *,
    features: Features = None,
    beats: Beats = None,
    log: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Turn raw signals into the frame that an affect model takes.

    A window uses only the samples after `time - length` and up to its `time`. Each signal gives its
    `mean`, `sd`, `min`, `max`, `slope` and mean absolute `change`; beat intervals give the heart's
    `rate`, `sdnn` and `rmssd`.

    Parameters
    ----------
    signals
        A wide or long table with `time` and perhaps `context` or `user`; or a mapping from names to
        Series, tables, or (values, rate) with an optional start; or a mapping from people to such
        mappings; or the path of an Empatica E4 export.
    every, length
        The time between windows, and how far back each reaches.
    labels
        A table of `start`, `end` and `label`, which labels the windows whose middle is in an
        interval; or of `time` and `label`, which labels the next window to end. It may have a
        `context`. Its other columns are left out, since they would become cues.
    features
        A function of one window's (values, rate) that gives further numbers by name, or a mapping
        from signals to such functions.
    beats
        The signals that hold the intervals between heartbeats, in seconds or milliseconds. By
        default, one named `ibi`.
    log
        Keys of a network's `log:`, such as `time`, `unit` or `timezone`, for reading tables.

    Returns
    -------
    pandas.DataFrame
        A row for each window that holds a sample: `context` if there are people, `time`, `label` if
        there are labels, and a column such as `eda_mean` for each feature.

    Raises
    ------
    UserModelError
        If the signals or labels cannot be read, are on different clocks, or fill no window.

    Examples
    --------
    >>> from usermodel import affect
    >>> signals = {"eda": (np.arange(241) / 4, 4), "pulse": (np.full(61, 70), 1)}
    >>> frame = affect.windows(signals, labels=[(0, 30, "calm"), (30, 60, "tense")])
    >>> frame[["time", "label", "eda_max", "pulse_mean"]].to_numpy().tolist()[1:3]
    [[40.0, 'calm', 40.0, 70.0], [50.0, 'tense', 50.0, 70.0]]
    """
    windowing = Windowing(every, length, features, beats, Clock(log))
    reader = SignalReader(windowing.clock, windowing.is_beats)
    recordings = _recordings(reader, signals)
    windowing.check_names({name for _, own in recordings for name in own})
    if labels is None:
        marks = [m for each in reader.labelled for m in marks_beside_samples(*each, windowing)]
    else:
        marks = read_marks(labels, windowing)
    frames, placed, short = [], [], []
    for owner, own in recordings:
        spans = np.array([each.times[[0, -1]] for each in own.values() if len(each.times)])
        ends = np.empty(0, np.int64)
        if len(spans):
            ends = windowing.ends(own.values(), spans.min() + windowing.length, spans.max())
            _warn_of_separate_clocks(owner, own, windowing)
        if len(ends):
            times = {"time": windowing.clock.written(ends)}
            frames.append(pd.DataFrame(owner | times | windowing.columns(own, ends)))
            placed.append((owner, ends))
        else:
            short.append(owner.get("context", "the signals"))
    if short or not frames:
        problem = f"The samples of {listing(short) or 'the signals'} fill no window of "
        problem += f"{windowing.length / SECOND:g} s."
        if not frames:
            raise LogError(f"{problem} Shorten `length`, or check the unit of the times.")
        warnings.warn(problem, LogWarning, stacklevel=2)
    frame = pd.concat(frames, ignore_index=True)
    if labels is not None or reader.labelled:
        found = pd.Series(labels_of_windows(marks, placed, windowing).tolist())
        frame.insert(list(frame.columns).index("time") + 1, "label", found)
    return frame


def _recordings(reader: SignalReader, signals: Signals) -> list[tuple[Owner, dict[str, Samples]]]:
    found: dict[tuple[str, ...], tuple[Owner, dict[str, list[Samples]]]] = {}
    first: tuple[Owner, str] | None = None
    for owner, name, samples in reader.pieces(signals, {}):
        if name.lower() == "label":
            raise LogError("`label` would become a cue. Give it as `labels`, and not as a signal.")
        first = first or (owner, name)
        if odd := owner.keys() ^ first[0].keys():
            raise LogError(
                f"Only one of {quote(first[1])} and {quote(name)} says which {min(odd)} its "
                "samples belong to. Give it for all signals."
            )
        key = tuple(text_of(owner[each]) for each in first[0])
        found.setdefault(key, (owner, {}))[1].setdefault(name, []).append(samples)
    return [
        (owner, {name: Samples.joined(pieces) for name, pieces in own.items()})
        for owner, own in found.values()
    ]


def _warn_of_separate_clocks(
    owner: Owner, signals: dict[str, Samples], windowing: Windowing
) -> None:
    times = {name: each.times for name, each in signals.items() if len(each.times)}
    early, late = min(times, key=lambda n: times[n][-1]), max(times, key=lambda n: times[n][0])
    if times[early][-1] + windowing.length < times[late][0]:
        whose = f" of {quote(owner['context'])}" if "context" in owner else ""
        warnings.warn(
            f"{quote(early)}{whose} ends at {windowing.clock.text(times[early][-1])}, before "
            f"{quote(late)} begins, so no window has both. Check their starts and zones.",
            LogWarning,
            stacklevel=3,
        )
