"""Reading the Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and pyAgrum write it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from usermodel.errors import NetworkError, listing, quote, suggest
from usermodel.interop.scanner import Scanner
from usermodel.interop.tables import Conditional, States, by_name, complete, read_numbers, shape_of
from usermodel.model.kinds.discrete import MENDABLE

_STRING = r'"[^"\n]*"'
_COMMENT = r"(?<!:)//.*|/\*[\s\S]*?(?:\*/|\Z)"  # a property may hold an address
_BLOCK = rf'(network|variable|probability)\b((?:{_STRING}|[^{{}};"])*+)\{{'
_PROPERTY = rf"property\b(?:{_STRING}|[^;])*+;"
_TYPE = rf"type\s+discrete\s*\[\s*(\d{{1,9}})\s*\]\s*\{{((?:{_STRING}|[^}}])*+)\}}\s*;?"
_ENTRY = rf"(?:(table|default)\b|\(((?>{_STRING}|[^;}}])*)\))([^;(){{}}]*+);"
# Names are parted by spaces or commas. Some tools leave a name that holds either unquoted.
_NAMES = (rf"{_STRING}|[^\s,]+", rf"(?:{_STRING}|[^,])+", rf"(?:{_STRING}|[^,]|,(?=\S))+")


def read_bif(content: bytes) -> tuple[str, dict[str, Conditional]]:
    """The network's name, and its tables."""
    scanner, title = Scanner(content, _STRING, _COMMENT), ""
    variables, blocks = [], []
    while scanner.more():
        block = scanner.expect(_BLOCK, "a network, variable or probability block")
        if block[1].lower() == "network":
            title = _unquoted(block[2])
            _statements(scanner, _PROPERTY, "a property")
        elif block[1].lower() == "variable":
            types = _statements(scanner, _TYPE, "type discrete [ n ] { states }")
            with scanner.at(block.start()):
                variables.append((_unquoted(block[2]), _states(_unquoted(block[2]), types)))
        else:
            blocks.append((block, _statements(scanner, _ENTRY, "a row of numbers and ;")))
    states, tables = by_name(variables, "declaration"), []
    for block, entries in blocks:
        with scanner.at(block.start()):
            name, *parents = _family(block[2], states)
            table = _table(name, parents, entries, states)
        tables.append((name, Conditional(states[name], tuple(parents), table)))
    return title, complete(states, by_name(tables, "table"))


def _statements(scanner: Scanner, pattern: str, what: str) -> list[re.Match[str]]:
    """The rest of a block, without its properties."""
    found = []
    while not scanner.take(r"\}(?:\s*;)?"):
        if not scanner.take(_PROPERTY):
            found.append(scanner.expect(pattern, f"{what}, or }}"))
    return found


def _unquoted(name: str) -> str:
    name = name.strip()
    return name[1:-1] if re.fullmatch(_STRING, name) else name


def _readings(text: str) -> Iterator[list[str]]:
    """The ways to read a list of names, the standard one first."""
    for pattern in _NAMES:
        yield [_unquoted(name) for name in re.findall(pattern, text) if name.strip()]


def _names(text: str, count: int, what: str) -> list[str]:
    for names in _readings(text):
        if len(names) == count:
            return names
    raise NetworkError(f"{quote(text.strip())} should list {count} {what}.")


def _states(name: str, types: Sequence[re.Match[str]]) -> tuple[str, ...]:
    if len(types) != 1:
        raise NetworkError(f"{quote(name)} needs one line of type discrete [ n ] {{ states }}.")
    return tuple(_names(types[0][2], int(types[0][1]), f"states of {quote(name)}"))


def _family(head: str, states: States) -> list[str]:
    """The child and then the parents, from ( child | parents ), in which | may be left out."""
    inner = head.strip().removeprefix("(").removesuffix(")")
    listed = re.sub(rf"({_STRING})|\|", lambda found: found[1] or ", ", inner)
    readings = list(_readings(listed))
    if not readings[0]:
        raise NetworkError("a probability block names no variable.")
    return next((names for names in readings if set(names) <= states.keys()), readings[0])


def _table(
    name: str, parents: Sequence[str], entries: Sequence[re.Match[str]], states: States
) -> np.ndarray:
    """A row for some parents' states overrides `table`, which overrides `default`."""
    shape = shape_of(name, parents, states)
    written = by_name(
        ((entry[1].lower() if entry[1] else f"({entry[2]})", entry) for entry in entries),
        f"entry in the table of {quote(name)}",
    )
    words = {key: entry[3].replace(",", " ").split() for key, entry in written.items()}
    table = np.full(shape, np.nan)
    if "default" in words:
        table[...] = read_numbers(name, words.pop("default"), shape[-1:])
    if "table" in words:
        table[...] = _whole_table(name, words.pop("table"), shape)
    for key, row in words.items():
        given = _names(key[1:-1], len(parents), f"states of the parents of {quote(name)}")
        index = tuple(_position(*pair, states) for pair in zip(parents, given, strict=True))
        table[index] = read_numbers(name, row, shape[-1:])
    if len(lacking := np.argwhere(np.isnan(table))):
        given = [states[parent][n] for parent, n in zip(parents, lacking[0], strict=False)]
        raise NetworkError(f"{quote(name)} has no row for ({listing(given)}), and no default.")
    return table


def _position(parent: str, state: str, states: States) -> int:
    if state not in states[parent]:
        raise NetworkError(
            f"{quote(state)} is not a state of {quote(parent)}. {suggest(state, states[parent])}"
        )
    return states[parent].index(state)


def _whole_table(name: str, words: Sequence[str], shape: tuple[int, ...]) -> np.ndarray:
    """The child changes slowest. With one parent, rows that sum to 1 only as listed are rows."""
    numbers = read_numbers(name, words, shape)
    standard = np.moveaxis(numbers.reshape(shape[-1], *shape[:-1]), 0, -1)

    def sums_to_one(table: np.ndarray) -> bool:
        return np.allclose(table.sum(axis=-1), 1, rtol=0, atol=MENDABLE)

    by_rows = len(shape) == 2 and sums_to_one(numbers) and not sums_to_one(standard)
    return numbers if by_rows else standard
