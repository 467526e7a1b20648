"""Columns that are fixed by the item or by the user, such as a genre or a city."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER

_LEAST_CHANGES = 5  # that a free column would show among an id's rows
_SLIPS = 0.03  # the share of those that an attribute may show


class Attribute(NamedTuple):
    """The `values` of a `column` by the code of its `owner`. The last is -1, for the unknown."""

    column: int
    owner: int
    values: np.ndarray

    def is_shared(self) -> bool:
        """Unlike a title, which says no more than the id."""
        known = self.values[self.values >= 0]
        return len(np.unique(known)) <= 0.9 * len(known)


def owners_in(codes: np.ndarray) -> dict[int, int]:
    """By column, the id whose rows nearly all agree on it, and would not by chance."""
    owners: dict[int, int] = {}
    for column in range(FIRST_CONTEXT, codes.shape[1]):
        known = np.flatnonzero(codes[:, column] >= 0)
        values = codes[known, column]
        chance = 1 - ((np.bincount(values) / max(len(values), 1)) ** 2).sum()
        for owner in (ITEM, USER):
            order = np.argsort(ids := codes[known, owner], stable=True)
            again, changes = np.diff(ids[order]) == 0, np.diff(values[order]) != 0
            expected = chance * again.sum()
            if expected >= _LEAST_CHANGES and (again & changes).sum() <= _SLIPS * expected:
                owners.setdefault(column, owner)
    return owners


def blank_attributes(owners: Mapping[int, int]) -> list[Attribute]:
    return [Attribute(c, owner, np.full(1, -1, np.int32)) for c, owner in sorted(owners.items())]


def noted(
    attributes: Iterable[Attribute], tables: Sequence[np.ndarray], sizes: Sequence[int]
) -> list[Attribute]:
    """With what these tables of codes show. A later value takes an earlier one's place."""
    found = []
    for column, owner, old in attributes:
        values = np.pad(old, (0, sizes[owner] + 1 - len(old)), constant_values=-1)
        for codes in tables:
            latest = np.flatnonzero((codes[:, [column, owner]] >= 0).all(axis=1))[::-1]
            ids, firsts = np.unique(codes[latest, owner], return_index=True)
            values[ids] = codes[latest[firsts], column]
        found.append(Attribute(column, owner, values))
    return found


def filled(attributes: Sequence[Attribute], codes: np.ndarray) -> np.ndarray:
    """With each attribute that a row leaves empty taken from its user or item."""
    codes = codes.copy() if attributes else codes
    for column, owner, values in attributes:
        np.copyto(codes[:, column], values[codes[:, owner]], where=codes[:, column] < 0)
    return codes


def emptied(attributes: Sequence[Attribute], codes: np.ndarray) -> np.ndarray:
    codes = codes.copy() if attributes else codes
    codes[:, [each.column for each in attributes]] = -1
    return codes


def of_items(attributes: Iterable[Attribute]) -> list[Attribute]:
    return [each for each in attributes if each.owner == ITEM]
