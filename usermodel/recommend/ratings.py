"""Ratings as coded arrays, and the names behind the codes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, UserModelError, quote, suggest
from usermodel.events.columns import as_text, read_labels
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log, Table
from usermodel.events.numbers import read_numbers
from usermodel.events.values import text_of
from usermodel.model.names import Names, loosen
from usermodel.model.schema import LogKeys
from usermodel.results.belief import Belief

USER, ITEM, FIRST_CONTEXT = 0, 1, 2  # columns of the codes
RESERVED = ("user", "item", "rating", "timestamp")
_MOST_SITUATIONS = 4096


class Ratings(NamedTuple):
    """`codes` is (row, column), with -1 for what is unknown."""

    codes: np.ndarray
    values: np.ndarray

    def take(self, rows: Any) -> "Ratings":
        return Ratings(self.codes[rows], self.values[rows])

    def joined(self, other: "Ratings") -> "Ratings":
        return Ratings(np.vstack([self.codes, other.codes]), np.append(self.values, other.values))


def open_ratings(source: Table | Log) -> Log:
    log = Log.of(source, Reading(LogKeys(), RESERVED))
    for name in RESERVED[:2]:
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
    return np.array(values, float)


class Vocabulary:
    """The values of each column: the user, the item, then the contexts. Ids are exact text."""

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self.names = {column: list(values) for column, values in names.items()}
        self.columns, self.sizes = list(names), [len(values) for values in names.values()]

    @classmethod
    def for_log(cls, log: Log, context: Sequence[str] | None) -> "Vocabulary":
        taken = {*map(log.find, RESERVED)}
        others = [
            c for c in log.columns if c not in taken and not c.startswith(("(col", "Unnamed"))
        ]
        for name in context or ():
            if log.find(name) not in others:
                raise LogError(f"{quote(name)} is no context. {suggest(name, others)}")
        return cls(dict.fromkeys([*RESERVED[:2], *(others if context is None else context)], ()))

    @cached_property
    def _numbers(self) -> list[dict[str, int]]:
        return [
            {self._key(place, name): number for number, name in enumerate(names)}
            for place, names in enumerate(self.names.values())
        ]

    @staticmethod
    def _key(place: int, text: str) -> str:
        return text if place < FIRST_CONTEXT else loosen(text)

    def code(self, place: int, value: Any) -> int:
        return self._numbers[place].get(self._key(place, text_of(value)), -1)

    def grown(self, log: Log) -> "Vocabulary":
        names = {}
        for place, (name, old) in enumerate(self.names.items()):
            column = log.find(name)
            texts = as_text(log.arrow(column)) if column else pa.array([], pa.string())
            if place < FIRST_CONTEXT and texts.null_count:
                empty = texts.is_null().to_numpy(zero_copy_only=False)
                raise log.error(empty, f"the {name} is empty. Name it, or remove the row.")
            found = {self._key(place, t): t for t in pc.unique(texts).drop_null().to_pylist()}
            names[name] = [
                *old,
                *(t for key, t in found.items() if key not in self._numbers[place]),
            ]
        return Vocabulary(names)

    def encode(self, log: Log) -> np.ndarray:
        codes = np.full((len(log), len(self.columns)), -1, np.int32)
        for place, column in enumerate(map(log.find, self.columns)):
            if column:
                numbers, distinct = read_labels(log, column)
                texts = [*as_text(distinct).to_pylist(), None]
                codes[:, place] = np.array([self.code(place, text) for text in texts])[numbers]
        return codes

    def situations(self, user: Any, context: Any) -> tuple[np.ndarray, np.ndarray]:
        """Codes with no item for each situation that a context could be, and their chances."""
        contexts = Names(self.columns[FIRST_CONTEXT:])
        found = {name: contexts.find(name) for name in context or ()}
        names = {name: place + FIRST_CONTEXT for name, place in found.items() if place is not None}
        strays = [] if isinstance(context, Belief) and names else found.keys() - names
        for name in sorted(strays):
            raise UserModelError(f"{quote(name)} is no context. {suggest(name, contexts.names)}")
        given = [context[n] if isinstance(context[n], Mapping) else {context[n]: 1} for n in names]
        if prod(map(len, given)) > _MOST_SITUATIONS:
            raise UserModelError(f"The context has over {_MOST_SITUATIONS:,} combinations.")
        chances = np.array([prod(each) for each in product(*(c.values() for c in given))], float)
        chances = context.array(*names).ravel() if isinstance(context, Belief) else chances
        if not (chances >= 0).all() or not 0 < chances.sum() < np.inf:
            raise UserModelError("A context's chances must be 0 or more, and not all 0.")
        codes = np.full((len(chances), len(self.columns)), -1, np.int32)
        codes[:, USER] = self.code(USER, user)
        options = [[self.code(p, v) for v in c] for p, c in zip(names.values(), given, strict=True)]
        codes[:, list(names.values())] = list(product(*options))
        return codes[chances > 0], chances[chances > 0] / chances.sum()


def with_unused(ratings: Ratings, items: int, random: np.random.Generator) -> Ratings:
    """For implicit feedback: beside each use, three random items in its place, worth 0."""
    codes = np.repeat(ratings.codes, 3, axis=0)
    codes[:, ITEM] = random.integers(items, size=len(codes))
    return ratings.joined(Ratings(codes, np.zeros(len(codes))))
