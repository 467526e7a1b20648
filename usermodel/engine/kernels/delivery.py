"""Moving numbers between a block's events and the log's rows.

Beliefs (event, state) are ranked on the way, and capped at `most`, which rounding could pass.
"""

import numpy as np

from usermodel.jit import kernel

_STRETCH = 256  # events at a time, so that both sides stay cached


@kernel
def deliver_all(
    beliefs: np.ndarray, most: float, rows: np.ndarray, best: np.ndarray, kept: np.ndarray
) -> None:
    """Fill `best` (1, row) and `kept` (state, row). The first of equal states is the best."""
    for first in range(0, len(rows), _STRETCH):
        last = min(first + _STRETCH, len(rows))
        for event in range(first, last):
            top, highest = 0, beliefs[event, 0]
            for state in range(1, beliefs.shape[1]):
                top = state if beliefs[event, state] > highest else top
                highest = max(highest, beliefs[event, state])
            best[0, rows[event]] = top
        for state in range(beliefs.shape[1]):
            for event in range(first, last):
                kept[state, np.uint64(rows[event])] = min(beliefs[event, state], most)


@kernel
def deliver_top(
    beliefs: np.ndarray, most: float, rows: np.ndarray, best: np.ndarray, kept: np.ndarray
) -> None:
    """Fill `best` and `kept`, both (rank, row), with the top states and their probabilities."""
    for event in range(len(rows)):
        row, least = rows[event], -np.inf
        for rank in range(len(best)):
            kept[rank, row] = least
        for state in range(beliefs.shape[1]):
            value = min(beliefs[event, state], most)
            if value > least:
                rank = len(best) - 1
                while rank and value > kept[rank - 1, row]:
                    best[rank, row], kept[rank, row] = best[rank - 1, row], kept[rank - 1, row]
                    rank -= 1
                best[rank, row], kept[rank, row] = state, value
                least = kept[-1, row]


@kernel
def take_rows(source: np.ndarray, rows: np.ndarray, into: np.ndarray) -> None:
    """Copy these rows of `source` to the first columns of `into`."""
    for first in range(0, len(rows), _STRETCH):
        for column in range(source.shape[1]):
            for event in range(first, min(first + _STRETCH, len(rows))):
                into[np.uint64(event), column] = source[np.uint64(rows[np.uint64(event)]), column]


@kernel
def put_rows(rows: np.ndarray, source: np.ndarray, into: np.ndarray) -> None:
    """Copy the last columns of `source` to these rows of `into`."""
    skipped = source.shape[1] - into.shape[1]
    for first in range(0, len(rows), _STRETCH):
        for column in range(into.shape[1]):
            for event in range(first, min(first + _STRETCH, len(rows))):
                at = np.uint64(event)
                into[np.uint64(rows[at]), column] = source[at, skipped + column]
