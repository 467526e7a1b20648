"""How often the known contexts' rows bring news: the period in which each cue counts once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.affect.frame import Recordings
from usermodel.affect.outline import PACE, cues_of
from usermodel.engine import Evidence, Timeline, independent_runs
from usermodel.events.columns.labels import read_labels
from usermodel.events.columns.reader import Reader
from usermodel.model.limits import MAX_PAST
from usermodel.model.network import Network
from usermodel.model.past import EVERY_EVENT
from usermodel.model.variable import Variable

_LEAST_STAY = 40  # periods in a usual stay, so that a change is placed to within 1% of one
_ALIKE = 0.5  # the autocorrelation down to which rows repeat each other
_SHORT_GAPS = 0.1  # the quantile of the gaps that is a row's time, so that jitter drops no row
_MOST_TIES = 0.1  # the share of equal times over which they do not time the rows
_COARSE = 1.5  # periods in a tick of a clock that is too coarse to time them
_MIXED, _ALMOST = 2.5, 0.95  # a ratio of rates that no jitter gives; and room for jitter
_TELLING, _REGULAR = 10, 0.8  # distinct numbers, and the share of runs of one length


class Pace(NamedTuple):
    seconds: float | None
    rows: int

    def no_quicker_than(self, step: float) -> "Pace":
        """A period of about this step, if contexts with quicker rows have made it much shorter."""
        if self.seconds and _MIXED * self.seconds < step < np.inf:
            return Pace(_ALMOST * step, self.rows)
        return self


def usual_stay(labels: np.ndarray, runs: Timeline) -> float:
    """The rows for which a label lasts. Labels that are far apart make it seem longer."""
    places = np.flatnonzero(labels[runs.rows] >= 0)
    together = np.diff(np.searchsorted(runs.starts, places, side="right")) == 0
    changes = np.count_nonzero(np.diff(labels[runs.rows[places]])[together])
    return max(float(np.diff(places)[together].sum() / (changes + 1)), 1.0)


def find_pace(
    evidence: Evidence, runs: Timeline, cues: list[str], stay: float, repeats: int
) -> Pace:
    """A row and its `repeats`; or more, if the label stays long and most cues change slowly."""
    rows = max(int(stay / _LEAST_STAY), 1)
    while rows > 1 and _autocorrelation(evidence, runs, cues, rows - 1) < _ALIKE:
        rows = rows * 2 // 3
    rows = min(max(rows // repeats, 1) * repeats, MAX_PAST)
    if evidence.times is None:
        return Pace(None, rows)
    gaps = _gaps(evidence.times, runs)
    if not len(gaps) or np.mean(gaps == 0) > _MOST_TIES:
        return Pace(None, rows)
    return Pace(float(f"{rows * np.quantile(gaps[gaps > 0], _SHORT_GAPS):.6g}"), rows)


def repeats_in(frame: Recordings, cues: Sequence[Variable]) -> int:
    """How many times each row comes, if they all come alike, and else 1.

    Measured numbers hardly ever come twice running, so this tells the rate where no time does.
    """
    changes, varied = np.zeros(max(len(frame.log) - 1, 0), bool), False
    for cue in cues if len(changes) >= _TELLING else ():
        numbers = read_labels(frame.log, frame.log.find(cue.column or cue.name) or "").numbers
        changes |= np.diff(numbers) != 0
        if changes.mean() > 0.5:
            return 1
        varied |= cue.bins is not None and len(np.unique(numbers)) >= _TELLING
    if not varied:
        return 1
    lengths = np.diff(np.flatnonzero(changes))
    usual = int(np.median(lengths))
    return min(usual, MAX_PAST) if np.mean(lengths == usual) >= _REGULAR else 1


def at_pace_of(network: Network, frame: Recordings) -> Network:
    """The network with a period of no fewer rows than repeat each other, if time does not rule."""
    past = network[PACE].past if PACE in network else None
    if not past:
        return network
    if past.sources and "time" in frame.keys:
        if rows := _rows_by_coarse_clock(network, frame, past.within):
            counted = past._replace(of=EVERY_EVENT, size=rows)
            return network.with_variables([replace(network[PACE], past=counted)])
        return network
    rows = repeats_in(frame, [network[name] for name in cues_of(network)])
    if rows <= past.size:
        return network
    return network.with_variables([replace(network[PACE], past=past._replace(size=rows))])


def _rows_by_coarse_clock(network: Network, frame: Recordings, period: float) -> int:
    """The rows in a period if they share times that tick more slowly than it, and else 0.

    A spreadsheet drops the seconds, and by such times only one row in a minute would count.
    """
    evidence = Reader(frame.reading(network), frame.log).skeleton
    if evidence.times is None:
        return 0
    gaps = _gaps(evidence.times, independent_runs(replace(network, session_gap=np.inf), evidence))
    if len(gaps) < _TELLING or np.mean(gaps == 0) <= _MOST_TIES or not gaps.any():
        return 0
    tick = np.median(gaps[gaps > 0])
    rows = round(period / (tick * np.mean(gaps > 0)))
    return min(max(rows, 1), MAX_PAST) if tick > _COARSE * period else 0


def _gaps(times: np.ndarray, runs: Timeline) -> np.ndarray:
    return np.diff(times[runs.rows])[runs.steps()[1:] > 0]


def _autocorrelation(evidence: Evidence, runs: Timeline, cues: list[str], lag: int) -> float:
    """The median over the cues, of their bins or states."""
    later, found = np.flatnonzero(runs.steps() >= lag), []
    for name in cues:
        pairs = evidence.values[name][runs.rows[[later - lag, later]]]
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        varies = pairs.size and pairs.std(axis=1).all()
        found.append(np.corrcoef(pairs)[0, 1] if varies else 0.0)
    return float(np.median(found))
