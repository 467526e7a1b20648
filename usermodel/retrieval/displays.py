"""Choosing the display whose outcome is expected to tell most about the target."""

import numpy as np
from scipy.special import entr

from usermodel.results.ranking import largest
from usermodel.retrieval.space import FeatureSpace

_TARGETS, _CANDIDATES, _PASSES = 400, 120, 2


def most_telling(
    space: FeatureSpace,
    chances: np.ndarray,
    count: int,
    view: int,
    temperature: float,
    start: float,
) -> np.ndarray:
    """Swaps one image at a time for the best candidate, judged on a sample of likely targets.

    `start`, from 0 to 1, places the evenly spaced sample. A display that holds the target ends all
    doubt, and so gains the whole entropy.
    """
    totals = np.cumsum(chances)
    drawn = np.searchsorted(totals, (np.arange(_TARGETS) + start) / _TARGETS * totals[-1], "right")
    targets, counts = np.unique(drawn, return_counts=True)
    top = largest(chances, max(_CANDIDATES // 2, count))
    spread = drawn[:: 2 * _TARGETS // _CANDIDATES]
    pool = np.append(top[chances[top] > 0], np.setdiff1d(spread, top))
    distances = np.sqrt(space.squared(pool, targets)[view])
    pulls = np.exp(np.maximum((distances.min(axis=0) - distances) / temperature, -60), dtype=float)
    ending = chances[pool] * (entr(chances.astype(np.float32)).sum() + 1)
    shown, weights = list(range(min(count, len(pool)))), counts / _TARGETS
    for slot in list(range(len(shown))) * _PASSES:
        others = shown[:slot] + shown[slot + 1 :]
        sums = pulls + pulls[others].sum(axis=0)  # (candidate, target)
        own, outcomes = pulls / sums, (weights / sums) @ pulls[others].T
        logs = (entr(pulls) + entr(pulls[others]).sum(axis=0)) / sums + np.log(sums)
        gain = entr(outcomes).sum(axis=1) + entr(own @ weights) - logs @ weights + ending
        gain[others] = -np.inf
        shown[slot] = int(gain.argmax())
    return pool[shown]
