"""Which weights a variable's effects need: those of the combinations that a log has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from usermodel.engine import ABSENT, Evidence, keys_at_events
from usermodel.errors import TooLargeError, quote
from usermodel.model.limits import MAX_TABLE
from usermodel.model.network import Network
from usermodel.model.term_shapes import TermShape, shapes_of
from usermodel.model.terms import PREVIOUS, Coefficients, Sparsity, Support, term_name
from usermodel.model.variable import Variable

DENSE = 0.1  # a row that has over this share of the variable's values has them all
_CELL = ["key", "row", "value"]
_ANY = -1  # in place of a row or a value that was not observed


def seen_cells(network: Network, variable: Variable, derived: Evidence) -> list[pa.Table]:
    """For each term, the distinct `key`, `row` of that key and `value`, and their `events`."""
    counts, values = np.ones(len(derived), bool), np.full(len(derived), _ANY, np.int32)
    if network.numbers[variable.name] in network.structure.barren:
        counts = derived.present(variable)
        if variable.name in derived.soft:
            counts = counts | ~np.isnan(derived.soft[variable.name][:, 0])
    if variable.discrete:
        values = derived.values.get(variable.name, values)
    found, shapes = [], shapes_of(variable, network.variables)
    at_events = keys_at_events(variable, network.variables, derived)
    for shape, (events, keys) in zip(shapes, at_events, strict=True):
        events, keys = events[counts[events]], keys[counts[events]]
        own = values[events] if shape.width(variable) > 1 else np.zeros(len(events), np.int32)
        cells = {"key": keys, "row": _rows(shape, derived)[events], "value": own}
        found.append(distinct([pa.table(cells | {"events": np.ones(len(keys), np.int64)})]))
    return found


def distinct(tables: Sequence[pa.Table]) -> pa.Table:
    cells = pa.concat_tables(tables).group_by(_CELL, use_threads=False)
    summed = cells.aggregate([("events", "sum")])
    return summed.select([*_CELL, "events_sum"]).rename_columns([*_CELL, "events"])


def without_one_offs(
    network: Network, variable: Variable, cells: Sequence[pa.Table]
) -> list[pa.Table]:
    """The cells, less each combination of several inputs that only one event has.

    Its weight would take up that event's surprise, and so keep it from any hidden parents.
    """
    found = []
    for shape, own in zip(shapes_of(variable, network.variables), cells, strict=True):
        places = np.unique(own["key"].to_numpy(), return_inverse=True)[1]
        events = np.bincount(places, own["events"].to_numpy())[places]
        found.append(own.filter(events > 1) if len(shape.inputs) > 1 else own)
    return found


def _rows(shape: TermShape, derived: Evidence) -> np.ndarray:
    rows, known = np.zeros(len(derived), np.int64), np.ones(len(derived), bool)
    for factor, size in zip(shape.modelled, shape.modelled_sizes, strict=True):
        states = ABSENT if factor.way == PREVIOUS else derived.values.get(factor.name, ABSENT)
        rows, known = rows * size + states, known & (states >= 0)
    return np.where(known, rows, _ANY)


def widened(network: Network, variable: Variable, cells: Sequence[pa.Table] | None) -> Coefficients:
    """The variable's coefficients, if any, with a weight of 0 for each new cell."""
    shapes, old = shapes_of(variable, network.variables), variable.coefficients
    supports, places, total = [], [], 0
    for number, shape in enumerate(shapes):
        before = old.sparsity.supports[number] if old else None
        support, moved = _support(variable, shape, cells[number] if cells else None, before)
        supports.append(support)
        places.append(moved + total)
        total += len(support.columns)
        _check_size(variable, shape, total)
    sparsity, weights, information = Sparsity(tuple(supports)), *np.zeros((2, total))
    if not old:
        return Coefficients(sparsity, weights)
    weights[np.concatenate(places)] = old.weights
    if old.information is None:
        return replace(old, sparsity=sparsity, weights=weights)
    information[np.concatenate(places)] = old.information
    return replace(old, sparsity=sparsity, weights=weights, information=information)


def _check_size(variable: Variable, shape: TermShape, count: int) -> None:
    if count > MAX_TABLE:
        raise TooLargeError(
            f"The effects on {quote(variable.name)} need over {count:,} weights with the term "
            f"{quote(term_name(shape.term))}, and the limit is {MAX_TABLE:,}. Drop a term, or use "
            "a `mixture`."
        )


def _support(
    variable: Variable, shape: TermShape, cells: pa.Table | None, old: Support | None
) -> tuple[Support, np.ndarray]:
    """The term's support, and where the old weights lie in it."""
    width, per_key, nothing = shape.width(variable), shape.rows_per_key, np.empty(0, np.int64)
    keys, rows, values = (cells[c].to_numpy() for c in _CELL) if cells else (nothing,) * 3
    if not shape.term:
        keys, rows, values = np.array([[0], [0], [_ANY]])
    old_keys = shape.key_numbers(old.keys) if old else nothing
    listed = np.union1d(keys, old_keys)
    _check_size(variable, shape, len(listed) * per_key)
    first, anywhere = np.searchsorted(listed, keys) * per_key, rows == _ANY
    _check_size(variable, shape, int(anywhere.sum()) * per_key)
    rows = np.append((first + rows)[~anywhere], first[anywhere, None] + np.arange(per_key))
    values = np.append(values[~anywhere], np.repeat(values[anywhere], per_key))

    kept = nothing
    if old:
        old_rows = np.searchsorted(listed, old_keys)[:, None] * per_key + np.arange(per_key)
        kept = np.repeat(old_rows.ravel(), np.diff(old.starts)) * width + old.columns
    flat = np.union1d((rows * width + values)[values != _ANY], kept)
    dense = np.bincount(flat // width, minlength=len(listed) * per_key) > DENSE * width
    dense[rows[values == _ANY]] = True
    _check_size(variable, shape, int(dense.sum()) * width)
    filled = np.flatnonzero(dense)[:, None] * width + np.arange(width)
    flat = np.sort(np.append(flat[~dense[flat // width]], filled), kind="stable")
    starts = np.searchsorted(flat, np.arange(len(dense) + 1) * width)
    support = Support(shape.keys_of(listed), starts, (flat % width).astype(np.int32))
    return support, np.searchsorted(flat, kept)


def carried_over(variable: Variable, before: Network, after: Network) -> Coefficients:
    """The coefficients for inputs that have gained levels at the end, or have lost some."""
    assert variable.coefficients
    old, supports, kept = variable.coefficients, [], []
    for shape, support in zip(
        shapes_of(variable, before.variables), old.sparsity.supports, strict=True
    ):
        keys = support.keys.copy()
        for axis, places in _new_places(shape, after):
            keys[:, axis] = places[keys[:, axis]]
        rows = np.repeat((keys >= 0).all(axis=1), shape.rows_per_key)
        lengths = np.diff(support.starts)
        kept.append(np.repeat(rows, lengths))
        starts = np.append(0, np.cumsum(lengths[rows]))
        supports.append(Support(keys[(keys >= 0).all(axis=1)], starts, support.columns[kept[-1]]))
    left = np.concatenate(kept)
    information = None if old.information is None else old.information[left]
    sparsity = Sparsity(tuple(supports))
    return replace(old, sparsity=sparsity, weights=old.weights[left], information=information)


def _new_places(shape: TermShape, after: Network) -> Iterator[tuple[int, np.ndarray]]:
    for axis, each in enumerate(shape.inputs):
        if each.vocabulary:
            numbers = after[each.name].word_numbers
            yield axis, np.array([numbers.get(word, -1) for word in each.vocabulary])
