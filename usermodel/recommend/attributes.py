"""Columns that are fixed by the item or by the user, such as a genre or a city."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER

_LEAST_CHANGES = 5  # that a free column would show among an id's rows
_SLIPS = {ITEM: 0.25, USER: 0.03}  # the share of those that an attribute may show
_MANY, _TELLING = 20, 0.75  # values, as of a price; and the share at which those give an item away


class Attribute(NamedTuple):
    """The `values` of a `column` by the code of its `owner`. The last is -1, for the unknown."""

    column: int
    owner: int
    values: np.ndarray

    def is_shared(self) -> bool:
        """Unlike a title, which says no more than the id."""
        known = self.values[self.values >= 0]
        return len(np.unique(known)) <= 0.9 * len(known)


def _changes(groups: np.ndarray, values: np.ndarray) -> float:
    """How often two rows of a group differ in value, over how often they would by chance."""
    sizes, tallies = np.bincount(groups), np.bincount(values)
    pairs, counts = np.unique(groups.astype(np.int64) * len(tallies) + values, return_counts=True)
    owners = pairs // max(len(tallies), 1)
    differing = (counts * (sizes[owners] - counts) / sizes[owners]).sum()
    chance = 1 - ((tallies / max(len(values), 1)) ** 2).sum()
    expected = chance * (len(groups) - np.count_nonzero(sizes))
    return differing / expected if expected >= _LEAST_CHANGES else 1.0


def owners_in(codes: np.ndarray) -> dict[int, int]:
    """By column, the id that mostly fixes it."""
    owners: dict[int, int] = {}
    for column in range(FIRST_CONTEXT, codes.shape[1]):
        known = codes[codes[:, column] >= 0]
        values = known[:, column]
        changes = {owner: _changes(known[:, owner], values) for owner in _SLIPS}
        if fixing := [owner for owner in _SLIPS if changes[owner] <= _SLIPS[owner]]:
            owners[column] = min(fixing, key=changes.__getitem__)
        elif (
            values.max(initial=0) >= _MANY
            and min(changes[ITEM], _changes(values, known[:, ITEM])) <= _TELLING
        ):
            owners[column] = ITEM
    return owners


def blank_attributes(owners: Mapping[int, int]) -> list[Attribute]:
    return [Attribute(c, owner, np.full(1, -1, np.int32)) for c, owner in sorted(owners.items())]


def noted(
    attributes: Iterable[Attribute], tables: Sequence[np.ndarray], sizes: Sequence[int]
) -> list[Attribute]:
    """With each id's most usual value in the last of these tables of codes that has any."""
    found = []
    for column, owner, old in attributes:
        values = np.pad(old, (0, sizes[owner] + 1 - len(old)), constant_values=-1)
        for codes in tables:
            known, width = codes[(codes[:, [column, owner]] >= 0).all(axis=1)], sizes[column] + 1
            pairs, counts = np.unique(
                known[:, owner].astype(np.int64) * width + known[:, column], return_counts=True
            )
            pairs = pairs[np.argsort(-counts, stable=True)]
            ids, firsts = np.unique(pairs // width, return_index=True)
            values[ids] = pairs[firsts] % width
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


def situations_of(described: Sequence[Attribute], codes: np.ndarray) -> np.ndarray:
    """Rows without their items, and without those items' attributes."""
    return np.where(np.arange(codes.shape[1]) == ITEM, -1, emptied(described, codes))


def of_items(attributes: Iterable[Attribute]) -> list[Attribute]:
    return [each for each in attributes if each.owner == ITEM]
