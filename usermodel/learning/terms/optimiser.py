"""The penalised loss of a variable's effects, and L-BFGS to minimise it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from usermodel.engine import Examples
from usermodel.jit import kernel
from usermodel.threads import spread, thread_count

_SHARDS = 4  # fixed, so that sums do not depend on the number of threads
_WORTH_A_SHARD = 2000  # events
_MEMORY = 8  # steps
_REFRESH = 5  # steps between updates of the Hessian's diagonal
_LONGEST_STEP = 2.0  # of any one weight
_BACKTRACKS = 20


def loaded(examples: Examples | Path) -> Examples:
    if isinstance(examples, Examples):
        return examples
    with np.load(examples) as file:
        return Examples.from_arrays(dict(file))


class Loss(NamedTuple):
    """Summed over the events. The gradient and the curvature are empty unless asked for."""

    value: float
    gradient: np.ndarray
    curvature: np.ndarray


class Data:
    """Examples in memory or on disk, in shards for the threads."""

    def __init__(self, examples: Sequence[Examples | Path], threads: int | None) -> None:
        self._threads, pieces = thread_count(threads), list[Examples | Path]()
        for each in examples:
            if isinstance(each, Examples) and each.kind == "discrete":
                parts = np.array_split(
                    each.events, min(len(each.events) // _WORTH_A_SHARD + 1, _SHARDS)
                )
                pieces += [replace(each, events=events) for events in parts]
            else:
                pieces.append(each)
        held = [len(each.events) if isinstance(each, Examples) else np.inf for each in pieces]
        count = int(min(sum(held) // _WORTH_A_SHARD + 1, _SHARDS)) if np.inf not in held else 1
        self._shards = [pieces[first::count] for first in range(count)]
        self.events = sum(float(loaded(each).mass.sum()) for each in pieces)

    def loss(self, weights: np.ndarray, derivatives: int) -> Loss:
        def of_shard(shard: list[Examples | Path]) -> tuple[float, list[np.ndarray]]:
            into = [np.zeros(len(weights) * (derivatives > order)) for order in range(2)]
            return sum(float(loaded(each).losses(weights, *into).sum()) for each in shard), into

        results = spread(of_shard, self._shards, self._threads)
        value, (gradient, curvature) = next(results)
        for more, (slope, bend) in results:
            value += more
            gradient += slope
            curvature += bend
        return Loss(value, gradient, curvature)


@dataclass(frozen=True)
class Penalty:
    """A normal prior on each weight. Those that are `held` do not move."""

    mean: np.ndarray
    precision: np.ndarray
    held: np.ndarray | None = None

    def at(self, weights: np.ndarray) -> float:
        return float((self.precision * (weights - self.mean) ** 2).sum() / 2)


class Optimum(NamedTuple):
    """`loss` is without the penalty. `curvature` is its Hessian's diagonal, from a recent step."""

    weights: np.ndarray
    loss: float
    curvature: np.ndarray


def minimise(
    data: Data, penalty: Penalty, start: np.ndarray, passes: int, tolerance: float, unit: float = 1
) -> Optimum:
    """L-BFGS, whose first guess of the Hessian is its diagonal. No step raises the objective.

    It stops after so many `passes` over the data, or when less than `tolerance` an event is left to
    gain. Weights are of about the size of `unit`.
    """
    weights, here = start, data.loss(start, 2)
    objective, gradient = _penalised(here, penalty, weights)
    curvature, inverse = here.curvature, _inverse(here.curvature, penalty)
    steps, changes = np.empty((2, min(_MEMORY, passes), len(start)), np.float32)
    taken, left = 0, passes - 1
    while left > 0:
        remembered = np.arange(max(taken - len(steps), 0), taken) % len(steps)
        direction, promise, longest = _direction(gradient, inverse, steps, changes, remembered)
        if not promise > tolerance * max(data.events, 1) * unit**2:
            break
        length = min(1.0, _LONGEST_STEP * unit / longest)
        for _ in range(_BACKTRACKS):
            trial, left = weights - length * direction, left - 1
            there = data.loss(trial, 2 if (taken + 1) % _REFRESH == 0 else 1)
            lowered, slope = _penalised(there, penalty, trial)
            if lowered <= objective - 1e-4 * length * promise:
                break
            length *= 0.3
        else:
            break
        with np.errstate(over="ignore"):  # an infinite change ends the run at the next direction
            np.multiply(
                direction, -length / unit, out=steps[taken % len(steps)], casting="same_kind"
            )
            np.divide(slope - gradient, unit, out=changes[taken % len(steps)], casting="same_kind")
        weights, here, objective, gradient, taken = trial, there, lowered, slope, taken + 1
        if len(here.curvature):
            curvature, inverse = here.curvature, _inverse(here.curvature, penalty)
    return Optimum(weights, here.value, curvature)


def _inverse(curvature: np.ndarray, penalty: Penalty) -> np.ndarray:
    inverse = 1 / (curvature + penalty.precision)
    return inverse if penalty.held is None else inverse * ~penalty.held


def _penalised(loss: Loss, penalty: Penalty, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The objective and its gradient, which takes the place of the loss's."""
    cost = _add_penalty(weights, penalty.mean, penalty.precision, loss.gradient)
    return loss.value + cost, loss.gradient


@kernel
def _add_penalty(
    weights: np.ndarray, mean: np.ndarray, precision: np.ndarray, gradient: np.ndarray
) -> float:
    total = 0.0
    for at in range(len(weights)):
        pull = precision[at] * (weights[at] - mean[at])
        gradient[at] += pull
        total += pull * (weights[at] - mean[at])
    return total / 2


@kernel
def _direction(
    gradient: np.ndarray,
    inverse: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    remembered: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """The two-loop recursion: the step to subtract, its product with the gradient, and its largest.

    `remembered` lists the rows of earlier steps and of their changes in gradient, oldest first.
    """
    direction, size = gradient.copy(), len(gradient)
    alphas, products, scale = np.zeros(len(steps)), np.zeros(len(steps)), 0.25
    for row in remembered[::-1]:
        step, change, along, product = steps[row], changes[row], 0.0, 0.0
        for at in range(size):
            along += step[at] * direction[at]
            product += np.float64(step[at]) * change[at]
        if product > 0:
            alpha = alphas[row] = along / product
            products[row] = product
            for at in range(size):
                direction[at] -= alpha * change[at]
    if len(remembered) and products[remembered[-1]] > 0:
        change, norm = changes[remembered[-1]], 0.0
        for at in range(size):
            norm += inverse[at] * change[at] * change[at]
        scale = products[remembered[-1]] / norm
    for at in range(size):
        direction[at] *= scale * inverse[at]
    for row in remembered:
        if products[row] > 0:
            step, change, along = steps[row], changes[row], 0.0
            for at in range(size):
                along += change[at] * direction[at]
            share = alphas[row] - along / products[row]
            for at in range(size):
                direction[at] += share * step[at]
    promise, longest = 0.0, 0.0
    for at in range(size):
        promise += gradient[at] * direction[at]
        longest = max(longest, abs(direction[at]))
    return direction, promise, longest
