"""Additive effects: each event's features, their sums by value, and the softmax's loss.

Inputs are bags: input j of event e has the `levels` and `amounts` from `offsets[j * events + e]`.
A feature is one key of one term at an event. A configuration is a joint state of the modelled
variables that the terms name, and `shifts` (slot, configuration, term) says which of a key's rows
it takes, or -1 if the term has no part. Terms whose shift never `varies` are summed only once.
"""

from typing import Any, NamedTuple

import numpy as np

from usermodel.engine.kernels.exponential import exp
from usermodel.engine.kernels.memory import floats, start_of
from usermodel.engine.kernels.vector import larger, load, multiply_add, spread, store, unpack
from usermodel.jit import INTERPRETED, inlined, kernel

# The columns of a row of `terms`. Factors and keys are spans; `same` is an input or -1.
FACTORS, FACTORS_END, KEYS, KEYS_END, FIRST_ROW, ROWS_PER_KEY, SAME, SAME_MAP, SAME_END = range(9)
_FAINT = 1e-10  # a posterior below which a configuration is left out of the loss
_LARGEST = 1e100  # of a product of amounts, so that no sum of terms overflows

Inputs = tuple[np.ndarray, np.ndarray, np.ndarray]  # offsets, levels, amounts
Features = tuple[np.ndarray, ...]  # offsets by event; then rows, amounts, terms and `same` values


class Model(NamedTuple):
    """Row r has the weights from `starts[r]`, for those `columns` among `size` values."""

    starts: np.ndarray
    columns: np.ndarray
    shifts: np.ndarray
    varies: np.ndarray
    size: int


@inlined
def _position(keys: np.ndarray, low: int, high: int, key: int) -> int:
    end = high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low if low < end and keys[low] == key else -1


@kernel
def expand(
    inputs: Inputs,
    events: int,
    terms: np.ndarray,
    factors: np.ndarray,
    keys: np.ndarray,
    same_map: np.ndarray,
    look_up: bool,
) -> Features:
    """Every combination of each term's inputs. `factors` has rows of an input and its size.

    With `look_up`, a feature's row is the first of its key, and unknown keys are dropped. Without,
    it is the key itself.
    """
    starts, levels, amounts = inputs
    room = 0
    for event in range(events):
        for term in range(len(terms)):
            count, same = 1, terms[term, SAME]
            for factor in range(terms[term, FACTORS], terms[term, FACTORS_END]):
                at = factors[factor, 0] * events + event
                count *= starts[at + 1] - starts[at]
            at = same * events + event
            room += count * (starts[at + 1] - starts[at] if same >= 0 else 1)
    offsets, rows, sizes = np.zeros(events + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    owners, values, used = np.empty(room, np.int16), np.empty(room, np.int32), 0

    for event in range(events):
        for term in range(len(terms)):
            first, last, count = terms[term, FACTORS], terms[term, FACTORS_END], 1
            for factor in range(first, last):
                at = factors[factor, 0] * events + event
                count *= starts[at + 1] - starts[at]
            for combination in range(count):
                key, amount, rest, known = 0, 1.0, combination, True
                for factor in range(first, last):
                    at = factors[factor, 0] * events + event
                    length, entry = starts[at + 1] - starts[at], starts[at]
                    if length > 1:
                        entry, rest = entry + rest % length, rest // length
                    known &= 0 <= levels[entry] < factors[factor, 1]
                    key, amount = key * factors[factor, 1] + levels[entry], amount * amounts[entry]
                    amount = min(max(amount, -_LARGEST), _LARGEST)
                if look_up and known:
                    found = _position(keys, terms[term, KEYS], terms[term, KEYS_END], key)
                    known, found = found >= 0, found - terms[term, KEYS]
                    key = terms[term, FIRST_ROW] + found * terms[term, ROWS_PER_KEY]
                if not known:
                    continue
                if terms[term, SAME] < 0:
                    rows[used], sizes[used], owners[used], values[used] = key, amount, term, -1
                    used += 1
                    continue
                at = terms[term, SAME] * events + event
                for entry in range(starts[at], starts[at + 1]):
                    place = terms[term, SAME_MAP] + levels[entry]
                    if (
                        levels[entry] >= 0
                        and place < terms[term, SAME_END]
                        and same_map[place] >= 0
                    ):
                        rows[used], sizes[used] = key, amount * amounts[entry]
                        owners[used], values[used] = term, same_map[place]
                        used += 1
        offsets[event + 1] = used
    return offsets, rows[:used], sizes[:used], owners[:used], values[:used]


def _add_row_in_numpy(
    source: np.ndarray, first: Any, scale: float, target: np.ndarray, start: Any, size: int
) -> None:
    target[int(start) : int(start) + size] += scale * source[int(first) : int(first) + size]


@inlined
def _add_row_in_vectors(
    source: np.ndarray, first: Any, scale: float, target: np.ndarray, start: Any, size: int
) -> None:
    """Add `size` numbers from `first` on, times `scale`, to those from `start` on."""
    read, write = start_of(source) + 8 * np.int64(first), start_of(target) + 8 * np.int64(start)
    scales = spread(scale)
    for at in range(0, 8 * (size & -4), 32):
        store(write + at, multiply_add(load(read + at), scales, load(write + at)))
    for at in range(size & -4, size):
        floats(write)[at] += scale * floats(read)[at]


add_row = _add_row_in_numpy if INTERPRETED else _add_row_in_vectors


@inlined
def _gather(
    features: Features,
    model: Model,
    event: int,
    slot: int,
    configuration: int,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the terms that vary, in a configuration; or for one of -1, those that do not."""
    offsets, rows, amounts, terms, values = features
    for feature in range(offsets[event], offsets[event + 1]):
        term = terms[feature]
        shift = model.shifts[slot, max(configuration, 0), term]
        if shift < 0 or model.varies[term] != (configuration >= 0):
            continue
        row, amount = rows[feature] + shift, amounts[feature]
        low, high = np.uint64(model.starts[row]), np.uint64(model.starts[row + 1])
        if values[feature] >= 0:
            sums[values[feature]] += amount * weights[low] if high > low else 0.0
        elif high - low == model.size:
            add_row(weights, low, amount, sums, 0, model.size)
        else:
            for place in range(low, high):
                sums[np.uint64(model.columns[place])] += amount * weights[place]


@inlined
def _scatter(
    features: Features,
    model: Model,
    event: int,
    slot: int,
    configuration: int,
    by_value: np.ndarray,
    squared: bool,
    into: np.ndarray,
) -> None:
    """The reverse of `_gather`; with the features' amounts `squared`, for curvature."""
    offsets, rows, amounts, terms, values = features
    for feature in range(offsets[event], offsets[event + 1]):
        term = terms[feature]
        shift = model.shifts[slot, max(configuration, 0), term]
        if shift < 0 or model.varies[term] != (configuration >= 0):
            continue
        row, amount = rows[feature] + shift, amounts[feature]
        amount = amount * amount if squared else amount
        low, high = np.uint64(model.starts[row]), np.uint64(model.starts[row + 1])
        if values[feature] >= 0:
            if high > low:
                into[low] += amount * by_value[values[feature]]
        elif high - low == model.size:
            add_row(by_value, 0, amount, into, low, model.size)
        else:
            for place in range(low, high):
                into[place] += amount * by_value[np.uint64(model.columns[place])]


def _exponentiate_in_numpy(logits: np.ndarray, into: np.ndarray) -> tuple[float, float]:
    return logits.max(), np.exp(logits - logits.max(), out=into).sum()


@inlined
def _exponentiate_in_vectors(logits: np.ndarray, into: np.ndarray) -> tuple[float, float]:
    """Write exp(logit - the largest), and return the largest and the sum. Lengths are in fours."""
    source, target, tops, totals = start_of(logits), start_of(into), spread(-np.inf), spread(0.0)
    for at in range(0, 8 * len(logits), 32):
        tops = larger(load(source + at), tops)
    top = max(unpack(tops))
    for at in range(0, 8 * len(logits), 32):
        powers = exp(load(source + at) - spread(top))
        store(target + at, powers)
        totals = totals + powers
    a, b, c, d = unpack(totals)
    return top, (a + b) + (c + d)


_exponentiate = _exponentiate_in_numpy if INTERPRETED else _exponentiate_in_vectors


@inlined
def _buffer(size: int) -> np.ndarray:
    return np.full((size + 3) // 4 * 4, -np.inf)


@kernel
def predictors(
    features: Features,
    model: Model,
    slots: np.ndarray,
    weights: np.ndarray,
    normalise: bool,
    values: np.ndarray,
) -> np.ndarray:
    """The sums of the terms (event, configuration, value), as log-probabilities if `normalise`.

    If there are `values`, the last axis has only each event's own, which is 0 where it has none.
    """
    size, configurations = model.size, model.shifts.shape[1]
    found = np.zeros((len(slots), configurations, 1 if len(values) else size))
    shared, logits, powers = np.empty(size), _buffer(size), _buffer(size)
    for event in range(len(slots)):
        if len(values) and values[event] < 0:
            continue
        shared[:] = 0.0
        _gather(features, model, event, slots[event], -1, weights, shared)
        for configuration in range(configurations):
            for value in range(size):
                logits[value] = shared[value]
            _gather(features, model, event, slots[event], configuration, weights, logits)
            top, total = _exponentiate(logits, powers) if normalise else (0.0, 1.0)
            log_total = np.log(total)
            for place in range(found.shape[2]):
                own = logits[values[event] if len(values) else place]
                found[event, configuration, place] = own - top - log_total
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
    expected: float,
) -> np.ndarray:
    """The expected log-loss of each of `events`, under a `posterior` with the axes of `predictors`.

    The gradient, and the diagonal of the Hessian, are added to the arrays that are not empty.
    The gradient is the expected counts times `expected`, which is 1 or 0, less the posterior's.
    """
    size, losses, any_varies = model.size, np.zeros(len(events)), model.varies.any()
    shared, logits, powers = np.empty(size), _buffer(size), _buffer(size)
    slopes, bends, all_slopes, all_bends = np.empty((4, size))
    for turn, event in enumerate(events):
        shared[:], all_slopes[:], all_bends[:], slot = 0.0, 0.0, 0.0, slots[event]
        _gather(features, model, event, slot, -1, weights, shared)
        for configuration in range(posterior.shape[1]):
            mass = 0.0
            for place in range(posterior.shape[2]):
                mass += posterior[event, configuration, place]
            if mass < _FAINT:
                continue
            for value in range(size):
                logits[value] = shared[value]
            if any_varies:
                _gather(features, model, event, slot, configuration, weights, logits)
            top, total = _exponentiate(logits, powers)
            scale, log_total = 1 / total, np.log(total)
            for value in range(size):
                probability = powers[value] * scale
                slopes[value] = mass * probability * expected
                bends[value] = mass * probability * (1 - probability)
            for place in range(posterior.shape[2]):
                own, share = (
                    values[event] if len(values) else place,
                    posterior[event, configuration, place],
                )
                slopes[own] -= share
                losses[turn] += share * (log_total - (logits[own] - top))
            for value in range(size):
                all_slopes[value] += slopes[value]
                all_bends[value] += bends[value]
            if any_varies and len(gradient):
                _scatter(features, model, event, slot, configuration, slopes, False, gradient)
            if any_varies and len(curvature):
                _scatter(features, model, event, slot, configuration, bends, True, curvature)
        if len(gradient):
            _scatter(features, model, event, slot, -1, all_slopes, False, gradient)
        if len(curvature):
            _scatter(features, model, event, slot, -1, all_bends, True, curvature)
    return losses


@kernel
def add_derivatives(
    features: Features,
    model: Model,
    slots: np.ndarray,
    events: np.ndarray,
    derivatives: np.ndarray,
    squared: bool,
    into: np.ndarray,
) -> None:
    """Carry `derivatives` (turn, configuration) of a numeric variable's loss to its weights."""
    one = np.empty(1)
    for turn, event in enumerate(events):
        for configuration in range(-1, derivatives.shape[1]):
            one[0] = (
                derivatives[turn, configuration] if configuration >= 0 else derivatives[turn].sum()
            )
            _scatter(features, model, event, slots[event], configuration, one, squared, into)
