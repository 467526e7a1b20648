"""The events that a report lists: what each one showed, as the log has it."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from usermodel.errors import LogError
from usermodel.events.columns.labels import as_text
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.model.network import Network
from usermodel.model.variable import EVIDENCE_ROLES

MOST_COLUMNS = 12
LONGEST = 300  # characters of one value
_LONG_DECIMAL = re.compile(r"(-?\d+[.,]\d{7,})([eE][-+]?\d+)?")


def listed_columns(network: Network, reader: Reader) -> list[dict[str, Any]]:
    """The log's columns of variables. A hidden one is listed only if it is a target's label."""
    found: list[dict[str, Any]] = []
    for variable in network.variables.values():
        name, is_label = variable.name, variable.name in network.reported
        column = reader.hard.get(name)
        if is_label and not (column or variable.derive):
            column = reader.log.find(variable.column or name)
        if column and variable.kind != "vector":
            place = 0 if variable.is_input else 1 if variable.role in EVIDENCE_ROLES else 2
            numeric = variable.value_type.numeric and not variable.derive
            found.append(
                {"name": name, "column": column, "label": is_label, "place": place}
                | {"numeric": numeric}
            )
    # Labels and texts are the last to make way.
    found.sort(key=lambda each: not (each["label"] or network[each["name"]].kind == "words"))
    return sorted(found[:MOST_COLUMNS], key=lambda each: each["place"])


def values_at(reader: Reader, columns: list[dict[str, Any]], rows: np.ndarray) -> list[list[str]]:
    """Each column's values at some rows, as text that is cut to a bounded length."""
    log = reader.log[rows]
    cells = ((each["numeric"], _cells(log, each["column"])) for each in columns)
    return [list(map(_shortened, texts)) if numeric else texts for numeric, texts in cells]


def _shortened(text: str) -> str:
    """A number with a long fraction, rounded to six digits but never within its whole part."""
    if not _LONG_DECIMAL.fullmatch(text):
        return text
    number = float(text.replace(",", "."))
    short = f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"
    return short.replace(".", ",") if "," in text else short


def _cells(log: Log, column: str) -> list[str]:
    try:
        texts = as_text(log.lists_as_text(column)).fill_null("")
    except LogError:  # a hidden column has not been read, and may hold anything
        return [""] * len(log)
    return [
        text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}\N{HORIZONTAL ELLIPSIS}"
        for text in pc.utf8_slice_codeunits(texts, 0, LONGEST + 1).to_pylist()
    ]
