"""The terms of `effects` and of a `mixture`, and the numbers that go with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import NetworkError, listing, quote

PREVIOUS, SAME, NEAR, TWO_STEPS = "previous", "same", "near", "two_steps"
SUPPORT_EDGES = (4.0, 16.0, 64.0)  # of the count behind an event, by which a mixture's shares go


class Factor(NamedTuple):
    """A variable in a term: as it is at this event, or in the `way` named."""

    name: str
    way: str = ""

    def __str__(self) -> str:
        return f"{self.way} {self.name}" if self.way else self.name


Term = tuple[Factor, ...]
INTERCEPT: Term = ()


def term_name(term: Term) -> str:
    """How a term is known in files and views, such as "skill, known" or "previous goal"."""
    return ", ".join(map(str, term)) or "intercept"


def read_terms(written: Any, ways: tuple[str, ...], where: str) -> tuple[Term, ...]:
    """A list in which a term is a variable, a mapping of a way to one, or a list of those."""

    def factor(each: Any) -> Factor:
        way, name = next(iter(each.items())) if isinstance(each, Mapping) and each else ("", each)
        is_name = isinstance(name, str | int | float)
        if not is_name or (isinstance(each, Mapping) and (len(each) > 1 or way not in ways)):
            forms = listing(f"{{{way}: ...}}" for way in ways)
            raise NetworkError(f"{where}: {quote(each)} is not a variable, or one of {forms}.")
        return Factor(str(name), way)

    listed = written if isinstance(written, list | tuple) else [written]
    terms = tuple(
        tuple(map(factor, each)) if isinstance(each, list | tuple) else (factor(each),)
        for each in listed
    )
    seen = {term_name(INTERCEPT)}
    for term in terms:
        key = term_name(tuple(sorted(term)))
        if key in seen or len(set(term)) < len(term):
            raise NetworkError(f"{where}: {quote(term_name(term))} is there twice. Remove one.")
        seen.add(key)
    return terms


def describe_terms(terms: tuple[Term, ...]) -> list[Any]:
    written = [
        [{each.way: each.name} if each.way else each.name for each in term] for term in terms
    ]
    return [each[0] if len(each) == 1 else each for each in written]


class SparseRows(NamedTuple):
    """A matrix whose row r has `values[starts[r]:starts[r + 1]]`, in those rising `columns`."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Support(NamedTuple):
    """Which of a term's weights exist.

    `keys` (key, input) lists, in rising order, the combinations of the term's inputs that have
    weights. Each has a row for every joint state of the term's other variables. `starts` and
    `columns` say which of the variable's values each row covers; a `same` row has one weight.
    """

    keys: np.ndarray
    starts: np.ndarray
    columns: np.ndarray

    @classmethod
    def full(cls, rows: int, width: int) -> "Support":
        """Every weight of a term that names no input."""
        columns = np.tile(np.arange(width, dtype=np.int32), rows)
        return cls(np.zeros((1, 0), np.int32), np.arange(rows + 1) * width, columns)

    @property
    def rows(self) -> np.ndarray:
        """The row of each weight."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@dataclass(frozen=True, eq=False)
class Sparsity:
    """The support of the intercept and then of each term. The iterates of a fit share one."""

    supports: tuple[Support, ...]

    def __post_init__(self) -> None:
        for support in self.supports:
            for array in support:
                array.flags.writeable = False

    @cached_property
    def bounds(self) -> tuple[int, ...]:
        """Where each term's weights start, and where the last one's end."""
        return tuple(accumulate((len(each.columns) for each in self.supports), initial=0))

    def spans(self) -> Iterator[slice]:
        return map(slice, self.bounds, self.bounds[1:])


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The numbers of a variable's effects.

    `weights` lie term after term. `shrinkage` is each term's prior precision, where known. A fit
    also leaves the `information` that its `events` gave on each weight, so that the next can go on
    from it. `sd` is for the kinds that have one.
    """

    sparsity: Sparsity
    weights: np.ndarray
    shrinkage: tuple[float | None, ...] | None = None
    information: np.ndarray | None = None
    events: float = 0.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        for array in (self.weights, self.information):
            if array is not None:
                array.flags.writeable = False
