"""The axes of a term: which of its factors are inputs, and how many levels each has."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from usermodel.model.terms import INTERCEPT, SAME, Factor, Term
from usermodel.model.variable import Variable


class TermShape(NamedTuple):
    """`inputs` choose a key, and `modelled` factors a row of that key. `same` is an input too."""

    term: Term
    inputs: tuple[Variable, ...]
    modelled: tuple[Factor, ...]
    modelled_sizes: tuple[int, ...]
    same: Variable | None

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(max(len(each.levels), 1) for each in self.inputs)

    @property
    def rows_per_key(self) -> int:
        return prod(self.modelled_sizes)

    def width(self, variable: Variable) -> int:
        """The most weights in one row, for the variable that has this term."""
        return 1 if self.same or not variable.discrete else variable.size

    def key_numbers(self, keys: np.ndarray) -> np.ndarray:
        """Each key as one number, in the same order."""
        if not self.inputs:
            return np.zeros(len(keys), np.int64)
        return np.asarray(np.ravel_multi_index(tuple(keys.T), self.sizes), np.int64)

    def keys_of(self, numbers: np.ndarray) -> np.ndarray:
        if not self.inputs:
            return np.zeros((len(numbers), 0), np.int32)
        return np.column_stack(np.unravel_index(numbers, self.sizes)).astype(np.int32)


def shapes_of(variable: Variable, variables: Mapping[str, Variable]) -> list[TermShape]:
    """The intercept's shape, and then each term's."""

    def shape(term: Term) -> TermShape:
        same = next((variables[each.name] for each in term if each.way == SAME), None)
        inputs = [variables[each.name] for each in term if each.way != SAME]
        modelled = tuple(each for each in term if not variables[each.name].is_input)
        sizes = tuple(variables[each.name].size for each in modelled)
        return TermShape(term, tuple(v for v in inputs if v.is_input), modelled, sizes, same)

    return [shape(term) for term in (INTERCEPT, *variable.effects)]


def positions_among(levels: Sequence[str], variable: Variable) -> np.ndarray:
    """Which of the variable's states each of an input's levels is, or -1."""
    if levels is variable.states:
        return np.arange(len(levels), dtype=np.int32)
    return np.array([variable.names.exact.get(level, -1) for level in levels], np.int32)
