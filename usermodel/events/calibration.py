"""Binning a number by its rank among one user's own earlier numbers, in constant memory.

A sketch is a count of knots, then their values in order, then their weights. When it is full, the
two lightest neighbours merge, so that the knots stay near equal quantiles.
"""

import numpy as np

from usermodel.jit import brief_kernel, kernel

KNOTS = 32
SKETCH = 1 + 2 * KNOTS
_BORROWED = 10.0  # the events that the network's own edges are worth


@brief_kernel
def rank(sketch: np.ndarray, value: float, usual: int, bins: int) -> int:
    """The value's bin, given its `usual` one by the network's edges; and add it to the sketch."""
    count, values, weights = int(sketch[0]), sketch[1 : KNOTS + 1], sketch[KNOTS + 1 :]
    place, below, total = count, 0.0, 0.0
    for knot in range(count):
        total += weights[knot]
        if values[knot] < value:
            below += weights[knot]
        else:
            place = min(place, knot)
    if place < count and values[place] == value:
        below += weights[place] / 2
        weights[place] += 1
    else:
        for knot in range(count, place, -1):
            values[knot], weights[knot] = values[knot - 1], weights[knot - 1]
        values[place], weights[place], count = value, 1.0, count + 1
    if count == KNOTS:
        left = 0
        for knot in range(1, count - 1):
            if weights[knot] + weights[knot + 1] < weights[left] + weights[left + 1]:
                left = knot
        weights[left] += weights[left + 1]
        values[left] += (values[left + 1] - values[left]) * weights[left + 1] / weights[left]
        for knot in range(left + 1, count - 1):
            values[knot], weights[knot] = values[knot + 1], weights[knot + 1]
        count -= 1
    sketch[0] = count
    found = int((below * bins + _BORROWED * (usual + 0.5)) / (total + _BORROWED))
    return max(0, min(found, bins - 1))


@kernel
def rank_run(sketch: np.ndarray, numbers: np.ndarray, states: np.ndarray, bins: int) -> None:
    """Replace the usual `states` of one user's numbers with those of their calibration."""
    for event in range(len(numbers)):
        if not np.isnan(numbers[event]):
            states[event] = rank(sketch, numbers[event], states[event], bins)


@kernel
def rank_all(
    starts: np.ndarray, numbers: np.ndarray, counted: np.ndarray, states: np.ndarray, bins: int
) -> None:
    """The same for users that lie end to end. A number that is not `counted` is only ranked."""
    sketch = np.zeros(SKETCH)
    for user in range(len(starts) - 1):
        sketch[0] = 0
        for event in range(starts[user], starts[user + 1]):
            if not np.isnan(numbers[event]):
                into = sketch if counted[event] else sketch.copy()
                states[event] = rank(into, numbers[event], states[event], bins)


def merged(*sketches: np.ndarray) -> np.ndarray:
    """One sketch of the numbers of several."""
    values, weights = np.hstack(
        [each[1:].reshape(2, KNOTS)[:, : int(each[0])] for each in sketches]
    )
    values, places = np.unique(values, return_inverse=True)
    weights = np.bincount(places, weights)
    if len(values) >= KNOTS:
        ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
        knots = np.unique((ranks * (KNOTS - 1)).astype(int), return_inverse=True)[1]
        totals, weights = np.bincount(knots, values * weights), np.bincount(knots, weights)
        values = totals / weights
    sketch = np.zeros(SKETCH)
    sketch[0] = len(values)
    sketch[1:].reshape(2, KNOTS)[:, : len(values)] = values, weights
    return sketch


def rank_edges(numbers: np.ndarray, bins: int) -> tuple[float, ...]:
    """Edges that put each number in the bin of its mid-rank, as `rank` comes to in time.

    A heap of one value leaves some bins empty, so that a bin means the same in every context.
    """
    values, counts = np.unique(numbers, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / len(numbers)
    between = np.concatenate([values[:1], values[:-1] / 2 + values[1:] / 2, values[-1:]])
    firsts = np.searchsorted(ranks, np.arange(1, bins) / bins)
    edges = between[firsts].tolist()
    for number in reversed(range(bins - 2)):  # the edges of empty bins must still rise
        edges[number] = min(edges[number], np.nextafter(edges[number + 1], -np.inf))
    for number in np.flatnonzero(firsts == len(values)).tolist():
        edges[number] = np.nextafter(
            max(values[-1], edges[number - 1] if number else -np.inf), np.inf
        )
    return tuple(map(float, edges))
