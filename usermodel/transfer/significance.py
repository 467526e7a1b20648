"""Whether cues, or labels given cues, differ between two samples. `new` marks the second."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from usermodel.caught_warnings import caught_warnings
from usermodel.threads import thread_count
from usermodel.transfer.members import folds
from usermodel.transfer.samples import Cue

_TREES, _MOST_SIGNS, _MOST_LINEAR = 40, 128, 256
_PLENTY = 1000  # rows


def least_of(p_values: list[float]) -> float:
    """Bonferroni's bound for the smallest of several."""
    return min(1.0, len(p_values) * min(p_values, default=1.0)) if p_values else 1.0


def mean_is_zero(terms: np.ndarray) -> float:
    """The p-value that the columns of independent rows all have a mean of zero.

    Scaling by the uncentred moments errs on the safe side when rows are few.
    """
    moments, sums = terms.T @ terms, terms.sum(axis=0)
    inverse = np.linalg.pinv(moments, 1e-9, hermitian=True)
    rank = round(np.sum(inverse * moments))
    return float(stats.chi2.sf(sums @ inverse @ sums, rank)) if rank else 1.0


def _numbers_differ(values: np.ndarray, new: np.ndarray) -> float:
    """By Kolmogorov and Smirnov, whose formula for many rows raises false alarms on few."""
    fewest = min(new.sum(), (~new).sum())
    if fewest < 4 or not np.ptp(values):
        return 1.0
    method = "auto" if fewest < 50 else "asymp"
    # SciPy warns, and takes the formula, where the exact sum is rounded to just over 1.
    with caught_warnings(RuntimeWarning):
        return float(stats.ks_2samp(values[~new], values[new], method=method).pvalue)


def values_differ(cue: Cue, new: np.ndarray) -> float:
    signs, new = cue.signs[cue.bins >= 0], new[cue.bins >= 0]
    if new.all() or not new.any():
        return 1.0
    if not cue.ordered:
        return least_of([shares_differ(each > 0, new) for each in signs.T])
    values = signs[:, 0]
    if (usual := values == np.median(values)).mean() <= 0.5:
        return _numbers_differ(values, new)
    # A value that most rows have, such as a word's count of 0, would hide a change in the others.
    return least_of([shares_differ(usual, new), _numbers_differ(values[~usual], new[~usual])])


@lru_cache(maxsize=4096)  # rare cues have the same few tables
def _fisher(*counts: int) -> float:
    return float(stats.fisher_exact(np.reshape(counts, (2, 2))).pvalue)


def shares_differ(marked: np.ndarray, new: np.ndarray) -> float:
    return _fisher(*np.bincount(2 * new + marked, minlength=4).tolist())


def _by_correlation(signs: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The columns, in order of their largest correlation with any that is wanted."""
    standard = (wanted - wanted.mean(axis=0)) / np.maximum(wanted.std(axis=0), 1e-9)
    variances = np.einsum("ij,ij->j", signs, signs) / len(signs) - signs.mean(axis=0) ** 2
    links = abs(standard.T @ signs).max(axis=0) / np.sqrt(np.maximum(variances, 1e-12))
    return np.argsort(-links, kind="stable")


def _predicted(signs: np.ndarray, wanted: np.ndarray, at: np.ndarray, seed: int) -> np.ndarray:
    """A linear fit, and a forest on what it leaves, from the signs that correlate most.

    With more rows, leaves are larger and so steadier, and fewer trees are needed.
    """
    order, rows = _by_correlation(signs, wanted), len(signs)
    many = np.sort(order[: _MOST_LINEAR if rows > _MOST_LINEAR else None])
    few, taken = np.sort(order[:_MOST_SIGNS]), signs.take(many, axis=1)
    linear = RidgeCV(alphas=np.geomspace(0.01, 1000, 6)).fit(taken, wanted)
    left = wanted - linear.predict(taken).reshape(wanted.shape)
    plenty = max(rows / _PLENTY, 1) ** 0.5
    forest = ExtraTreesRegressor(
        max(round(_TREES / plenty), 8),
        min_samples_leaf=round(8 * plenty),
        max_features=0.5,
        random_state=seed,
        n_jobs=thread_count(None) if plenty > 1 else 1,
    )
    forest.fit(
        np.asfortranarray(signs[:, few], np.float32), left if left.shape[1] > 1 else left[:, 0]
    )
    guesses = linear.predict(at[:, many]), forest.set_params(n_jobs=1).predict(at[:, few])
    return np.sum([each.reshape(len(at), -1) for each in guesses], axis=0)


def _is_predictable(signs: np.ndarray, wanted: np.ndarray, seed: int) -> float:
    """Learns on half of the rows, and tests on the others whether that foretells `wanted`."""
    learnt = np.random.default_rng(seed).permutation(len(signs)) % 2 == 0
    guesses = _predicted(signs[learnt], wanted[learnt], signs[~learnt], seed)
    terms = ((guesses - guesses.mean(axis=0)) * (wanted - wanted.mean(axis=0))[~learnt]).sum(axis=1)
    return float(stats.norm.sf(terms.sum() / max(np.linalg.norm(terms), 1e-300)))


def jointly_differ(signs: np.ndarray, new: np.ndarray, seed: int) -> float:
    return _is_predictable(signs, new[:, None].astype(float), seed)


def responses_differ(
    cues: list[Cue], truth: np.ndarray, new: np.ndarray, seed: int
) -> tuple[float, list[float]]:
    """The p-value that, given the cues, the label does not depend on the sample; and each cue's.

    It is the generalised covariance measure (Shah and Peters, 2020): what the cues leave
    unexplained of the label and of the sample is uncorrelated, however the rows are weighted.
    """
    signs, wanted = np.hstack([cue.signs for cue in cues]), np.column_stack([new, truth[:, 1:]])
    left, order = wanted.astype(float), np.random.default_rng(seed).permutation(len(new))
    for held in (held[np.argsort(order)] for held in folds(new[order])):
        learnt, judged = signs[~held], signs[held]
        for part in (slice(0, 1), slice(1, None)):
            guesses = _predicted(learnt, wanted[~held, part], judged, seed)
            left[held, part] -= np.clip(guesses, 0, 1)
    products = left[:, :1] * left[:, 1:]

    def weighted(weights: np.ndarray) -> float:
        weights = weights - weights.mean(axis=0)
        return mean_is_zero((products[:, :, None] * weights[:, None]).reshape(len(new), -1))

    each = [weighted(cue.signs) for cue in cues]
    overall = [mean_is_zero(products), least_of(each), _is_predictable(signs, products, seed)]
    return least_of(overall), each


def associations(signs: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's z of the rank correlations (sign, class), and its variance. NaN is missing."""
    there, ranks = ~np.isnan(signs), pd.DataFrame(signs).rank().to_numpy()
    counts = there.sum(axis=0)[:, None]
    centred = np.where(there, ranks - (counts.T + 1) / 2, 0)
    totals = there.T @ truth
    spreads = (centred**2).sum(axis=0)[:, None] * totals * (1 - totals / np.maximum(counts, 1))
    correlations = centred.T @ truth / np.maximum(np.sqrt(spreads), 1e-9)
    variances = np.where(counts < 8, np.inf, 1.06 / np.maximum(counts - 3, 1))
    return np.arctanh(np.clip(correlations, -0.99, 0.99)), variances
