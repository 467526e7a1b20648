"""The share of a user's next use that each item would get, from tastes, lifts and ratings."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from usermodel.recommend.lists.tastes import MEMBERS, Tastes
from usermodel.recommend.lists.usage import Histories, Usage
from usermodel.recommend.ratings import FIRST_CONTEXT

# The places in a blend, after the members. Then comes a power for each column, and for the rating.
FLOOR, SITUATED, TILT, TAIL, POWERS = range(MEMBERS, MEMBERS + 5)
MOST_STEP = 4.0
CELLS = 2**19  # of (situation, item), that are scored at a time
_LEAST_BLOCK = 32  # situations


def block_of(items: int) -> int:
    return max(CELLS // items, _LEAST_BLOCK)


def log_over_even(shares: np.ndarray, items: int) -> np.ndarray:
    return np.log(np.maximum(shares * float(items), 1e-30))


class Blend(NamedTuple):
    """Weights, as the logs of their ratios to the usual ones."""

    steps: np.ndarray

    @property
    def members(self) -> np.ndarray:
        weights = np.exp(self.steps[:MEMBERS])
        return weights / weights.sum()

    @property
    def situated(self) -> float:
        return float(np.exp(self.steps[SITUATED]))

    @property
    def powers(self) -> np.ndarray:
        return 0.6 * np.exp(self.steps[POWERS:])

    def leaning(self, popularity: np.ndarray, is_tail: np.ndarray) -> np.ndarray:
        """What a taste is multiplied by, given the log of an item's share over the largest."""
        tilt, tail = 0.1 * float(self.steps[TILT] - 1), np.float32(0.2 + 0.3 * self.steps[TAIL])
        return np.exp(tilt * popularity + tail * is_tail)

    def floored(self, tastes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """In place, with the uses that anyone might make. Nothing is left impossible."""
        floor = 0.3 * float(np.exp(self.steps[FLOOR])) * shares
        tastes += floor
        return np.maximum(tastes, 0.1 * floor, out=tastes)


def standing(tastes: Tastes, usage: Usage) -> tuple[np.ndarray, np.ndarray]:
    """The arguments of `Blend.leaning`, by item."""
    is_tail = np.ones(len(usage.shares), bool)
    is_tail[tastes.head] = False
    return np.log(usage.shares / usage.shares.max()), is_tail


def log_factors(
    usage: Usage, situations: np.ndarray, histories: Histories, liking: np.ndarray | None
) -> Iterator[tuple[int, np.ndarray]]:
    """Each that there is, after the number of its power. `liking` is a rating in deviations."""
    for column in range(FIRST_CONTEXT, len(usage.sizes)):
        if usage.sizes[column]:
            yield column - FIRST_CONTEXT, usage.log_lifts(column, situations, histories)
    if liking is not None:
        yield len(usage.sizes) - FIRST_CONTEXT, np.clip(liking, -5, 5).astype(np.float32)


def weighed(scores: np.ndarray, logs: Iterable[np.ndarray]) -> np.ndarray:
    if type(total := sum(logs)) is int:
        return scores
    total = np.asarray(total)
    return scores * np.exp(np.maximum(total - total.max(axis=1, keepdims=True), -600), dtype=float)


class Ranker(NamedTuple):
    """Users with no history have the `cold` blend. `odds` are the slope and the level by which the
    log of an item's share over an even one gives the log-odds of a use: for an item that is new to
    the user, and for one that is not.
    """

    tastes: Tastes
    warm: Blend
    cold: Blend
    odds: np.ndarray

    def scores(
        self, usage: Usage, situations: np.ndarray, histories: Histories, liking: np.ndarray | None
    ) -> np.ndarray:
        """(situation, item), positive and in proportion to the shares."""
        warm, values = self.warm, histories.weights + self.warm.situated * histories.situated
        rows = histories.starts, histories.items, values
        found = self.tastes.scores(rows, warm.members.tolist(), len(usage.shares))
        found *= warm.leaning(*standing(self.tastes, usage))
        found[histories.cells] += values
        is_warm = np.bincount(histories.cells[0], values > 0, len(situations))[:, None] > 0
        powers = np.where(is_warm, warm.powers, self.cold.powers).astype(np.float32)
        factors = log_factors(usage, situations, histories, liking)
        return weighed(warm.floored(found, usage.shares), (powers[:, [n]] * f for n, f in factors))

    def chance(self, shares: np.ndarray, is_seen: np.ndarray, items: int) -> np.ndarray:
        """That an item with such a share is used, and is not one of three random ones."""
        slopes, levels = self.odds.T[:, is_seen.astype(int)]
        return expit(slopes * log_over_even(shares, items) + levels)
