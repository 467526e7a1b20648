"""What every file format holds: variables' states, and a table for each, given its parents."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import NetworkError, TooLargeError, listing, quote, suggest
from usermodel.model.file.nested_tables import read_number
from usermodel.model.limits import MAX_PARENTS, MAX_TABLE

States = Mapping[str, tuple[str, ...]]


class Conditional(NamedTuple):
    """`table` has axes (*parents, own states)."""

    states: tuple[str, ...]
    parents: tuple[Any, ...]
    table: np.ndarray


def by_name(pairs: Iterable[tuple[str, Any]], what: str) -> dict[str, Any]:
    """The pairs as a mapping, if no name comes twice."""
    found = {}
    for name, value in pairs:
        if name in found:
            raise NetworkError(f"{quote(name)} has more than one {what}. Remove one.")
        found[name] = value
    return found


def shape_of(name: str, parents: Sequence[str], states: States) -> tuple[int, ...]:
    """The shape of a variable's table, checked before memory is taken."""
    for each in (*parents, name):
        if each not in states:
            raise NetworkError(
                f"the table of {quote(name)} refers to {quote(each)}, which is not in the file. "
                + suggest(each, states)
            )
        if not states[each]:
            raise NetworkError(f"{quote(each)} has no states.")
    if len(set(parents)) < len(parents):
        raise NetworkError(f"the table of {quote(name)} names a parent twice.")
    shape = tuple(len(states[each]) for each in (*parents, name))
    if len(parents) > MAX_PARENTS or prod(shape) > MAX_TABLE:
        raise TooLargeError(
            f"the table of {quote(name)} passes the limit of {MAX_PARENTS} parents or "
            f"{MAX_TABLE:,} numbers."
        )
    return shape


def read_numbers(name: str, words: Sequence[Any], shape: Sequence[int]) -> np.ndarray:
    """Some of a variable's numbers as an array of this shape. The last axis changes fastest."""
    if len(words) != prod(shape):
        raise NetworkError(f"the node {quote(name)} has {len(words)} numbers, not {prod(shape)}.")
    where = f"node {quote(name)}"
    return np.reshape([read_number(word, where) for word in words], shape)


def complete(states: States, tables: Mapping[str, Conditional]) -> dict[str, Conditional]:
    """The tables in the order in which the variables were declared, if each has one."""
    if not states:
        raise NetworkError("the file declares no variables.")
    if lacking := [name for name in states if name not in tables]:
        raise NetworkError(f"there is no table for {listing(lacking)}. Is the file whole?")
    return {name: tables[name] for name in states}


def cannot_hold(name: str | None, what: str) -> NetworkError:
    return NetworkError(f"{quote(name)} is or has {what}, which a network cannot hold.")
