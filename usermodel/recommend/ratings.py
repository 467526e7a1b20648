"""Ratings, from a table to coded arrays."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import LogError
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.log import Log

USER, ITEM, FIRST_CONTEXT = 0, 1, 2  # columns of the codes
MAX_RATING = 1e30  # in size, so that single precision holds its products with factors
IDS = ("user", "item")
_DISLIKED, _SHUNNED = 0.5, -0.3  # the weights of a rating below the mean, and of a use of 0
_CONFIDENCE = 0.1  # the power of a count that is its weight


class Ratings(NamedTuple):
    """`codes` is (row, column), with -1 for what is unknown."""

    codes: np.ndarray
    values: np.ndarray

    def take(self, rows: Any) -> "Ratings":
        return Ratings(self.codes[rows], self.values[rows])

    def within(self, sizes: Sequence[int]) -> bool:
        """Whether each row has a user and an item, and each code is one of its column's."""
        codes = self.codes
        if codes.shape != (len(self.values), len(sizes)):
            return False
        least = np.where(np.arange(len(sizes)) < FIRST_CONTEXT, 0, -1)
        return bool((codes >= least).all() and (codes < sizes).all())

    def joined(self, other: "Ratings") -> "Ratings":
        return Ratings(np.vstack([self.codes, other.codes]), np.append(self.values, other.values))


def values_of(log: Log, contexts: Collection[str] = ()) -> np.ndarray:
    """The ratings, or else the counts. With neither, each row is a use, worth 1."""
    if not len(log):
        raise LogError(f"{log.name} has no rows.")
    column = "rating" if "rating" in log.columns else "count"
    if column not in log.columns or column in contexts:
        return np.ones(len(log))
    values = read_numbers(log, column, None)
    if (wrong := ~np.isfinite(values)).any():
        raise log.error(wrong, f"the {column} is empty or infinite. Give one, or remove the row.")
    if (wrong := np.abs(values) > MAX_RATING).any():
        raise log.error(wrong, f"the {column} is beyond ±{MAX_RATING:g}, which is the limit.")
    if column == "count" and (wrong := values < 0).any():
        raise log.error(wrong, "the count is below 0. Remove the row.")
    return np.array(values, float)


def are_uses(log: Log, values: np.ndarray) -> bool:
    """Ratings that are all 1 say only what was used."""
    return "rating" not in log.columns or bool((values == 1).all())


def are_counts(values: np.ndarray) -> bool:
    """Ratings of 1 or more that have a long tail upwards, as no scale of stars has."""
    if values.min() < 1 or values.min() == values.max():
        return False
    return bool((((values - values.mean()) / values.std()) ** 3).mean() > 2)


class Feedback(NamedTuple):
    """How a row's value says that its item is wanted. `usual` is a mean rating or median count."""

    counts: bool
    usual: float

    @classmethod
    def of(cls, values: np.ndarray, implicit: bool) -> "Feedback":
        if implicit or are_counts(values):
            return cls(True, float(np.median(values[values > 0])) if values.any() else 1.0)
        return cls(False, float(min(values.mean(), values.max())))  # a mean can round upwards

    def liked(self, values: np.ndarray) -> np.ndarray:
        return values > 0 if self.counts else values >= self.usual

    def weights(self, values: np.ndarray) -> np.ndarray:
        if self.counts:
            ratios = np.clip(values, 1e-3 * self.usual, 1e3 * self.usual) / self.usual
            return np.where(values > 0, ratios**_CONFIDENCE, _SHUNNED).astype(np.float32)
        return np.where(self.liked(values), np.float32(1), np.float32(_DISLIKED))


def with_unused(ratings: Ratings, items: int, random: np.random.Generator) -> Ratings:
    """For implicit feedback: beside each use, three random items in its place, worth 0."""
    codes = np.repeat(ratings.codes[ratings.values > 0], 3, axis=0)
    codes[:, ITEM] = random.integers(items, size=len(codes))
    uses = ratings._replace(values=1.0 * (ratings.values > 0))
    return uses.joined(Ratings(codes, np.zeros(len(codes))))
