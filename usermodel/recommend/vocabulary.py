"""The names behind the codes of users, items and contexts."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import reduce
from itertools import product
from math import prod
from numbers import Real
from typing import Any

import numpy as np
import pyarrow.compute as pc

from usermodel.errors import LogError, UserModelError, quote, suggest
from usermodel.events.columns.labels import as_text, read_labels, undictionaried
from usermodel.events.log import Log
from usermodel.events.values import text_of
from usermodel.model.names import Names, loosen
from usermodel.recommend.headers import others_of, refuse_likely_ratings
from usermodel.recommend.ratings import FIRST_CONTEXT, IDS
from usermodel.results.belief import Belief

_MOST_SITUATIONS = 4096
_LEAST_CELLS = 100  # that show that a column's values do not repeat
_WHOLE, _DATE = re.compile(r"-?\d+\.0"), re.compile(r"\d{4}-\d\d-\d\d")


def _key(place: int, text: str) -> str:
    """What the ways to write one value have in common. An id keeps its case."""
    if place < FIRST_CONTEXT:
        return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text) else text
    if _DATE.match(text):
        with suppress(ValueError):
            return str(datetime.fromisoformat(text))
    return loosen(text)


def _is_many(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _chances_of(name: str, given: Any) -> Mapping[Any, Any]:
    if not _is_many(given):
        return {given: 1}
    if isinstance(given, Mapping) and all(
        isinstance(c, Real) and float(c) >= 0 for c in given.values()
    ):
        return given
    raise UserModelError(f"Give {quote(name)} one value, or map values to chances of 0 or more.")


class Vocabulary:
    """The values of each column: the user, the item, then the contexts."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        self.names: dict[str, list[str]] = {column: [] for column in columns}
        self._numbers: list[dict[str, int]] = [{} for _ in columns]

    @property
    def sizes(self) -> list[int]:
        return list(map(len, self.names.values()))

    @classmethod
    def for_log(cls, log: Log, context: Sequence[str] | None, *sides: Log) -> "Vocabulary":
        """Of a table to fit, with the contexts that are named, or else all its other columns."""
        others = others_of(log, context or ())
        for name in context or ():
            if log.find(name) not in others:
                raise LogError(f"{quote(name)} is no context. {suggest(name, others)}")
        if context is None:
            refuse_likely_ratings(log)
        else:
            others = list({log.find(name): name for name in context}.values())
        known = set(map(loosen, others))
        others += [name for side in sides for name in others_of(side) if loosen(name) not in known]
        return reduce(cls.grown, (log, *sides), cls([*IDS, *others]))

    def code(self, place: int, value: Any) -> int:
        if _is_many(value):
            raise UserModelError(f"Give one {self.columns[place]}, not {quote(value)}.")
        return self._find(place, text_of(value))

    def _find(self, place: int, text: str) -> int:
        numbers = self._numbers[place]
        return numbers[text] if text in numbers else numbers.get(_key(place, text), -1)

    def extended(self, new: Mapping[str, Sequence[str]]) -> "Vocabulary":
        """With these values after its own. A column that gains none is shared."""
        wider = Vocabulary(self.columns)
        wider.names, wider._numbers = dict(self.names), list(self._numbers)
        for place, (column, old) in enumerate(self.names.items()):
            if texts := new.get(column):
                numbers = wider._numbers[place] = self._numbers[place].copy()
                wider.names[column] = [*old, *texts]
                for number, text in enumerate(texts, len(old)):
                    numbers[text] = number
                    numbers.setdefault(_key(place, text), number)
        return wider

    def grown(self, log: Log) -> "Vocabulary":
        """With the table's new values. A context whose first values hardly repeat, such as a row's
        id or a review, gets none: they would make every situation look new.
        """
        new = {}
        for place, name in enumerate(self.columns):
            if not (column := log.find(name)):
                continue
            coded = undictionaried(log.arrow(column)).dictionary_encode(null_encoding="encode")
            texts = as_text(coded.dictionary)
            empty = texts.is_null().to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]
            if place < FIRST_CONTEXT and empty.any():
                raise log.error(empty, f"the {name} is empty. Name it, or remove the row.")
            distinct, filled = pc.unique(texts).drop_null(), len(empty) - empty.sum()
            unique = filled >= _LEAST_CELLS and len(distinct) > 0.9 * filled
            if place >= FIRST_CONTEXT and unique and not self.names[name]:
                continue
            found = distinct.to_pylist()
            if self.names[name]:
                found = [text for text in found if self._find(place, text) < 0]
            if place >= FIRST_CONTEXT:
                found = list({_key(place, text): text for text in found}.values())
            new[name] = found
        return self.extended(new)

    def encode(self, log: Log) -> np.ndarray:
        codes = np.full((len(log), len(self.columns)), -1, np.int32)
        for place, column in enumerate(map(log.find, self.columns)):
            if column and self._numbers[place]:
                numbers, distinct = read_labels(log, column)
                found = [self._find(place, text or "") for text in as_text(distinct).to_pylist()]
                codes[:, place] = np.array([*found, -1])[numbers]
        return codes

    def situations(
        self, context: Any, filters: Collection[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Codes with no user or item for each situation that a context allows, and its chance.

        A column among the `filters` must be given a value that is known.
        """
        if context is not None and not hasattr(context, "keys"):
            raise UserModelError(f"A context maps names to values, unlike {quote(context)}.")
        context = {} if context is None else context
        contexts = Names(self.columns[FIRST_CONTEXT:])
        found = {name: contexts.find(name) for name in context.keys()}  # noqa: SIM118, a Series
        names = {name: place + FIRST_CONTEXT for name, place in found.items() if place is not None}
        strays = [] if isinstance(context, Belief) and names else found.keys() - names
        for name in sorted(strays, key=str):
            raise UserModelError(f"{quote(name)} is no context. {suggest(name, contexts.names)}")
        given = [_chances_of(name, context[name]) for name in names]
        if prod(map(len, given)) > _MOST_SITUATIONS:
            raise UserModelError(f"The context has over {_MOST_SITUATIONS:,} combinations.")
        chances = np.array([prod(each) for each in product(*(c.values() for c in given))], float)
        chances = context.array(*names).ravel() if isinstance(context, Belief) else chances
        if not 0 < chances.sum() < np.inf:
            raise UserModelError("A context's chances must be finite, and not all 0.")
        codes = np.full((len(chances), len(self.columns)), -1, np.int32)
        options = [[self.code(p, v) for v in c] for p, c in zip(names.values(), given, strict=True)]
        for (name, place), values, known in zip(names.items(), given, options, strict=True):
            if place in filters and max(known) < 0 and any(map(text_of, values)):
                wrong = next(iter(values))
                hint = suggest(wrong, self.names[self.columns[place]])
                raise UserModelError(f"No item has the {quote(name)} {quote(wrong)}. {hint}")
        codes[:, list(names.values())] = list(product(*options))
        return codes[chances > 0], chances[chances > 0] / chances.sum()
