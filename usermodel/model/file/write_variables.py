"""Variables as the mappings that the network file holds."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from usermodel.model.duration import write_duration
from usermodel.model.file.nested_tables import write_nested
from usermodel.model.kinds import KINDS
from usermodel.model.variable import Variable


def describe_variable(
    variable: Variable, variables: Mapping[str, Variable], arrays: bool
) -> dict[str, Any]:
    """The keys that differ from their defaults. Tables stay arrays if `arrays` is set."""
    keys: dict[str, Any] = {}
    for field in fields(Variable):
        key, value = field.name, getattr(variable, field.name)
        if key in ("name", "counts") or (value is None and key not in variable.auto):
            continue
        if key in variable.parts:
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
    return keys


def _says_weight(variable: Variable, key: str) -> bool:
    """Where a kind's default weight is not 1, a weight of 1 must be written."""
    return key == "weight" and variable.table is None and KINDS[variable.kind].default_weight != 1
