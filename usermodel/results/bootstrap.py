"""Intervals that resample users, since one user's events are not independent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

_RESAMPLES, _AT_ONCE, _LEVEL = 2000, 100, 0.95


class Estimate(NamedTuple):
    """A score, and its 95% interval."""

    value: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def over_users(
    parts: np.ndarray, score: Callable[[np.ndarray], np.ndarray] = np.asarray, seed: int = 0
) -> Estimate:
    """A score of the mean of users' `parts` (user, ...). `score` maps (resample, ...) to numbers.

    The same seed draws the same users, so a score of two methods' parts gives a paired interval.
    Plain percentiles are too narrow for few users. These are widened to the tails at which a normal
    mean would get Student's interval. One user gives no interval.
    """
    users, random = len(parts), np.random.default_rng(seed)
    value = float(score(parts.mean(axis=0)[None])[0])
    if users < 2:
        return Estimate(value, np.nan, np.nan)
    scores = []
    for _ in range(_RESAMPLES // _AT_ONCE):
        weights = random.multinomial(users, np.full(users, 1 / users), _AT_ONCE) / users
        scores.append(score(np.tensordot(weights, parts, 1)))
    tail = ndtr(np.sqrt(users / (users - 1)) * stdtrit(users - 1, (1 - _LEVEL) / 2))
    return Estimate(value, *np.quantile(np.concatenate(scores), [tail, 1 - tail]).tolist())
