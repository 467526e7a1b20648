"""Adagrad on small batches, which gets near the optimum of many weights far sooner than L-BFGS."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usermodel.engine import Examples
from usermodel.jit import kernel
from usermodel.learning.terms.optimiser import Penalty

_WORTH_IT = 5000  # events
_BATCH, _WEIGHTS_AN_EVENT = 256, 1000  # a batch grows with the weights that each step must visit
_RATE, _FIRST_SQUARES = 0.15, 1.0


def descend(
    examples: Sequence[Examples], penalty: Penalty, start: np.ndarray, epochs: int
) -> np.ndarray:
    """The mean of the weights over the last epoch; or `start`, for few examples or for numbers."""
    events = sum(len(each.events) for each in examples)
    if events < _WORTH_IT or examples[0].kind != "discrete":
        return start
    size, random = max(_BATCH, len(start) // _WEIGHTS_AN_EVENT), np.random.default_rng(0)
    weights, gradient, total = start.copy(), *np.zeros((2, len(start)))
    rates = np.full(len(start), _RATE) * (1 if penalty.held is None else ~penalty.held)
    state = weights, gradient, np.full(len(start), _FIRST_SQUARES), rates, total
    for _ in range(epochs):
        batches = [
            replace(each, events=batch)
            for each in examples
            for batch in np.array_split(
                random.permutation(each.events), len(each.events) // size + 1
            )
        ]
        total[:] = 0.0
        for turn in random.permutation(len(batches)):
            batches[turn].losses(weights, gradient)
            _step(state, penalty.mean, penalty.precision, len(batches[turn].events) / events)
    return total


@kernel
def _step(
    state: tuple[np.ndarray, ...], mean: np.ndarray, precision: np.ndarray, share: float
) -> None:
    """One step for a batch that has this `share` of the events. The penalty's part is implicit."""
    weights, gradient, squares, rates, total = state
    for at in range(len(weights)):
        slope, gradient[at] = gradient[at], 0.0
        squares[at] += slope * slope
        root, pull = np.sqrt(squares[at]), precision[at] * share
        away = weights[at] - mean[at]
        weights[at] -= rates[at] * (slope + pull * away) / (root + rates[at] * pull)
        total[at] += share * weights[at]
