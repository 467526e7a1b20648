"""Ratings, from a table to coded arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import LogError, quote, suggest
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log, Table
from usermodel.model.schema import LogKeys

USER, ITEM, FIRST_CONTEXT = 0, 1, 2  # columns of the codes
MAX_RATING = 1e30  # in size, so that single precision holds its products with factors
RESERVED = ("user", "item", "rating", "timestamp")
ROW_NUMBERS = ("(col", "Unnamed", "__index_level_")  # how the name of a saved index begins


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


def open_ratings(source: Table | Log, needs: tuple[str, ...] = RESERVED[:2]) -> Log:
    log = Log.of(source, Reading(LogKeys(), RESERVED))
    for name in needs:
        if not log.find(name):
            raise LogError(f"{log.name} has no column {quote(name)}. {suggest(name, log.columns)}")
    return log


def values_of(log: Log) -> np.ndarray:
    """Without a column of ratings, each row is a use, worth 1."""
    if not len(log):
        raise LogError(f"{log.name} has no rows.")
    if not (column := log.find("rating")):
        return np.ones(len(log))
    values = read_numbers(log, column, None)
    if (wrong := ~np.isfinite(values)).any():
        raise log.error(wrong, "the rating is empty or infinite. Give one, or remove the row.")
    if (wrong := np.abs(values) > MAX_RATING).any():
        raise log.error(wrong, f"the rating is beyond ±{MAX_RATING:g}, which is the limit.")
    return np.array(values, float)


def are_uses(values: np.ndarray) -> bool:
    """Ratings that are all 1 say only what was used."""
    return bool((values == 1).all())


def with_unused(ratings: Ratings, items: int, random: np.random.Generator) -> Ratings:
    """For implicit feedback: beside each use, three random items in its place, worth 0."""
    codes = np.repeat(ratings.codes[ratings.values == 1], 3, axis=0)
    codes[:, ITEM] = random.integers(items, size=len(codes))
    return ratings.joined(Ratings(codes, np.zeros(len(codes))))
