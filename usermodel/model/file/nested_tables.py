"""Tables nested by their parents' states, to and from arrays."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, TooLargeError, listing, quote, suggest
from usermodel.model.limits import MAX_TABLE
from usermodel.model.variable import Variable

RowReader = Callable[[Any, str], Any]


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def read_number(value: Any, where: str) -> float:
    """One finite number, which a YAML file gives as text."""
    try:
        number = np.nan if is_list(value) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = np.nan
    if not np.isfinite(number):
        raise NetworkError(f"{where}: {quote(value)} is not a finite number.")
    return number


def by_state(written: Mapping[Any, Any], variable: Variable, where: str) -> dict[int, Any]:
    """A mapping's entries by the number of their state, leaving out `"*"`."""
    found: dict[int, Any] = {}
    for key, value in written.items():
        if key == "*":
            continue
        state = variable.names.find(key)
        if state is None:
            raise NetworkError(
                f"{where}: {quote(key)} is not a state of {quote(variable.name)}. "
                f"{suggest(key, variable.states or ())}"
            )
        if state in found:
            raise NetworkError(f"{where}: the state {quote(key)} is given twice. Remove one.")
        found[state] = value
    return found


def table_shape(given: Sequence[Variable], row: tuple[int, ...], where: str) -> tuple[int, ...]:
    """The shape of a table, which is refused if it would pass the limit."""
    shape = (*(parent.size for parent in given), *row)
    if prod(shape) > MAX_TABLE:
        raise TooLargeError(
            f"{where}: with the parents {listing(p.name for p in given)} it would hold "
            f"{prod(shape):,} numbers, and the limit is {MAX_TABLE:,}. Use fewer parents or states."
        )
    return shape


def read_nested(
    written: Any, given: Sequence[Variable], row: tuple[int, ...], read_row: RowReader, where: str
) -> np.ndarray:
    """An array with axes (*given, *row). `read_row(value, where)` reads each innermost value."""
    for parent in given:
        if parent.states is None:
            raise NetworkError(
                f"{where}: it is written out, but {quote(parent.name)} lists no states. "
                "List them, or leave the numbers for fit to learn."
            )
    table = np.empty(table_shape(given, row, where))
    if isinstance(written, np.ndarray) and written.shape == table.shape:
        if written.dtype.kind not in "biuf" or not np.isfinite(written).all():
            raise NetworkError(f"{where}: every entry must be a finite number.")
        table[...] = written
        return table

    def fill(value: Any, into: np.ndarray, path: tuple[str, ...]) -> None:
        here = _place(where, path)
        if len(path) == len(given):
            into[...] = read_row(value, here)
            return
        parent = given[len(path)]
        states = parent.states or ()
        branches = _branches(value, parent, here)
        unlisted = [state for state in range(parent.size) if state not in branches]
        for state, branch in branches.items():
            fill(branch, into[state, ...], (*path, f"{parent.name}={states[state]}"))
        if unlisted and "*" not in value:
            raise NetworkError(
                f"{here}: nothing is given for {listing(states[s] for s in unlisted)} of "
                f'{quote(parent.name)}. Add each, or a default branch "*".'
            )
        if unlisted:
            fill(value["*"], into[unlisted[0], ...], (*path, f"{parent.name}=*"))
            into[unlisted] = into[unlisted[0]]

    fill(written, table, ())
    return table


def _branches(value: Any, parent: Variable, where: str) -> dict[int, Any]:
    if isinstance(value, Mapping):
        return by_state(value, parent, where)
    if is_list(value) and len(value) == parent.size:
        return dict(enumerate(value))
    found = f"{len(value)} entries" if is_list(value) else quote(value)
    raise NetworkError(
        f"{where}: wrong shape: expected one branch for each of the {parent.size} states of "
        f"{quote(parent.name)} ({listing(parent.states or ())}), but found {found}."
    )


def _place(where: str, path: Sequence[str]) -> str:
    return f"{where}, row {', '.join(path)}" if path else where


def row_place(where: str, given: Sequence[Variable], index: Sequence[int]) -> str:
    """Where a row is, in the words of an error message."""
    states = [f"{p.name}={(p.states or ())[i]}" for p, i in zip(given, index, strict=True)]
    return _place(where, states)


def write_nested(
    table: np.ndarray, given: Sequence[Variable], write_row: Callable[[np.ndarray], Any]
) -> Any:
    """Mappings by state name, around each row as `write_row` gives it."""
    if not given:
        return write_row(table)
    branches = zip(given[0].states or (), table, strict=True)
    return {state: write_nested(branch, given[1:], write_row) for state, branch in branches}
