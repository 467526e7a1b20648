"""Each score as a function of sums by user, from which its interval and its paired test come."""

from collections.abc import Mapping
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np
from scipy.special import logit, xlogy

from usermodel.engine import MOST_RANKS, Judged
from usermodel.results.bootstrap import LEVEL, Estimate, effective_users, margins
from usermodel.results.ranked_counts import RankedCounts
from usermodel.results.tally import surprise
from usermodel.results.user_sums import Entries, Score, UserSums, influences_of

TITLES = {
    "accuracy": "accuracy",
    "top3": "top-3",
    "hit_rate": f"hit rate at {MOST_RANKS}",
    "reciprocal_rank": "reciprocal rank",
    "macro_f1": "macro-F1",
    "auc": "AUC",
    "rmse": "RMSE",
    "log_loss": "log-loss",
    "calibration_error": "calibration error",
    "ari": "adjusted Rand",
    "nmi": "NMI",
}
LOSSES = ("log_loss", "rmse", "calibration_error")  # of which less is better
_SHARES = ("accuracy", "top3", "hit_rate", "reciprocal_rank", "macro_f1", "auc")
_RANGES = {"log_loss": (0, np.inf), "rmse": (0, np.inf), "ari": (-1, 1)}
_LEVELS, _WIDEST = 1024, 12.0  # steps of log-odds, and their reach, for the AUC's interval
_MOST_TIED = 0.05  # the share of the pairs of events that may tie only by being on one step


class Measured(NamedTuple):
    """A score, and each user's influence on it, and the `effective` number of users behind it."""

    value: float
    influences: np.ndarray
    effective: float


def terms_of(judged: Judged) -> dict[str, np.ndarray]:
    """Each event's term in the scores that are means over events."""
    return {
        "accuracy": judged.rank == 0,
        "top3": judged.rank < 3,
        "hit_rate": (listed := judged.rank < MOST_RANKS),
        "reciprocal_rank": listed / (judged.rank + 1),
        "log_loss": surprise(judged.probability),
    }


def entries_of(
    labels: np.ndarray,
    judged: Judged,
    states: int,
    two: bool,
    fold: tuple[int, int] = (0, 1),
    stretch: np.ndarray | None = None,
) -> dict[str, Entries]:
    """What the other scores need. A label may be one past the last of the `states`.

    `fold` is (which, of how many), and `stretch` is from `finer_steps`.
    """
    hits, tenths = judged.rank == 0, np.minimum(judged.confidence * 10, 9).astype(int)
    entries = {
        "true": Entries(states + 1, labels),
        "predicted": Entries(states + 1, judged.best.astype(int)),
        "hits": Entries(states + 1, labels, hits),
        "gaps": Entries(10, tenths, judged.confidence - hits),
    }
    if two:
        places = (logit(judged.second.clip(0, 1)) / _WIDEST + 1) / 2
        if stretch is not None:
            places = np.interp(places, np.linspace(0, 1, _LEVELS + 1), stretch)
        levels = (places * _LEVELS).clip(0, _LEVELS - 1).astype(int)
        columns = (2 * fold[0] + (labels == 1)) * _LEVELS + levels
        entries["levels"] = Entries(2 * fold[1] * _LEVELS, columns, labels < 2)
    return entries


def finer_steps(sums: UserSums, exact: RankedCounts) -> np.ndarray | None:
    """The share of one fold's events below each step's edge, if the steps hide too many ranks.

    A weak predictor's probabilities crowd onto a few steps, where no user would seem to sway the
    AUC. Stretching each step by its share of the events parts them.
    """
    if not (events := exact.counts.sum()):
        return None
    shares = sums.blocks["levels"].sum(axis=0).reshape(-1, _LEVELS).sum(axis=0) / events
    tied = np.square(shares).sum() - np.square(exact.counts.sum(axis=0) / events).sum()
    return np.append(0, np.cumsum(shares)) if tied > _MOST_TIED else None


def mean_of(name: str, sums: np.ndarray) -> np.ndarray:
    """A score from (case, events or their total)."""
    means = sums[:, 1] / sums[:, 0]
    return np.sqrt(means.clip(0)) if name.endswith("rmse") else means


def _macro_f1(sums: np.ndarray) -> np.ndarray:
    true, predicted, hits = np.split(sums, 3, axis=1)
    both = true + predicted
    return (2 * hits / np.maximum(both, 1)).sum(axis=1) / (both > 0).sum(axis=1)


def _pairs(counts: np.ndarray) -> np.ndarray:
    """The pairs of a negative and a positive (..., in the right order or all), from levels."""
    negatives, positives = np.split(counts, 2, axis=-1)
    below = np.cumsum(negatives, axis=-1) - negatives / 2
    return np.stack([(positives * below).sum(-1), negatives.sum(-1) * positives.sum(-1)], axis=-1)


def _auc(sums: UserSums) -> Measured:
    """Over the pairs within each fold, as different fits' probabilities do not rank together."""
    levels, whole, lost = sums.blocks["levels"].tocsc(), np.zeros(2), np.zeros((len(sums.keys), 2))
    for low in range(0, levels.shape[1], 2 * _LEVELS):
        fold = levels[:, low : low + 2 * _LEVELS].tocsr()
        rows, total = np.flatnonzero(np.diff(fold.indptr)), fold.sum(axis=0)
        whole += _pairs(total)
        lost[rows] += _pairs(total) - _pairs(total - fold[rows].toarray())
    with np.errstate(invalid="ignore"):
        value, without = np.divide(*whole), np.divide(*(whole - lost).T)
    return Measured(float(value), influences_of(without), effective_users(lost[:, 1]))


def _calibration_error(sums: np.ndarray) -> np.ndarray:
    return abs(sums[:, 2:]).sum(axis=1) / sums[:, 0]


def _adjusted_rand(tables: np.ndarray) -> np.ndarray:
    def pairs(counts: np.ndarray) -> np.ndarray:
        return (counts * (counts - 1)).sum(axis=-1)

    both, one, other = pairs(tables).sum(axis=-1), pairs(tables.sum(-1)), pairs(tables.sum(-2))
    chance = one * other / np.maximum(pairs(tables.sum(axis=(-1, -2))[..., None]), 1)
    room = (one + other) / 2 - chance
    return np.where(room > 0, (both - chance) / room, 1.0)


def _mutual_information(tables: np.ndarray) -> np.ndarray:
    """As a share of the mean of the two entropies."""
    shares = tables / np.maximum(tables.sum(axis=(-1, -2), keepdims=True), 1)
    apart = -sum(xlogy(each, each).sum(axis=-1) for each in (shares.sum(-1), shares.sum(-2)))
    joint = -xlogy(shares, shares).sum(axis=(-1, -2))
    return np.where(apart > 1e-12, (2 * (apart - joint) / apart).clip(0, 1), 1.0)


def _agreement(name: str, shape: tuple[int, ...], sums: np.ndarray) -> np.ndarray:
    """Each fit has clusters of its own, so the folds' scores are averaged by their events."""
    tables = sums.reshape(-1, *shape)
    scores = (_adjusted_rand if name == "ari" else _mutual_information)(tables)
    return (scores * tables.sum(axis=(2, 3))).sum(axis=1) / sums.sum(axis=1)


def measure(sums: UserSums, clusters: tuple[int, ...] | None = None) -> dict[str, Measured]:
    """Every score that the sums allow. `clusters` counts the folds, the clusters and the labels."""

    def of(score: Score, *names: str, over: str = "accuracy") -> Measured:
        return Measured(*sums.jackknife(score, *names), effective_users(sums.events(over)))

    found = {
        name: of(partial(mean_of, name), name, over=name)
        for name in sums.blocks
        if name.split()[-1] in TITLES
    }
    if "hits" in sums.blocks:
        found["macro_f1"] = of(_macro_f1, "true", "predicted", "hits")
        found["calibration_error"] = of(_calibration_error, "accuracy", "gaps")
    if "levels" in sums.blocks:
        found["auc"] = _auc(sums)
    if clusters:
        for name in ("ari", "nmi"):
            found[name] = of(partial(_agreement, name, clusters), "clusters")
    return found


def estimates(measured: Mapping[str, Measured], sums: UserSums, seed: int) -> dict[str, Estimate]:
    """Each score with its interval, within the range that it can have."""
    influences = np.column_stack([each.influences for each in measured.values()])
    found, effective = {}, np.array([each.effective for each in measured.values()])
    for (name, (value, _, users)), (down, up) in zip(
        measured.items(), margins(influences, effective, seed).T.tolist(), strict=True
    ):
        if name == "calibration_error":
            down += _gaps_by_chance(sums)
        if name in _SHARES and down + up < 1e-12 and value in (0, 1):
            # With no exception among these users, this share of all users might still be one.
            down = up = 1 - ((1 - LEVEL) / 2) ** (1 / users)
        ends = np.clip([value - down, value + up], *_RANGES.get(name, (0, 1))).tolist()
        found[name] = Estimate(value, *((nan, nan) if np.isnan(ends).any() else ends))
    return found


def _gaps_by_chance(sums: UserSums) -> float:
    """The calibration error that noise alone gives, by which the score may be too high."""
    gaps = sums.blocks["gaps"].toarray()
    noise = np.sqrt(2 / np.pi * len(gaps)) * gaps.std(axis=0).sum()
    return float(noise / sums.blocks["true"].sum())
