"""Sums over each user's scored events, and each user's influence on a score of their total."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

MOST_GROUPS = 500
_CELLS = 1_000_000  # that are held densely at once

Score = Callable[[np.ndarray], np.ndarray]  # from sums (case, column) to a number for each case


class Entries(NamedTuple):
    """Each event adds its weight, or else 1, to one of a block's `width` columns."""

    width: int
    columns: np.ndarray
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class UserSums:
    """Sparse `blocks` (row, column) by name, with a row for each of the sorted `keys`.

    A key is a user's hash. Past `MOST_GROUPS` users, they are `pooled` by its remainder into random
    groups. That bounds the work, and gives the same groups however the log was split.
    """

    keys: np.ndarray
    blocks: Mapping[str, Any]
    pooled: bool = False

    @classmethod
    def of(
        cls,
        hashes: np.ndarray,
        users: np.ndarray,
        totals: Mapping[str, np.ndarray],
        entries: Mapping[str, Entries],
    ) -> "UserSums":
        """`hashes` and `totals` (user, column) are by user, and `users` and `entries` by event."""
        keys, rows, pooled = _rows_of(hashes, False)
        gather, owners = _gather(rows, len(keys)), rows[users]
        blocks = {name: sparse.csr_array(gather @ each) for name, each in totals.items()}
        for name, (width, columns, weights) in entries.items():
            shape = len(keys), width
            if len(keys) * width <= 2 * _CELLS:
                cells = np.bincount(owners * width + columns, weights, len(keys) * width)
                blocks[name] = sparse.csr_array(cells.reshape(shape), dtype=float)
            else:
                amounts = np.ones(len(users)) if weights is None else weights.astype(float)
                blocks[name] = sparse.csr_array((amounts, (owners, columns)), shape)
        return cls(keys, blocks, pooled)

    def __add__(self, other: "UserSums") -> "UserSums":
        keys, rows, pooled = _rows_of(np.append(self.keys, other.keys), self.pooled or other.pooled)
        blocks: dict[str, Any] = {}
        for sums, own in zip((self, other), np.split(rows, [len(self.keys)]), strict=True):
            for name, block in sums.blocks.items():
                moved = _gather(own, len(keys)) @ block
                blocks[name] = blocks[name] + moved if name in blocks else moved
        return UserSums(keys, blocks, pooled)

    def jackknife(self, score: Score, *names: str) -> tuple[float, np.ndarray]:
        """The score of these blocks side by side, and each row's influence on it."""
        block = sparse.hstack([self.blocks[name] for name in names], format="csr")
        total, step, rows = block.sum(axis=0), max(_CELLS // block.shape[1], 1), len(self.keys)
        with np.errstate(divide="ignore", invalid="ignore"):
            without = np.concatenate(
                [score(total - block[low : low + step].toarray()) for low in range(0, rows, step)]
            )
            return float(score(total[None])[0]), influences_of(without)

    def events(self, name: str) -> np.ndarray:
        """Each row's events, from the block of a mean."""
        return np.asarray(self.blocks[name].toarray()[:, 0])


def influences_of(without: np.ndarray) -> np.ndarray:
    """The jackknife's pseudo-values less their mean, from the score without each row.

    To first order, the score of any resample of users is the score plus their influences' mean.
    """
    return (len(without) - 1) * (without.mean() - without)


def _rows_of(hashes: np.ndarray, pooled: bool) -> tuple[np.ndarray, np.ndarray, bool]:
    pooled = pooled or len(np.unique(hashes)) > MOST_GROUPS
    keys, rows = np.unique(
        hashes % np.uint64(MOST_GROUPS) if pooled else hashes, return_inverse=True
    )
    return keys, rows, pooled


def _gather(rows: np.ndarray, count: int) -> Any:
    """The matrix that adds each old row to its new one."""
    return sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (count, len(rows)))
