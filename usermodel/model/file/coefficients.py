"""The numbers of effects and mixtures, to and from the network file.

A term's weights are nested by its factors in order, and then by the variable's own states. Each
level is a mapping by name, in which what is not listed is 0, or a whole list. A number has no
level, and nor do the states under `same`. In `.npz`, a term is the arrays of its `Support`.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, quote, suggest
from usermodel.model.file.nested_tables import is_list, read_number
from usermodel.model.names import Names
from usermodel.model.term_shapes import TermShape, shapes_of
from usermodel.model.terms import SAME, Coefficients, SparseRows, Sparsity, Support, term_name
from usermodel.model.text import keyword
from usermodel.model.variable import OVERALL, Variable

_LARGEST = 1e100
Variables = Mapping[str, Variable]
Entry = tuple[tuple[int, ...], Any]  # positions along some axes, and what is written there


def named_levels(
    variable: Variable, written: Any, variables: Variables
) -> Iterator[tuple[str, str]]:
    """Each variable and level that some written coefficients name. `same` names every state."""

    def walk(branch: Any, axes: Sequence[Variable]) -> Iterator[tuple[str, str]]:
        if axes and (isinstance(branch, Mapping) or is_list(branch)):
            for level, each in branch.items() if isinstance(branch, Mapping) else enumerate(branch):
                if isinstance(branch, Mapping):
                    yield axes[0].name, str(level)
                yield from walk(each, axes[1:])

    for term in variable.effects if isinstance(written, Mapping) else ():
        if (weights := written.get(term_name(term))) is None or _is_packed(weights):
            continue
        axes = [variables[each.name] for each in term if each.way != SAME]
        yield from walk(weights, [axis for axis in axes if axis.kind != "number"])
        for same in (each.name for each in term if each.way == SAME):
            yield from ((same, state) for state in variable.states or ())


def _is_packed(written: Any) -> bool:
    return isinstance(written, Mapping) and all(
        isinstance(written.get(key), np.ndarray) for key in ("starts", "columns")
    )


def read_coefficients(
    variable: Variable, keys: Any, variables: Variables, where: str
) -> Coefficients:
    """From a variable's keys `coefficients`, `shrinkage`, `sd` and `counts`."""
    shapes = {term_name(shape.term): shape for shape in shapes_of(variable, variables)}
    if not isinstance(keys.coefficients, Mapping):
        raise NetworkError(f"{where}: expected a mapping from terms to their weights.")
    for name in (*keys.coefficients, *keys.shrinkage):
        if name not in shapes:
            raise NetworkError(f"{where}: {quote(name)} is not a term. {suggest(name, shapes)}")
    supports, weights = zip(
        *(
            _read_term(
                variable, shape, keys.coefficients.get(name), variables, f"{where} of {name}"
            )
            for name, shape in shapes.items()
        ),
        strict=True,
    )
    flat, information = np.concatenate(weights), keys.counts.get("information")
    if information is not None:
        information = _numbers(information, (len(flat),), f"{where}, information", least=0)
    events = _numbers(keys.counts.get("events", 0), (), f"{where}, events", least=0).item()
    shrinkage = tuple(keys.shrinkage.get(name) for name in shapes) if keys.shrinkage else None
    return Coefficients(Sparsity(supports), flat, shrinkage, information, events, keys.sd or 1.0)


def _axes(shape: TermShape, variables: Variables) -> list[Variable]:
    return [variables[factor.name] for factor in shape.term if factor.way != SAME]


def _read_term(
    variable: Variable, shape: TermShape, written: Any, variables: Variables, where: str
) -> tuple[Support, np.ndarray]:
    width = shape.width(variable)
    if _is_packed(written):
        rows = _checked_rows(written, width, where)
        keys = _whole(written.get("keys"), where)
        fits = keys.shape[1:] == (len(shape.sizes),)
        fits = fits and bool(((keys >= 0) & (keys < shape.sizes)).all())
        fits = fits and len(keys) * shape.rows_per_key == len(rows.starts) - 1
        if not (fits and (np.diff(shape.key_numbers(keys)) > 0).all()):
            raise NetworkError(f"{where}: its keys are damaged.")
        return Support(keys.astype(np.int32), rows.starts, rows.columns), rows.values
    axes, by_row = _axes(shape, variables), {}
    for positions, row in _entries(written, axes, where) if written is not None else ():
        key = tuple(at for at, axis in zip(positions, axes, strict=True) if axis.is_input)
        states = tuple(at for at, axis in zip(positions, axes, strict=True) if not axis.is_input)
        own = [variable] if variable.discrete and not shape.same else []
        entries = () if isinstance(row, Mapping) and not row else _entries(row, own, where)
        by_row[key, states] = {(at or (0,))[0]: read_number(value, where) for at, value in entries}
    listed = sorted({key for key, _ in by_row})
    joint = list(product(*map(range, shape.modelled_sizes)))
    found = [sorted(by_row.get((key, states), {}).items()) for key in listed for states in joint]
    starts = np.cumsum([0, *map(len, found)])
    columns = np.array([column for row in found for column, _ in row], np.int32)
    weights = _numbers([value for row in found for _, value in row], (len(columns),), where)
    keys = np.array(listed, np.int32).reshape(len(listed), len(shape.inputs))
    return Support(keys, starts, columns), weights


def _entries(written: Any, axes: Sequence[Variable], where: str) -> Iterator[Entry]:
    """What is written at each position along these axes."""
    if not axes:
        yield (), written
        return
    axis, levels = axes[0], axes[0].levels
    if axis.kind == "number":
        branches: Any = [(0, written)]
    elif axis.kind == "vector" and not levels:
        raise NetworkError(f"{where}: give {quote(axis.name)} its `dimensions`.")
    elif isinstance(written, Mapping):
        branches = ((_position(axis, level, where), each) for level, each in written.items())
    elif is_list(written) and len(written) == len(levels):
        branches = enumerate(written)
    else:
        raise NetworkError(
            f"{where}: expected a mapping by {quote(axis.name)}, or a list of {len(levels)}, but "
            f"found {quote(written)}."
        )
    for position, branch in branches:
        for positions, value in _entries(branch, axes[1:], where):
            yield (position, *positions), value


def _position(axis: Variable, level: Any, where: str) -> int:
    if axis.vocabulary:
        found = axis.word_numbers.get(
            level, axis.word_numbers.get(keyword(level, axis.split, where))
        )
    else:
        found = (axis.names if axis.states else Names(axis.levels)).find(level)
    if found is None:
        hint = suggest(level, axis.levels)
        raise NetworkError(f"{where}: {quote(level)} is not a value of {quote(axis.name)}. {hint}")
    return found


def _whole(written: Any, where: str) -> np.ndarray:
    try:
        found = np.asarray(written)
        if found.dtype.kind not in "iufU":
            raise TypeError
        with np.errstate(invalid="raise"):
            return found if found.dtype.kind == "i" else found.astype(np.int64)
    except (TypeError, ValueError, ArithmeticError):
        raise NetworkError(f"{where}: expected whole numbers.") from None


def _numbers(written: Any, shape: tuple[int, ...], where: str, least: float = -_LARGEST) -> Any:
    try:
        found = np.array(written, float).reshape(shape)
    except (TypeError, ValueError, OverflowError):
        raise NetworkError(f"{where}: expected {prod(shape):,} numbers.") from None
    if not least <= found.min(initial=1) <= found.max(initial=1) <= _LARGEST:
        raise NetworkError(f"{where}: the numbers must lie between {least:g} and {_LARGEST:g}.")
    return found


def _checked_rows(written: Any, width: int, where: str, least: float = -_LARGEST) -> SparseRows:
    """Rows that a kernel can follow without checking."""
    if not isinstance(written, Mapping):
        raise NetworkError(f"{where}: expected its starts, columns and values.")
    starts, columns = (_whole(written.get(key), where) for key in ("starts", "columns"))
    sound = starts.ndim == columns.ndim == 1 and len(starts) and starts[0] == 0
    sound = sound and starts[-1] == len(columns) and (starts[1:] >= starts[:-1]).all()
    if sound and len(columns):
        rising = np.append(columns[1:] > columns[:-1], True)
        rising[starts[1:] - 1] = True
        sound = rising.all() and 0 <= columns.min() <= columns.max() < width
    if not sound:
        raise NetworkError(f"{where}: its rows are damaged.")
    values = _numbers(written.get("values"), columns.shape, where, least)
    return SparseRows(starts.astype(np.int64), columns.astype(np.int32), values)


def weights_of(
    variable: Variable, variables: Variables
) -> Iterator[tuple[TermShape, Support, Any]]:
    """Each term's shape, support and weights."""
    assert variable.coefficients
    sparsity, weights = variable.coefficients.sparsity, variable.coefficients.weights
    parts = (weights[span] for span in sparsity.spans())
    return zip(shapes_of(variable, variables), sparsity.supports, parts, strict=True)


def named_rows(
    variable: Variable,
    shape: TermShape,
    support: Support,
    weights: np.ndarray,
    variables: Variables,
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each row of a term under its levels' names: a mapping by state, or else one number or {}."""
    axes, own = _axes(shape, variables), variable.states if not shape.same else None
    starts, columns, values = support.starts.tolist(), support.columns.tolist(), weights.tolist()
    rows = product(support.keys.tolist(), product(*map(range, shape.modelled_sizes)))
    for (key, states), low, high in zip(rows, starts, starts[1:], strict=False):
        inputs, modelled = iter(key), iter(states)
        positions = [next(inputs if axis.is_input else modelled) for axis in axes]
        path = tuple(v.levels[at] for v, at in zip(axes, positions, strict=True) if v.levels)
        if own:
            yield path, {own[columns[place]]: values[place] for place in range(low, high)}
        else:
            yield path, values[low] if high > low else {}


def describe_coefficients(variable: Variable, variables: Variables, arrays: bool) -> dict[str, Any]:
    """The keys that `read_coefficients` reads."""
    assert variable.coefficients
    terms, found = dict[str, Any](), variable.coefficients
    for shape, support, weights in weights_of(variable, variables):
        name = term_name(shape.term)
        if arrays:
            terms[name] = support._asdict() | {"values": weights}
            continue
        for path, row in named_rows(variable, shape, support, weights, variables):
            branch, levels = terms, (name, *path)
            for level in levels[:-1]:
                branch = branch.setdefault(level, {})
            branch[levels[-1]] = row
    keys: dict[str, Any] = {"coefficients": terms} | ({"sd": found.sd} if found.sd != 1 else {})
    if found.shrinkage:
        names = map(term_name, ((), *variable.effects))
        known = zip(names, found.shrinkage, strict=True)
        keys["shrinkage"] = {name: each for name, each in known if each}
    if found.information is not None:
        information = found.information if arrays else found.information.tolist()
        keys["counts"] = {"events": found.events, "information": information}
    return keys


def read_mixture(variable: Variable, keys: Any, variables: Variables, where: str) -> dict[str, Any]:
    """The fields `shares` and `pairs` of a fitted mixture."""
    counted = {factor.name for (factor,) in variable.mixture if factor.way != SAME}
    pairs = {}
    for name in (OVERALL, *sorted(counted)):
        pairs[name] = _checked_rows(keys.pairs.get(name), variable.size, f"{where}, pairs", 1e-30)
        if len(pairs[name].starts) - 1 != (len(variables[name].levels) if name in counted else 1):
            raise NetworkError(f"{where}: the pairs of {quote(name)} are not over its values.")
    shape = variable.mixture_shape(variables)
    return {"pairs": pairs, "shares": _numbers(keys.shares, shape, f"{where}, shares", 1e-30)}


def read_shares(variable: Variable, written: Any, where: str) -> np.ndarray:
    """An input's shares: a list, or a mapping in which unlisted states have 0."""
    if not variable.levels:
        raise NetworkError(f"{where}: it has `shares`, but lists no states. Add `states`.")
    if isinstance(written, Mapping):
        listed = {at: share for (at,), share in _entries(written, [variable], f"{where}, shares")}
        written = [listed.get(at, 0) for at in range(len(variable.levels))]
    shares = _numbers(written, (len(variable.levels),), f"{where}, shares", least=0)
    if not abs(shares.sum() - 1) < 0.01:
        raise NetworkError(f"{where}: its shares sum to {shares.sum():.6g}. Make them sum to 1.")
    return np.asarray(shares if abs(shares.sum() - 1) < 1e-9 else shares / shares.sum())
