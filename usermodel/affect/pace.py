"""How often the known contexts' rows bring news: the period in which each cue counts once."""

from typing import NamedTuple

import numpy as np

from usermodel.engine import Evidence, Timeline

_LEAST_STAY = 40  # periods in a usual stay, so that a change is placed to within 1% of one
_ALIKE = 0.5  # the autocorrelation down to which rows repeat each other
_SHORT_GAPS = 0.1  # the quantile of the gaps that is a row's time, so that jitter drops no row
_MOST_TIES = 0.1  # the share of equal times over which they do not time the rows


class Pace(NamedTuple):
    seconds: float | None
    rows: int


def usual_stay(labels: np.ndarray, runs: Timeline) -> float:
    """The rows for which a label lasts. Labels that are far apart make it seem longer."""
    places = np.flatnonzero(labels[runs.rows] >= 0)
    together = np.diff(np.searchsorted(runs.starts, places, side="right")) == 0
    changes = np.count_nonzero(np.diff(labels[runs.rows[places]])[together])
    return max(float(np.diff(places)[together].sum() / (changes + 1)), 1.0)


def find_pace(evidence: Evidence, runs: Timeline, cues: list[str], stay: float) -> Pace:
    """One row, unless the label stays for very many, and most cues repeat themselves."""
    rows = max(int(stay / _LEAST_STAY), 1)
    while rows > 1 and _autocorrelation(evidence, runs, cues, rows - 1) < _ALIKE:
        rows = rows * 2 // 3
    if evidence.times is None:
        return Pace(None, rows)
    gaps = np.diff(evidence.times[runs.rows])[runs.steps()[1:] > 0]
    if not len(gaps) or np.mean(gaps == 0) > _MOST_TIES:
        return Pace(None, rows)
    return Pace(float(f"{rows * np.quantile(gaps[gaps > 0], _SHORT_GAPS):.6g}"), rows)


def _autocorrelation(evidence: Evidence, runs: Timeline, cues: list[str], lag: int) -> float:
    """The median over the cues, of their bins or states."""
    later, found = np.flatnonzero(runs.steps() >= lag), []
    for name in cues:
        pairs = evidence.values[name][runs.rows[[later - lag, later]]]
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        varies = pairs.size and pairs.std(axis=1).all()
        found.append(np.corrcoef(pairs)[0, 1] if varies else 0.0)
    return float(np.median(found))
