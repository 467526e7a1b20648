"""Variables from the mappings that the network file holds."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, quote, suggest
from usermodel.model.file.nested_tables import (
    is_list,
    read_nested,
    read_number,
    row_place,
    table_shape,
)
from usermodel.model.kinds import KINDS, value_type_of
from usermodel.model.schema import VariableKeys, read_keys
from usermodel.model.text import keyword
from usermodel.model.validation import check_arcs, check_keys, check_states, place_of
from usermodel.model.value_types import Text
from usermodel.model.variable import WEEKDAYS, Variable

_SETTINGS = ("keep", "half_life", "weight")
_MAX_COUNT = 1e100  # so that fitting on from them cannot overflow


def read_variables(written: Mapping[str, Any]) -> dict[str, Variable]:
    """Checked variables by name: first their structure, then the tables that depend on it."""
    keys = {name: read_keys(VariableKeys, data, place_of(name)) for name, data in written.items()}
    outlines = {name: _outline(name, each) for name, each in keys.items()}
    check_arcs(outlines)
    return {name: _with_tables(outlines[name], each, outlines) for name, each in keys.items()}


def _outline(name: str, keys: VariableKeys) -> Variable:
    if keys.kind not in KINDS:
        raise NetworkError(
            f"{place_of(name)}: unknown kind {quote(keys.kind)}. {suggest(keys.kind, KINDS)}"
        )
    check_keys(name, keys)
    fields = {
        key: value for key, value in keys if key not in ("table", "transition", "counts", "bias")
    }
    if keys.weight is None:
        fields["weight"] = KINDS[keys.kind].default_weight if keys.table is None else 1.0
    fields["auto"] = tuple(key for key in _SETTINGS if fields[key] == "auto" or key in keys.auto)
    fields |= {key: None for key in _SETTINGS if fields[key] == "auto"}
    if "all" in keys.fixed:
        parts = ("table", "transition")
        fields["fixed"] = tuple(part for part in parts if getattr(keys, part) is not None)
    if isinstance(value_type_of(keys.kind, keys.bins is not None), Text) and not keys.vocabulary:
        found = _keywords(keys.table, len(keys.parents), f"{place_of(name)}, table")
        fields["vocabulary"] = tuple(dict.fromkeys(found))
    fields["states"] = _states(keys)
    variable = Variable(name, **fields)
    check_states(variable)
    return variable


def _states(keys: VariableKeys) -> tuple[str, ...] | None:
    if isinstance(keys.states, int):
        return tuple(map(str, range(keys.states)))
    if keys.states or keys.kind != "discrete":
        return keys.states or None
    if keys.bins is None:
        return {"hour": tuple(map(str, range(24))), "weekday": WEEKDAYS}.get(keys.derive or "")
    if isinstance(keys.bins, int):
        names = [f"q{number + 1}" for number in range(keys.bins)]
    else:
        edges = [repr(edge).removesuffix(".0") for edge in keys.bins]
        between = [f"{low} to {high}" for low, high in pairwise(edges)]
        names = [f"below {edges[0]}", *between, f"from {edges[-1]}"]
    return (*names, *([keys.missing] if keys.missing and keys.missing not in names else []))


def _keywords(written: Any, depth: int, where: str) -> list[str]:
    if depth == 0:
        return [keyword(word, where) for word in written] if isinstance(written, Mapping) else []
    if isinstance(written, Mapping):
        written = list(written.values())
    branches = written if is_list(written) else []
    return [word for branch in branches for word in _keywords(branch, depth - 1, where)]


def _with_tables(
    variable: Variable, keys: VariableKeys, outlines: Mapping[str, Variable]
) -> Variable:
    tables: dict[str, Any] = {}
    counts: dict[str, np.ndarray] = {}
    for part in variable.parts:
        where = f"{place_of(variable.name)}, {part}"
        given = [outlines[name] for name in variable.given(part)]
        if getattr(keys, part) is None:
            table_shape(given, (variable.size,), where)
            continue
        tables[part] = _read_table(variable, getattr(keys, part), given, where)
        for key, written in keys.counts.items():
            if key == part:
                counts[part] = read_nested(written, given, (), read_number, f"{where} counts")
    if "forgetting" in keys.counts:
        counts["forgetting"] = _read_forgetting(keys.counts["forgetting"], variable)
    if any((each < 0).any() for each in counts.values()):
        raise NetworkError(f"{place_of(variable.name)}: counts cannot be negative.")
    if any((each > _MAX_COUNT).any() for each in counts.values()):
        raise NetworkError(f"{place_of(variable.name)}: counts cannot pass {_MAX_COUNT:g}.")
    if keys.bias is not None:
        where = f"{place_of(variable.name)}, bias"
        tables["bias"] = tuple(read_nested(keys.bias, [variable], (), read_number, where).tolist())
        if max(tables["bias"]) - min(tables["bias"]) > 500:
            raise NetworkError(f"{where}: these are logs, and may differ by 500 at most.")
    return replace(variable, counts=counts, **tables)


def _read_table(variable: Variable, written: Any, given: list[Variable], where: str) -> np.ndarray:
    if variable.discrete and variable.states is None:
        raise NetworkError(
            f"{where}: it is written out, but the variable lists no states. Add `states`."
        )
    kind = KINDS[variable.kind]
    row = (kind.row_size(variable),)
    table = read_nested(written, given, row, partial(kind.read_row, variable), where)
    return kind.checked(
        table, lambda wrong: row_place(where, given, np.argwhere(wrong)[0].tolist())
    )


def _read_forgetting(written: Any, variable: Variable) -> np.ndarray:
    where = f"{place_of(variable.name)}, forgetting counts"
    if not is_list(written) or not all(is_list(row) and len(row) == 4 for row in written):
        raise NetworkError(f"{where}: expected rows of [gap, stepped, kept, redrawn].")
    rows = np.array([[read_number(value, where) for value in row] for row in written]).reshape(
        -1, 4
    )
    if not np.isin(rows[:, 1], (0, 1)).all():
        raise NetworkError(f"{where}: stepped must be 0 or 1.")
    return rows
