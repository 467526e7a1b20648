"""One number for each combination of some columns' codes."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM


@cache
def _multiplier(column: int) -> np.int64:
    """Fixed for good, since saved models hold the keys. An item counts once, so that the keys of
    one combination's items lie together.
    """
    mixed = pow(0x9E3779B97F4A7C15, column + 2, 2**64 - 59) | 1
    return np.int64(1 if column == ITEM else mixed - 2**64 * (mixed >= 2**63))


def keys_of(codes: np.ndarray, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key, and whether it has one: that takes its ids, and some of its contexts."""
    keys, there = np.zeros(len(codes), np.int64), np.ones(len(codes), bool)
    for column in columns:
        keys += (codes[:, column] + np.int64(1)) * _multiplier(column)
        there &= column >= FIRST_CONTEXT or codes[:, column] >= 0
    contexts = [column for column in columns if column >= FIRST_CONTEXT]
    return keys, there & (not contexts or (codes[:, contexts] >= 0).any(axis=1))


def levels_of(codes: np.ndarray, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys that occur, and each row's place among them, or -1."""
    keys, there = keys_of(codes, columns)
    levels = np.full(len(codes), -1, np.int32)
    distinct, levels[there] = np.unique(keys[there], return_inverse=True)
    return distinct, levels


def distinct_rows(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that differ, and each row's place among them."""
    keys = keys_of(codes, range(codes.shape[1]))[0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return codes[firsts], places


def places_in(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's place among sorted ones, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[places] == keys, places, -1)


def places_of(known: np.ndarray, codes: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """Each row's place among sorted keys, or -1."""
    keys, there = keys_of(codes, columns)
    return np.where(there, places_in(known, keys), -1)


def ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every place in these ranges, after the number of the range that it is in."""
    counts = ends - starts
    numbers = np.repeat(np.arange(len(counts)), counts)
    return numbers, np.arange(len(numbers)) + (ends - np.cumsum(counts))[numbers]
