"""A smoothed Markov chain: the baseline for a predicted target with many states."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class MarkovChain(NamedTuple):
    """The chance of a state after another is `counted` plus `spare` times its overall share.

    Rows have one more state, for no previous event. By Witten and Bell's rule, a row spares as many
    events as it has different successors. They go to a repeat, or else by the overall `shares`.
    """

    counted: Any
    spare: np.ndarray
    shares: np.ndarray
    best: np.ndarray

    @classmethod
    def fit(cls, previous: np.ndarray, labels: np.ndarray, size: int) -> "MarkovChain":
        """`previous` is `size` where there is none."""
        shape, states = (size + 1, size), np.arange(size)
        counts = sparse.csr_array((np.ones(len(labels)), (previous, labels)), shape)
        shares = (counts.sum(axis=0) + 0.5) / (len(labels) + 0.5 * size)
        successors = np.maximum(np.diff(counts.indptr), 1)
        totals = counts.sum(axis=1) + successors
        repeat = np.count_nonzero(counts.diagonal()) / (counts[:size].nnz + 1)
        spare = successors / totals
        repeats = sparse.csr_array((repeat * spare[:size], (states, states)), shape)
        counted = (sparse.diags_array(1 / totals) @ counts + repeats).tocsr()
        spare[:size] *= 1 - repeat
        # The best successor is one that was counted, or else the commonest state.
        commonest = np.arange(size + 1), np.full(size + 1, shares.argmax())
        rows, columns = np.hstack([counted.nonzero(), commonest])
        chances = counted[rows, columns] + spare[rows] * shares[columns]
        order = np.lexsort((columns, -chances, rows))
        best = columns[order[np.searchsorted(rows[order], np.arange(size + 1))]]
        return cls(counted, spare, shares, best)

    def judge(self, previous: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each label's probability, and the most probable state."""
        chances = self.counted[previous, labels] + self.spare[previous] * self.shares[labels]
        return chances, self.best[previous]
