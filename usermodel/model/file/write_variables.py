"""Variables as the mappings that the network file holds."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from usermodel.model.duration import write_duration
from usermodel.model.file.coefficients import describe_coefficients
from usermodel.model.file.nested_tables import write_nested
from usermodel.model.kinds import KINDS
from usermodel.model.meaning import describe_meaning
from usermodel.model.past import describe_past
from usermodel.model.terms import describe_terms
from usermodel.model.text import implied_split
from usermodel.model.variable import Variable


def describe_variable(
    variable: Variable, variables: Mapping[str, Variable], arrays: bool
) -> dict[str, Any]:
    """The keys that differ from their defaults. Tables stay arrays if `arrays` is set."""
    keys: dict[str, Any] = {}
    implied = {"name", "counts", "past", "coefficients", "pairs", "fallbacks"}
    implied |= {"parents", "previous"} if variable.effects else set()
    implied |= {"split"} if variable.split == implied_split(variable.vocabulary) else set()
    if variable.past and variable.bins is None:
        implied |= {"states", "kind"} if variable.is_input else {"states"}
    for field in fields(Variable):
        key, value = field.name, getattr(variable, field.name)
        if key in implied or (value is None and key not in variable.auto):
            continue
        if key in ("effects", "mixture"):
            keys |= {key: describe_terms(value)} if value else {}
        elif key == "column":
            keys[key] = [value, *variable.fallbacks] if variable.fallbacks else value
        elif key == "describe":
            keys |= {key: {state: list(each) for state, each in value.items()}} if value else {}
        elif key == "split":
            keys[key] = value
        elif key == "meaning":
            keys[key] = describe_meaning(value, arrays)
        elif key == "shares":
            keys[key] = value if arrays else value.tolist()
        elif key == "forest":
            keys[key] = {
                k: each if arrays else each.tolist() for k, each in value._asdict().items()
            }
        elif key == "derive" and variable.past:
            keys[key] = describe_past(variable.past)
        elif key in variable.parts:
            given = [variables[name] for name in variable.given(key)]
            write_row = partial(KINDS[variable.kind].write_row, variable)
            keys[key] = value if arrays else write_nested(value, given, write_row)
        elif value is None:
            keys[key] = "auto"
        elif key == "auto":
            if found := [name for name in value if getattr(variable, name) is not None]:
                keys[key] = found
        elif value != field.default or key in variable.auto or _says_weight(variable, key):
            written = write_duration(value) if key == "half_life" else value
            keys[key] = list(written) if isinstance(written, tuple) else written
    if variable.counts:
        keys["counts"] = {
            part: counts if arrays else np.asarray(counts).tolist()
            for part, counts in variable.counts.items()
        }
    if variable.pairs:
        keys["pairs"] = {
            name: {key: each if arrays else each.tolist() for key, each in rows._asdict().items()}
            for name, rows in variable.pairs.items()
        }
    if variable.coefficients:
        numbers = describe_coefficients(variable, variables, arrays)
        counts = keys.pop("counts", {}) | numbers.pop("counts", {})
        keys |= numbers | ({"counts": counts} if counts else {})
    return keys


def _says_weight(variable: Variable, key: str) -> bool:
    """Where a kind's default weight is not 1, a weight of 1 must be written."""
    return (
        key == "weight"
        and variable.table is None
        and not variable.is_input
        and KINDS[variable.kind].default_weight != 1
    )
