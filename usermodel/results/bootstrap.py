"""Intervals and tests that resample users, since one user's events are not independent."""

from collections.abc import Callable
from math import ceil, isfinite, log10
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

_RESAMPLES, _AT_ONCE, LEVEL = 2000, 100, 0.95
_TAIL = (1 - LEVEL) / 2
_ROUNDING = 1e-10  # a smaller difference between two scores is that of arithmetic


class Estimate(NamedTuple):
    """A score, and its 95% interval."""

    value: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"

    def rounded(self, number: float | None = None) -> str:
        """The value, or a number beside it, to no more decimals than the interval justifies."""
        reach = (self.high - self.low) / 2
        # The last digit is about a third of the reach; with no interval, there are two digits.
        step = reach / 3 if reach > _ROUNDING else 0.099 * abs(self.value)
        decimals = ceil(-log10(step)) if step > _ROUNDING / 10 else 2
        shown = round(self.value if number is None else number, decimals) + 0.0
        return f"{shown:.{max(decimals, 0)}f}"

    def in_words(self) -> str:
        if not isfinite(self.high - self.low):
            return self.rounded()
        return f"{self.rounded()} ({self.rounded(self.low)} to {self.rounded(self.high)})"


def over_users(
    parts: np.ndarray, score: Callable[[np.ndarray], np.ndarray] = np.asarray, seed: int = 0
) -> Estimate:
    """A score of the mean of users' `parts` (user, ...). `score` maps (resample, ...) to numbers.

    The same seed draws the same users, so a score of two methods' parts gives a paired interval.
    Plain percentiles are too narrow for few users. These are widened to the tails at which a normal
    mean would get Student's interval. One user gives no interval.
    """
    value = float(score(parts.mean(axis=0)[None])[0])
    if len(parts) < 2:
        return Estimate(value, np.nan, np.nan)
    return Estimate(value, *_percentiles(parts, score, seed).tolist())


def _percentiles(
    parts: np.ndarray, score: Callable[[np.ndarray], np.ndarray], seed: int
) -> np.ndarray:
    users, random, scores = len(parts), np.random.default_rng(seed), []
    for _ in range(_RESAMPLES // _AT_ONCE):
        weights = random.multinomial(users, np.full(users, 1 / users), _AT_ONCE) / users
        scores.append(score(np.tensordot(weights, parts, 1)))
    tail = ndtr(np.sqrt(users / (users - 1)) * stdtrit(users - 1, _TAIL))
    return np.quantile(np.concatenate(scores), [tail, 1 - tail], axis=0)


def standard_error(influences: np.ndarray) -> np.ndarray:
    """Of each score, from `influences` (user, ...). One user gives NaN."""
    if len(influences) < 2:
        return np.full(influences.shape[1:], np.nan)
    return influences.std(axis=0, ddof=1) / np.sqrt(len(influences))


def effective_users(weights: np.ndarray) -> float:
    """Kish's count: how many users of equal weight would make a mean as sure as these do."""
    return float(weights.sum() ** 2 / (np.square(weights).sum() or 1))


def _freedom(effective: np.ndarray | float) -> np.ndarray:
    """Where a few users hold most events, the standard error rests on those few."""
    return np.maximum(np.subtract(effective, 1), 1)


def margins(influences: np.ndarray, effective: np.ndarray, seed: int) -> np.ndarray:
    """How far each score's interval reaches (down or up, score), from `influences` (user, score).

    The bootstrap follows a skew, but never passes the most extreme user, which two or three users
    need. So each end is the further of the bootstrap's and Student's for the `effective` users.
    """
    if len(influences) < 2:
        return np.full((2, influences.shape[1]), np.nan)
    student = -stdtrit(_freedom(effective), _TAIL) * standard_error(influences)
    return np.maximum(abs(_percentiles(influences, np.asarray, seed)), student)


def paired_test(
    difference: float, influences: np.ndarray, effective: float
) -> tuple[Estimate, float]:
    """Student's interval and two-sided p-value for a difference, from each user's influence on it.

    The p-value is never below the chance that every user favours the same side.
    """
    if np.isnan(error := float(standard_error(influences))):
        return Estimate(difference, np.nan, np.nan), 1.0
    reach = -float(stdtrit(freedom := _freedom(effective), _TAIL)) * error
    p_value = 2 * float(stdtr(freedom, -abs(difference) / max(error, _ROUNDING)))
    estimate = Estimate(difference, difference - reach, difference + reach)
    return estimate, max(p_value, 0.5 ** (len(influences) - 1))
