"""The lines of a drafted network file, and the names of its variables."""

import json
import re
from collections.abc import Mapping
from typing import Any

from usermodel.model.validation import RESERVED
from usermodel.offline.drafting.column_use import ColumnUse

_LONGEST_NAME = 60


def as_yaml(value: Any) -> str:
    """A number, a list, a mapping or a name on one line. A name is quoted unless plainly safe."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {as_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0")
    plain = re.fullmatch(r"[A-Za-z][\w.]*", value, re.ASCII)
    return value if plain else json.dumps(value, ensure_ascii=not value.isprintable())


def key_lines(use: ColumnUse) -> list[str]:
    lines = [f"    {key}: {as_yaml(value)}" for key, value in (use.keys or {}).items()]
    return [f"{line}  # {use.remark}" for line in lines[:1]] + lines[1:]


def column_lines(column: str, name: str, role: str, use: ColumnUse) -> list[str]:
    """The start of a variable for the column, or a comment that says why there is none."""
    if use.keys is None:
        return [f"  # {as_yaml(column)} is left out: {use.remark}."]
    return [
        f"  {as_yaml(name)}:" + f"  # {use.remark}" * (not use.keys),
        f"    role: {role}",
        *[f"    column: {as_yaml(column)}"] * (name != column),
        *key_lines(use),
    ]


class Namer:
    """Gives each variable a name that no other has."""

    def __init__(self, *taken: str) -> None:
        self._taken = {*RESERVED, "intercept", *taken}

    def __call__(self, wanted: str) -> str:
        name = re.sub(r"\W+", "_", wanted).strip("_").casefold()[:_LONGEST_NAME] or "cue"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
