"""Whether cues, or labels given cues, differ between two samples. `new` marks the second."""

import numpy as np
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from usermodel.transfer.members import folds
from usermodel.transfer.samples import Cue

_TREES = 40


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


def values_differ(cue: Cue, new: np.ndarray) -> float:
    there = cue.bins >= 0
    if len(set(new[there])) < 2 or len(set(cue.bins[there])) < 2:
        return 1.0
    if cue.ordered:
        old_values, new_values = cue.signs[there & ~new, 0], cue.signs[there & new, 0]
        return float(stats.ks_2samp(old_values, new_values, method="asymp").pvalue)
    return least_of([shares_differ(each > 0, new[there]) for each in cue.signs[there].T])


def shares_differ(marked: np.ndarray, new: np.ndarray) -> float:
    table = np.bincount(2 * new + marked, minlength=4).reshape(2, 2)
    return float(stats.fisher_exact(table).pvalue)


def _predicted(signs: np.ndarray, wanted: np.ndarray, at: np.ndarray, seed: int) -> np.ndarray:
    """A linear fit, and a forest on what it leaves."""
    linear = RidgeCV(alphas=np.geomspace(0.01, 1000, 6)).fit(signs, wanted)
    left = wanted - linear.predict(signs).reshape(wanted.shape)
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=8, max_features=0.5, random_state=seed)
    forest.fit(signs, left if left.shape[1] > 1 else left[:, 0])
    return linear.predict(at).reshape(len(at), -1) + forest.predict(at).reshape(len(at), -1)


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
        for part in (slice(0, 1), slice(1, None)):
            guesses = _predicted(signs[~held], wanted[~held, part], signs[held], seed)
            left[held, part] -= np.clip(guesses, 0, 1)
    products = left[:, :1] * left[:, 1:]

    def weighted(weights: np.ndarray) -> float:
        weights = weights - weights.mean(axis=0)
        return mean_is_zero((products[:, :, None] * weights[:, None]).reshape(len(new), -1))

    each = [weighted(cue.signs) for cue in cues]
    overall = [mean_is_zero(products), least_of(each), _is_predictable(signs, products, seed)]
    return least_of(overall), each


def associations(cue: Cue, truth: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's z of each sign's correlation with each class, in these rows, and its variance."""
    rows = rows & (cue.bins >= 0)
    signs, classes, count = cue.signs[rows], truth[rows], rows.sum()
    if count < 8:
        return np.zeros(signs.shape[1] * truth.shape[1]), np.array(np.inf)
    signs = stats.rankdata(signs, axis=0)
    first, second = (
        (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9) for x in (signs, classes)
    )
    return np.arctanh(np.clip(first.T @ second / count, -0.99, 0.99)).ravel(), 1.06 / (count - 3)
