"""Reading Hugin's NET language, as Hugin, GeNIe, SamIam, bnlearn, pgmpy and pyAgrum write it."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.interop.scanner import Scanner
from usermodel.interop.tables import (
    Conditional,
    States,
    by_name,
    cannot_hold,
    complete,
    read_numbers,
    shape_of,
)

_STRING = r'"(?:[^"\\]|\\[\s\S])*+"'
_COMMENT = r"%.*|(?m:^)[ \t]*//.*"
# pyAgrum leaves intervals unquoted, as [0;1[, so not every semicolon ends a value.
_INTERVAL = r"[\[(][-+.\de]++;[-+.\de]++[\])\[]"
_ATTRIBUTE = rf'([^\s={{}}();"]++)\s*=((?:{_STRING}|{_INTERVAL}|[^;"{{}}])*+);'
_NODE = r"(?:discrete\s+)?node\s+([^{};=]++)\{"
_OTHER_NODE = r"(?:discrete\s+)?(continuous|decision|utility|function|instance)\s+(?:node\s+)?(\w+)"
_POTENTIAL = r"potential\s*\(([^|(){}]*+)\|?([^(){}]*+)\)\s*\{"


def read_net(content: bytes) -> tuple[str, dict[str, Conditional]]:
    """The network's name, and its tables. The file holds a `net`, or one `class`."""
    scanner = Scanner(content, _STRING, _COMMENT)
    in_class = scanner.take(r"class\s+(\w+)\s*\{")
    title = in_class[1] if in_class else ""
    nodes, potentials = [], []
    while not scanner.take(r"\}" if in_class else r"\Z"):
        if scanner.take(r"net\s*\{"):
            title = _attributes(scanner).get("name", "").strip('"')
        elif node := scanner.take(_NODE):
            nodes.append((node[1].strip(), _states(_attributes(scanner))))
        elif other := scanner.take(_OTHER_NODE):
            with scanner.at(other.start()):
                raise cannot_hold(other[2], f"a {other[1]} node")
        elif not (in_class and scanner.take(_ATTRIBUTE)):
            head = scanner.expect(_POTENTIAL, "a net, node or potential block")
            potentials.append((head, _attributes(scanner)))
    scanner.expect(r"\Z", "only one class")
    states, tables = by_name(nodes, "declaration"), []
    for head, attributes in potentials:
        name, parents = head[1].strip(), head[2].replace(",", " ").split()
        with scanner.at(head.start()):
            table = _table(name, parents, attributes, states)
        tables.append((name, Conditional(states[name], tuple(parents), table)))
    return title, complete(states, by_name(tables, "table"))


def _attributes(scanner: Scanner) -> dict[str, str]:
    """The rest of a block, as the text of each attribute."""
    found = {}
    while not scanner.take(r"\}"):
        attribute = scanner.expect(_ATTRIBUTE, "name = value; or }")
        found[attribute[1]] = attribute[2].strip()
    return found


def _items(value: str) -> list[str]:
    """The strings or bare words of a list in brackets."""
    words = re.findall(rf"{_STRING}|[^\s,]+", value.removeprefix("(").removesuffix(")"))
    return [re.sub(r'\\(["\\])', r"\1", w[1:-1]) if w.startswith('"') else w for w in words]


def _states(attributes: Mapping[str, str]) -> tuple[str, ...]:
    """Hugin may leave the labels empty, and give the states' numbers or intervals instead."""
    labels, values = (_items(attributes.get(key, "")) for key in ("states", "state_values"))
    if attributes.get("subtype") == "interval":
        values = [f"{low} - {high}" for low, high in pairwise(values)]
    elif attributes.get("subtype") == "boolean":
        values = ["false", "true"]
    labels = labels or values
    if len(values) != len(labels):
        values = [str(number) for number in range(len(labels))]
    return tuple(label or value for label, value in zip(labels, values, strict=True))


def _table(
    name: str, parents: list[str], attributes: Mapping[str, str], states: States
) -> np.ndarray:
    """Hugin saves rows as they were typed, such as (1 1 1), and scales them to sum to 1."""
    shape = shape_of(name, parents, states)
    if "data" not in attributes:
        raise NetworkError(f"the potential of {quote(name)} has no `data`. Save it with its table.")
    table = read_numbers(name, re.findall(r"[^\s(),]+", attributes["data"]), shape)
    totals = table.sum(axis=-1, keepdims=True)
    return table / np.where((totals > 0) & (abs(totals - 1) > 1e-12), totals, 1)
