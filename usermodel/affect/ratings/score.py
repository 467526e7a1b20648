"""The cues' score: a ridge regression of how each person's ratings rise and fall."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp, ndtri

from usermodel.affect.frame import Recordings
from usermodel.affect.ratings.chain import SHOWN
from usermodel.affect.ratings.recording import Recording
from usermodel.events.calibration import rank_edges
from usermodel.events.columns.numbers import numbers_if_any
from usermodel.model.variable import Variable

_BINS = 24
# Each cue's first state is one that never occurs. It takes up what the others leave of a row, so
# that the table can hold any likelihoods, and an empty cell still says nothing.
_SPARE, _BELOW_ALL = "(never)", -1e300
_PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.001, 3.0)  # for each rated row
_BEND = 0.3  # the size expected of a cue's curvature, beside its slope
_BETWEEN = 0.1  # the weight left on a person's means, as their offset takes up the rest
_FOLDS, _MOST_ROWS = 5, 30_000


def _edges(frame: Recordings, column: str, least: int) -> tuple[float, ...] | None:
    numbers = numbers_if_any(frame.log, column, frame.options.get("decimal"))
    if numbers is None or len(seen := numbers[np.abs(numbers) < -_BELOW_ALL]) < least:
        return None
    return (_BELOW_ALL, *rank_edges(seen, _BINS))


def cues_of(frame: Recordings, absence: Collection[str]) -> list[Variable]:
    """The frame's cues, without tables."""
    cues = []
    for column in frame.cues:
        if not (cue := frame.cue(column, absence, relative=False)):
            continue
        states = cue.states or ()
        if cue.bins is not None:
            cue = replace(cue, bins=_edges(frame, column, 1))
            states = (*(f"q{n + 1}" for n in range(_BINS)), *filter(None, [cue.missing]))
        cues.append(replace(cue, states=(_SPARE, *states), parents=(SHOWN.name,)))
    return cues


def own_edges(cues: Sequence[Variable], frame: Recordings) -> dict[str, tuple[float, ...]]:
    """The edges that rank each numeric cue within this frame, if it has enough of them."""
    columns = {cue.name: frame.log.find(cue.column or cue.name) for cue in cues if cue.bins}
    edges = {name: _edges(frame, column, _BINS) for name, column in columns.items() if column}
    return {name: each for name, each in edges.items() if each}


def _basis(cue: Variable) -> np.ndarray:
    """Features (state, feature), with a last row of zeros for an empty cell."""
    if cue.bins is None:
        return np.eye(cue.size + 1)[:, 1:-1]
    normal = ndtri((np.arange(_BINS) + 0.5) / _BINS)
    basis = np.zeros((cue.size + 1, 4))
    basis[1 : _BINS + 1, 0] = normal
    basis[1 : _BINS + 1, 1] = _BEND * (normal**2 - 1) / np.sqrt(2)
    basis[1 : _BINS + 1, 2] = _BEND * np.tanh(2 * normal)
    basis[_BINS + 1 : -1, 3] = 1  # absent
    return basis if cue.missing else basis[:, :3]


class Score(NamedTuple):
    """What each state of each cue adds, and every row's score by a fit that did not see it."""

    effects: dict[str, np.ndarray]
    held_out: np.ndarray
    error: float  # of that score, squared, about each person's own means


def about_means(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Values, less the mean of their person's. Each person's lie together."""
    _, starts, counts = np.unique(people, return_index=True, return_counts=True)
    means = (np.add.reduceat(values, starts).T / counts).T
    return values - np.repeat(means, counts, axis=0)


def changes(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Centred values, with most of each person's mean taken out."""
    within = about_means(values, people)
    return within + _BETWEEN * (values - values.mean(axis=0) - within)


def _folds(people: np.ndarray) -> np.ndarray:
    """Whole people if there are enough of them, or else stretches of each one's time."""
    if people[-1] + 1 >= _FOLDS:
        return people % _FOLDS
    counts = np.bincount(people)
    steps = np.arange(len(people)) - (np.cumsum(counts) - counts)[people]
    return steps * _FOLDS // counts[people]


def fit_score(cues: Sequence[Variable], recordings: Sequence[Recording]) -> Score:
    """A score with a mean of 0 and an sd of 1, whose penalty is chosen by leaving people out."""
    people = np.repeat(np.arange(len(recordings)), [len(each.rows) for each in recordings])
    ratings = np.concatenate([each.ratings for each in recordings])
    codes = [np.concatenate([each.codes[cue.name] for each in recordings]) for cue in cues]
    folds, rated = _folds(people), np.flatnonzero(~np.isnan(ratings))
    rated = rated[:: 1 + len(rated) // _MOST_ROWS]

    bases = [_basis(cue) for cue in cues]
    for basis, states in zip(bases, codes, strict=True):
        if (seen := states >= 0).any():  # so that an empty cell counts as the mean
            basis[:-1] -= basis[states[seen]].mean(axis=0)
    design = np.hstack([basis[states[rated]] for basis, states in zip(bases, codes, strict=True)])
    design, target = changes(design, people[rated]), changes(ratings[rated], people[rated])

    def ridge(rows: np.ndarray) -> np.ndarray:
        """Weights (feature, penalty)."""
        spectrum, axes = np.linalg.eigh(design[rows].T @ design[rows])
        penalties = np.array(_PENALTIES) * max(rows.sum(), 1)
        projected = axes.T @ (target[rows] @ design[rows])
        return axes @ (projected[:, None] / (spectrum[:, None] + penalties))

    weights = [ridge(folds[rated] != fold) for fold in range(_FOLDS)]
    predicted = np.empty((len(rated), len(_PENALTIES)))
    for fold, each in enumerate(weights):
        predicted[folds[rated] == fold] = design[folds[rated] == fold] @ each
    errors = [unexplained(each, target)[1] for each in predicted.T]
    best = int(np.argmin(errors))

    # By state, its effect without each fold in turn, and then with all of them.
    chosen = np.array([*weights, ridge(np.ones(len(rated), bool))])[:, :, best]
    ends = np.cumsum([len(basis) for basis in bases])
    effects = np.split(block_diag(*bases) @ chosen.T, ends[:-1])
    held_out, fitted = np.zeros((2, len(people)))
    for effect, states in zip(effects, codes, strict=True):
        held_out += effect[states, folds]
        fitted += effect[states, -1]
    unit = max(held_out.std(), fitted.std()) or 1.0
    by_cue = {cue.name: each[:-1, -1] / unit for cue, each in zip(cues, effects, strict=True)}
    return Score(by_cue, held_out / unit, errors[best])


def unexplained(score: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """The best slope of 0 or more from a centred score to a centred target, and its mean square."""
    size = score @ score
    slope = max(float(score @ target / size), 0.0) if size > 1e-12 * len(score) else 0.0
    return slope, float(np.mean((target - slope * score) ** 2))


def table_of(effects: np.ndarray, precision: float) -> np.ndarray:
    """A cue's table (level, state).

    With the bias of `SHOWN`, the cues' tables multiply to a Gaussian likelihood of their summed
    effects, about the level and with this precision.
    """
    logs = precision * np.outer(SHOWN.values, effects[1:])
    table = np.exp(logs - logsumexp(logs, axis=1).max()) * 0.99
    return np.column_stack([1 - table.sum(axis=1), table])
