"""Three linear models of which items go together. Each gives about as much as a history weighs.

EASE (Steck, 2019) is a ridge regression of each item on the others. Its cost is cubic, so it has
only the most used items. A soft low-rank projection and each item's nearest neighbours have all.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from usermodel.recommend.lists import kernels
from usermodel.threads import spread, thread_count

MEMBERS = 3
_DAMPING = 1 / 3  # the power of a user's or an item's uses that its weights are divided by
_NEIGHBOURS, _RANKS = 96, (80, 128)  # the larger rank is for over a million uses
_HEAD, _MOST_HEAD = 45, 6000  # items in EASE: this times the cube root of the uses, at most that
_SPARE, _ROUNDS = 16, 5  # further factors, and iterations, that make the projection accurate
_RIDGE = 5  # times a user's mean number of items
_CHUNK = 512  # items to a thread at a time


class Tastes(NamedTuple):
    """Items have `places` in the `head`, or -1. The projection is `sources @ targets.T`."""

    head: np.ndarray
    places: np.ndarray
    ease: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    neighbours: np.ndarray
    nearness: np.ndarray

    @classmethod
    def fitted(cls, table: sparse.csr_array, seed: int) -> "Tastes":
        """From weights (user, item)."""
        (table := table.copy()).eliminate_zeros()
        users, items = (np.maximum(table.sum(axis=axis), 1) for axis in (1, 0))
        size = min(int(_HEAD * table.nnz ** (1 / 3)) + 1, _MOST_HEAD)
        head = np.sort(np.argsort(-items, stable=True)[:size]).astype(np.int32)
        ridge = _RIDGE * max(table.nnz, 1) / max(int((np.diff(table.indptr) > 0).sum()), 1)
        heads, damping = table[:, head], items**-_DAMPING
        table.data *= np.repeat(users**-_DAMPING, np.diff(table.indptr)) * damping[table.indices]
        jobs: tuple[Any, ...] = (
            partial(_ease, heads, ridge),
            partial(_projection, table, damping, seed),
            partial(_neighbours, table),
        )
        table.sort_indices()
        ease, projection, neighbours = spread(call, jobs, thread_count(None))
        return cls(head, places_of(head, len(items)), ease, *projection, *neighbours)

    def scores(
        self, rows: tuple[np.ndarray, ...], weights: Sequence[float], items: int
    ) -> np.ndarray:
        """(row, item) for sparse rows, with a weight for each model. Later items have 0."""
        rows = (*rows[:2], np.maximum(rows[2], 0))  # that an item was shunned says little of others
        count, known = len(rows[0]) - 1, len(self.places)
        if weights[1]:
            factors = np.zeros((count, self.sources.shape[1]), np.float32)
            kernels.sum_rows(rows, np.arange(known, dtype=np.int32), self.sources, factors)
            found = (np.float32(weights[1]) * factors) @ self.targets.T
            found = np.pad(found, ((0, 0), (0, items - known))) if items > known else found
        else:
            found = np.zeros((count, items), np.float32)
        if weights[0]:
            kernels.sum_rows(
                rows, self.places, self.ease, heads := np.zeros((count, len(self.head)), np.float32)
            )
            kernels.add_columns(heads, self.head, weights[0], found)
        if weights[2]:
            kernels.add_neighbours(rows, self.neighbours, self.nearness, weights[2], found)
        return found


def places_of(head: np.ndarray, items: int) -> np.ndarray:
    places = np.full(items, -1, np.int32)
    places[head] = np.arange(len(head))
    return places


def _by_chunks(kernel: Callable[..., None], table: sparse.csr_array, *into: np.ndarray) -> None:
    table.sort_indices()
    by_item, by_user = (
        (each.indptr.astype(np.int64), each.indices.astype(np.int32, copy=False), each.data)
        for each in (table.tocsc(), table)
    )

    def work(first: int) -> None:
        kernel(first, by_item, by_user, *(each[first : first + _CHUNK] for each in into))

    list(spread(work, range(0, table.shape[1], _CHUNK), thread_count(None)))


def _ease(table: sparse.csr_array, ridge: float) -> np.ndarray:
    gram = np.zeros((size := table.shape[1], size), np.float32)
    _by_chunks(kernels.add_products, table, gram)
    gram.flat[:: size + 1] += ridge + 1e-4 * gram.diagonal()  # which outweighs any rounding
    factor = lapack.spotrf(gram.T, overwrite_a=True, clean=False)[0]
    half = lapack.spotri(factor, overwrite_c=True)[0].T
    weights = half + half.T
    weights *= -1 / half.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def _product(table: sparse.csr_array, dense: np.ndarray) -> np.ndarray:
    found, every = (
        np.zeros((table.shape[0], dense.shape[1]), np.float32),
        np.arange(len(dense), dtype=np.int32),
    )
    starts, rest = (
        table.indptr.astype(np.int64),
        (table.indices.astype(np.int32, copy=False), table.data),
    )

    def work(first: int) -> None:
        kernels.sum_rows((starts[first:], *rest), every, dense, found[first : first + 16 * _CHUNK])

    list(spread(work, range(0, len(found), 16 * _CHUNK), thread_count(None)))
    return found


def _projection(table: sparse.csr_array, damping: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """By subspace iteration (Halko, Martinsson and Tropp, 2011), with products on every core."""
    rank, turned = min(_RANKS[table.nnz > 10**6], *table.shape), table.T.tocsr()
    vectors = np.random.default_rng(seed).standard_normal((len(damping), rank + _SPARE), np.float32)
    for _ in range(_ROUNDS):
        vectors = _product(turned, _product(table, vectors))
        squares, axes = np.linalg.eigh((wide := vectors.astype(float)).T @ wide)
        scales = (squares > 1e-12 * squares[-1]) / np.sqrt(np.maximum(squares, 1e-30))
        vectors = vectors @ (axes * scales).astype(np.float32)
    squares, axes = np.linalg.eigh(((users := _product(table, vectors)).T @ users).astype(float))
    squares, vectors = np.maximum(squares[-rank:], 0), vectors @ axes[:, -rank:].astype(np.float32)
    gains = 2 * squares / (squares + squares[0] + 1e-3)
    sides = vectors * gains * damping[:, None], vectors / damping[:, None]
    return tuple(np.ascontiguousarray(each, np.float32) for each in sides)


def _neighbours(table: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    shape = table.shape[1], min(_NEIGHBOURS, table.shape[1])
    neighbours, nearness = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    _by_chunks(kernels.find_neighbours, table, neighbours, nearness)
    return neighbours, nearness / np.maximum(nearness.sum(axis=1, keepdims=True), 1e-30)
