"""The effects on a variable of two values, whose softmax is the logistic of one log-odds.

The kernels take and give what those of `kernels/effects` do. There, vectors run along the
values, and two would leave them half empty. Here they run along the configurations. A term that
varies mostly has the same feature as at the event before, so its work on the last one is kept.
"""

from typing import NamedTuple

import numpy as np

from usermodel.engine.kernels.effects import Features, Model, add_row
from usermodel.engine.kernels.exponential import exp, log
from usermodel.engine.kernels.memory import start_of
from usermodel.engine.kernels.vector import if_less, load, smaller, spread, store
from usermodel.jit import INTERPRETED, borrowing, inlined, kernel

_SLOPE, _BEND = -1.0, 1.0  # a derivative by the first value's weight, over that by the second's


class _Kept(NamedTuple):
    """By term: its last feature's row, `same` value and slot; and a number a configuration."""

    features: np.ndarray
    numbers: np.ndarray


@borrowing
def _padded(model: Model) -> int:
    return int(model.shifts.shape[1] + 3) & -4


@inlined
def _nothing_kept(model: Model) -> _Kept:
    terms = len(model.varies)
    return _Kept(np.full((terms, 3), -1, np.int64), np.zeros((terms, _padded(model))))


@borrowing
def _is_new(kept: _Kept, term: np.uint64, row: int, same: int, slot: int) -> bool:
    last = kept.features
    return bool((last[term, 0] != row) | (last[term, 1] != same) | (last[term, 2] != slot))


@borrowing
def _keep(kept: _Kept, term: np.uint64, row: int, same: int, slot: int) -> None:
    kept.features[term, 0], kept.features[term, 1], kept.features[term, 2] = row, same, slot


@borrowing
def _span(model: Model, row: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(model.starts[np.uint64(row)]), np.uint64(model.starts[np.uint64(row + 1)])


@borrowing
def _sign(model: Model, place: np.uint64, same: int) -> float:
    """Whether the only weight of a row raises the log-odds or lowers them."""
    return float(2 * (same if same >= 0 else model.columns[place]) - 1)


@borrowing
def _odds_of(model: Model, row: int, shift: int, same: int, weights: np.ndarray) -> float:
    low, high = _span(model, row + max(shift, 0))
    if shift < 0 or high == low:
        return 0.0
    if high - low == 2:
        return float(weights[low + np.uint64(1)] - weights[low])
    return float(_sign(model, low, same) * weights[low])


@borrowing
def _credit(
    model: Model, row: int, shift: int, same: int, derivative: float, order: float, into: np.ndarray
) -> None:
    """The reverse of `_odds_of`, for a derivative whose `order` is `_SLOPE` or `_BEND`."""
    low, high = _span(model, row + max(shift, 0))
    if shift >= 0 and high - low == 2:
        into[low] += order * derivative
        into[low + np.uint64(1)] += derivative
    elif shift >= 0 and high > low:
        into[low] += max(_sign(model, low, same), order) * derivative


@borrowing
def _gather(
    features: Features,
    model: Model,
    event: int,
    slot: int,
    weights: np.ndarray,
    kept: _Kept,
    odds: np.ndarray,
) -> None:
    """Write an event's log-odds in each configuration. `kept` has the log-odds of features."""
    offsets, rows, amounts, terms, values = features
    shared = 0.0
    for at in range(len(odds)):
        odds[at] = 0.0
    for feature in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):
        term, row, same = np.uint64(terms[feature]), rows[feature], values[feature]
        if not model.varies[term]:
            shift = model.shifts[slot, 0, term]
            shared += amounts[feature] * _odds_of(model, row, shift, same, weights)
            continue
        if _is_new(kept, term, row, same, slot):
            _keep(kept, term, row, same, slot)
            for at in range(model.shifts.shape[1]):
                shift = model.shifts[slot, at, term]
                kept.numbers[term, at] = _odds_of(model, row, shift, same, weights)
        add_row(kept.numbers[term], 0, amounts[feature], odds, 0, len(odds))
    for at in range(len(odds)):
        odds[at] += shared


@borrowing
def _pay(model: Model, owed: _Kept, term: np.uint64, order: float, into: np.ndarray) -> None:
    """Give the weights of a term's last feature the derivatives that they are owed."""
    row, same, slot = owed.features[term, 0], owed.features[term, 1], owed.features[term, 2]
    for at in range(model.shifts.shape[1] if row >= 0 else 0):
        _credit(model, row, model.shifts[slot, at, term], same, owed.numbers[term, at], order, into)
        owed.numbers[term, at] = 0.0


@borrowing
def _scatter(
    features: Features,
    model: Model,
    event: int,
    slot: int,
    derivatives: np.ndarray,
    order: float,
    owed: _Kept,
    into: np.ndarray,
) -> None:
    """The reverse of `_gather`. What is `owed` at the end has yet to be paid."""
    offsets, rows, amounts, terms, values = features
    total = 0.0
    for at in range(len(derivatives)):
        total += derivatives[at]
    for feature in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):
        term, row, same = np.uint64(terms[feature]), rows[feature], values[feature]
        amount = amounts[feature] ** 2 if order == _BEND else amounts[feature]
        if not model.varies[term]:
            _credit(model, row, model.shifts[slot, 0, term], same, amount * total, order, into)
            continue
        if _is_new(owed, term, row, same, slot):
            _pay(model, owed, term, order, into)
            _keep(owed, term, row, same, slot)
        add_row(derivatives, 0, amount, owed.numbers[term], 0, len(derivatives))


def _logistic_in_numpy(odds: np.ndarray, likelier: np.ndarray, chances: np.ndarray) -> None:
    likelier[:] = -np.logaddexp(0, -abs(odds))
    chances[:] = np.exp(likelier + np.minimum(odds, 0))


@borrowing
def _logistic_in_vectors(odds: np.ndarray, likelier: np.ndarray, chances: np.ndarray) -> None:
    """Write the likelier value's log-probability, and the second value's probability."""
    zero, one = spread(0.0), spread(1.0)
    for at in range(0, 8 * len(odds), 32):
        some = load(start_of(odds) + at)
        ratio = exp(smaller(some, zero - some))
        store(start_of(likelier) + at, zero - log(one + ratio))
        store(start_of(chances) + at, if_less(some, zero, ratio, one) / (one + ratio))


_logistic = _logistic_in_numpy if INTERPRETED else _logistic_in_vectors


@borrowing
def _log_probability(value: int, odds: float, likelier: float) -> float:
    return likelier + min(odds * (2 * value - 1), 0.0)


@kernel
def log_probabilities(
    features: Features, model: Model, slots: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """As `effects.predictors`, normalised."""
    found = np.zeros((len(slots), model.shifts.shape[1], 1 if len(values) else 2))
    kept, (odds, likelier, chances) = _nothing_kept(model), np.zeros((3, _padded(model)))
    for event in range(len(slots)):
        if len(values) and values[event] < 0:
            continue
        _gather(features, model, event, slots[event], weights, kept, odds)
        _logistic(odds, likelier, chances)
        for place in range(found.shape[2]):
            value = values[event] if len(values) else place
            for at in range(found.shape[1]):
                found[event, at, place] = _log_probability(value, odds[at], likelier[at])
    return found


@kernel
def softmax_loss(
    features: Features,
    model: Model,
    slots: np.ndarray,
    weights: np.ndarray,
    events: np.ndarray,
    values: np.ndarray,
    posterior: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> np.ndarray:
    """As `effects.softmax_loss`, with the expected counts."""
    losses, kept = np.zeros(len(events)), _nothing_kept(model)
    owed_slopes, owed_bends = _nothing_kept(model), _nothing_kept(model)
    odds, likelier, chances, slopes, bends = np.zeros((5, _padded(model)))
    for turn, event in enumerate(events):
        slot, loss = slots[event], 0.0
        _gather(features, model, event, slot, weights, kept, odds)
        _logistic(odds, likelier, chances)
        for at in range(posterior.shape[1]):
            if len(values):
                mass = posterior[event, at, 0]
                second = mass * values[event]
            else:
                second = posterior[event, at, 1]
                mass = second + posterior[event, at, 0]
            loss -= mass * _log_probability(0, odds[at], likelier[at]) + second * odds[at]
            slopes[at] = mass * chances[at] - second
            bends[at] = mass * chances[at] * (1 - chances[at])
        losses[turn] = loss
        if len(gradient):
            _scatter(features, model, event, slot, slopes, _SLOPE, owed_slopes, gradient)
        if len(curvature):
            _scatter(features, model, event, slot, bends, _BEND, owed_bends, curvature)
    for term in range(len(model.varies)):
        _pay(model, owed_slopes, np.uint64(term), _SLOPE, gradient)
        _pay(model, owed_bends, np.uint64(term), _BEND, curvature)
    return losses
