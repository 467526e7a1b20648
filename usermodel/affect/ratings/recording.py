"""One context's rows as arrays in time order, and the rate at which they come."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.affect.frame import Recordings
from usermodel.affect.pace import repeats_in
from usermodel.engine import Evidence, independent_runs, median_gap
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.model.network import Network

_LONG_GAP = 10  # usual steps, after which a new sequence starts
_SAME_PACE = 1.5  # rates that differ by less than this factor count as one
_FAR = 1e10  # rows between sequences, over which nothing carries


class Recording(NamedTuple):
    """Arrays over rows in time order. `rows` are their positions in the frame."""

    rows: np.ndarray
    sequences: np.ndarray
    codes: dict[str, np.ndarray]  # by cue, its state or -1
    ratings: np.ndarray

    def places(self, pace: float) -> np.ndarray:
        """Where each row lies in time, counted in the known contexts' rows."""
        return np.arange(len(self.rows)) * pace + _FAR * self.sequences


def recording_of(network: Network, frame: Recordings, ratings: np.ndarray) -> Recording:
    """The frame as read by a network that has only `SHOWN` and cues."""
    network = frame.reading(network)
    evidence = encode(network, Reader(network, frame.log))
    rows, starts = independent_runs(network, evidence)
    sequences = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    cues = [name for name, cue in network.variables.items() if cue.role == "cue"]
    return Recording(rows, sequences, {n: evidence.values[n][rows] for n in cues}, ratings[rows])


def end_to_end(recordings: Sequence[Recording]) -> Evidence:
    """The recordings' sequences, with nothing observed."""
    firsts = np.cumsum([0, *(each.sequences[-1] + 1 for each in recordings)])
    sequences = [each.sequences + first for each, first in zip(recordings, firsts, strict=False)]
    return Evidence(np.concatenate(sequences).astype(np.int32), None, None, {}, {})


class Timing(NamedTuple):
    """The seconds that a row usually lasts, and the silence that ends a sequence.

    Where there is no time, `repeats` tells the rate: each row comes so many times.
    """

    step: float | None
    session_gap: float
    repeats: int = 1

    def pace(self, known: "Timing") -> float:
        """How many of the known contexts' rows one of these lasts."""
        if self.step is None or known.step is None:
            return known.repeats / self.repeats
        ratio = self.step / known.step
        return 1.0 if 1 / _SAME_PACE < ratio < _SAME_PACE else ratio


def timing_of(network: Network, frame: Recordings) -> Timing:
    network = frame.reading(replace(network, session_gap=np.inf))
    events = Reader(network, frame.log).skeleton
    runs = independent_runs(network, events)
    gap = median_gap(network, events, runs)
    repeats = repeats_in(frame, [v for v in network.variables.values() if v.role == "cue"])
    if gap is None or events.times is None:
        return Timing(None, np.inf, repeats)
    before = runs.before()
    moving = np.mean((events.times > events.times[before])[before >= 0])  # rows may share a time
    return Timing(gap * float(moving), _LONG_GAP * gap, repeats)
