"""Variables from the mappings that the network file holds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, quote, suggest
from usermodel.model.descriptions import check_descriptions, described_fields
from usermodel.model.file.coefficients import (
    named_levels,
    read_coefficients,
    read_mixture,
    read_shares,
)
from usermodel.model.file.nested_tables import (
    is_list,
    read_nested,
    read_number,
    row_place,
    table_shape,
)
from usermodel.model.forest import read_forest
from usermodel.model.kinds import KINDS, value_type_of
from usermodel.model.meaning import read_meaning
from usermodel.model.past import read_past
from usermodel.model.schema import VariableKeys, read_keys
from usermodel.model.term_arcs import sources_first, with_arcs, with_inherited_states
from usermodel.model.terms import NEAR, PREVIOUS, SAME, TWO_STEPS, read_terms
from usermodel.model.text import implied_split, keyword
from usermodel.model.validation import (
    check_arcs,
    check_fallbacks,
    check_keys,
    check_states,
    place_of,
    refuse,
)
from usermodel.model.value_types import Text
from usermodel.model.variable import EVIDENCE_ROLES, REPORTED_ROLES, WEEKDAYS, Variable

_SETTINGS = ("keep", "half_life", "weight")
_READ_LATER = (
    *("table", "transition", "counts", "bias", "coefficients", "shrinkage", "sd"),
    *("shares", "pairs", "dimensions", "forest", "describe", "meaning"),
)
_MAX_COUNT = 1e100  # so that fitting on from them cannot overflow


def read_variables(written: Mapping[str, Any], target: str | None = None) -> dict[str, Variable]:
    """Checked variables by name: first their structure, then the tables that depend on it."""
    keys = {name: read_keys(VariableKeys, data, place_of(name)) for name, data in written.items()}
    outlines = {name: _outline(name, each) for name, each in keys.items()}
    check_fallbacks(outlines)
    outlines = with_inherited_states(outlines)  # so that derived numbers are known to be such
    outlines = with_inherited_states(_with_written_levels(outlines, keys))
    outlines |= {k: with_arcs(v, outlines) for k, v in outlines.items() if v.effects or v.mixture}
    check_arcs(outlines)
    check_descriptions(outlines)
    outlines |= _tempered(outlines, keys, str(target)) if target in outlines else {}
    return {name: _with_numbers(outlines[name], each, outlines) for name, each in keys.items()}


def _tempered(
    outlines: Mapping[str, Variable], keys: Mapping[str, VariableKeys], target: str
) -> dict[str, Variable]:
    """With a target, `weight` is `auto` on other leaves with no numbers and a hidden parent."""
    needed = {name for each in outlines.values() for name in (*each.parents, *each.previous)}
    return {
        name: replace(each, weight=None, auto=(*each.auto, "weight"))
        for name, each in outlines.items()
        if each.role in EVIDENCE_ROLES and not (name == target or name in needed or each.lasting)
        if keys[name].model_fields_set.isdisjoint({"weight", "table", "coefficients", "bias"})
        if "weight" not in each.auto
        if any(outlines[parent].role in REPORTED_ROLES for parent in each.parents)
    }


def _written_levels(
    outlines: Mapping[str, Variable], keys: Mapping[str, VariableKeys]
) -> Iterator[tuple[str, str]]:
    """The variables and levels that coefficients and counts name."""
    for name, variable in outlines.items():
        if all(each.name in outlines for term in variable.effects for each in term):
            yield from named_levels(variable, keys[name].coefficients, outlines)
        if variable.past and variable.past.of in outlines:
            yield from ((variable.past.of, state) for state in variable.past.counted)


def _with_written_levels(
    outlines: dict[str, Variable], keys: Mapping[str, VariableKeys]
) -> dict[str, Variable]:
    """An input that lists no states or vocabulary has those named for it, or for its lags."""
    named: dict[str, dict[str, None]] = {name: {} for name in outlines}
    for name, level in _written_levels(outlines, keys):
        named[name][level] = None
    for derived in (outlines[name] for name in reversed(sources_first(outlines))):
        past, levels = derived.past, named[derived.name]
        if past and past.of in outlines and past.rule in ("lag", "first", "recent"):
            named[past.of] |= {level: None for level in levels if level != derived.missing}
    for name, levels in named.items():
        variable = outlines[name]
        if levels and variable.is_input and not (variable.levels or variable.past):
            if not all(level.strip() for level in levels):
                refuse(name, "a weight is written for an empty value, which can have none.")
            if variable.discrete:
                extra = dict.fromkeys(filter(None, (variable.missing, variable.otherwise)))
                outlines[name] = replace(variable, states=tuple(levels | extra))
            elif isinstance(variable.value_type, Text):
                words = (keyword(level, variable.split, place_of(name)) for level in levels)
                outlines[name] = replace(variable, vocabulary=tuple(dict.fromkeys(words)))
            check_states(outlines[name])
    return outlines


def _outline(name: str, keys: VariableKeys) -> Variable:
    where, kinds = place_of(name), [*KINDS, "number", "vector"]
    if keys.kind not in kinds:
        raise NetworkError(f"{where}: unknown kind {quote(keys.kind)}. {suggest(keys.kind, kinds)}")
    check_keys(name, keys)
    fields = {key: value for key, value in keys if key not in _READ_LATER}
    if keys.weight is None:
        learnt = keys.table is None and keys.role != "input"
        fields["weight"] = KINDS[keys.kind].default_weight if learnt else 1.0
    for key, ways in (("effects", (PREVIOUS, SAME)), ("mixture", (SAME, NEAR, TWO_STEPS))):
        written = getattr(keys, key)
        fields[key] = () if written is None else read_terms(written, ways, f"{where}, {key}")
    if isinstance(keys.column, tuple):
        fields |= {"column": keys.column[0], "fallbacks": keys.column[1:]}
    if keys.dimensions and not keys.centre:
        fields["centre"] = (0.0,) * keys.dimensions
    if isinstance(keys.derive, dict):
        top_edge = keys.bins[-1] if isinstance(keys.bins, tuple) else None
        past = read_past(keys.derive, top_edge, f"{where}, derive")
        fields |= {"past": past, "derive": past.rule}
        if past.rule == "trees":
            fields["forest"] = read_forest(keys.forest, len(past.among), f"{where}, forest")
        if past.rule == "recent":
            if keys.role != "input" or keys.model_fields_set & {"kind", "bins", "missing"}:
                refuse(name, "`recent` gives an input, with no `kind`, `bins` or `missing`.")
            fields["kind"] = "recent"
    fields["auto"] = tuple(key for key in _SETTINGS if fields[key] == "auto" or key in keys.auto)
    fields |= {key: None for key in _SETTINGS if fields[key] == "auto"}
    if "all" in keys.fixed:
        parts = ("table", "transition")
        fields["fixed"] = tuple(part for part in parts if getattr(keys, part) is not None)
        fields["fixed"] += ("effects",) * (keys.coefficients is not None)
    fields["split"] = split = keys.split or implied_split(keys.vocabulary)
    if isinstance(value_type_of(keys.kind, keys.bins is not None), Text) and not keys.vocabulary:
        found = (
            keyword(word, split, f"{where}, table")
            for word in _keywords(keys.table, len(keys.parents))
        )
        fields["vocabulary"] = tuple(dict.fromkeys(found))
    fields["states"] = _states(keys)
    if keys.describe is not None:
        fields |= described_fields(name, keys)
    variable = Variable(name, **fields)
    check_states(variable)
    return variable


def _states(keys: VariableKeys) -> tuple[str, ...] | None:
    if isinstance(keys.states, int):
        return tuple(map(str, range(keys.states)))
    if keys.states or keys.kind != "discrete":
        return keys.states or None
    if keys.bins is None:
        return {"hour": tuple(map(str, range(24))), "weekday": WEEKDAYS}.get(str(keys.derive))
    if isinstance(keys.bins, int):
        names = [f"q{number + 1}" for number in range(keys.bins)]
    else:
        edges = [repr(edge).removesuffix(".0") for edge in keys.bins]
        between = [f"{low} to {high}" for low, high in pairwise(edges)]
        names = [f"below {edges[0]}", *between, f"from {edges[-1]}"]
    return (*names, *([keys.missing] if keys.missing and keys.missing not in names else []))


def _keywords(written: Any, depth: int) -> list[Any]:
    if depth == 0:
        return list(written) if isinstance(written, Mapping) else []
    if isinstance(written, Mapping):
        written = list(written.values())
    branches = written if is_list(written) else []
    return [word for branch in branches for word in _keywords(branch, depth - 1)]


def _with_numbers(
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
    place = place_of(variable.name)
    if keys.coefficients is not None:
        if variable.discrete and variable.states is None:
            refuse(variable.name, "its coefficients are written out, but it lists no states.")
        tables["coefficients"] = read_coefficients(
            variable, keys, outlines, f"{place}, coefficients"
        )
    elif keys.shrinkage or keys.sd:
        refuse(variable.name, "`shrinkage` and `sd` go with `coefficients`, which may be {}.")
    if keys.shares is not None and variable.mixture:
        tables |= read_mixture(variable, keys, outlines, place)
    elif keys.shares is not None:
        tables["shares"] = read_shares(variable, keys.shares, place)
    if keys.meaning is not None:
        if len(variable.parents) != 1:
            refuse(variable.name, "a text with a `meaning` has one parent. Drop the others.")
        meaning = read_meaning(
            keys.meaning, outlines[variable.parents[0]].size, f"{place}, meaning"
        )
        tables["meaning"] = meaning if variable.encoder_name else meaning.without_embeddings()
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
