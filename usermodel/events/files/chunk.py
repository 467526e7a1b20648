"""What a file's reader is told, and what it gives."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote
from usermodel.model.names import loosen
from usermodel.model.schema import LogKeys

ROWS = 2**19  # in a chunk, at most
MOST_UNUSED = 2000  # fields that are made columns though nobody asked for them


class Chunk(NamedTuple):
    """Some of a file's rows, with their numbers from 0 below the header."""

    table: pa.Table
    rows: np.ndarray
    hint: str | None = None  # ";" if it is the delimiter; "." if no number is held as text


def refuse(problem: LogError) -> None:
    raise problem


class Reading(NamedTuple):
    """`names` are the columns that are looked for. `report` hears of each row that is not read.

    Those of them that are `labels` may be left out of some of a log's files.
    """

    keys: LogKeys
    names: Collection[str] = ()
    report: Callable[[LogError], None] = refuse
    labels: Collection[str] = ()

    def is_named(self, column: str) -> bool:
        return loosen(column) in _paths(tuple(self.names))[0]

    def leads_to(self, column: str) -> bool:
        """Whether a column is one of the names, or nested around one."""
        return loosen(column) in _paths(tuple(self.names))[1]

    def wants(self, column: str) -> bool:
        """Whether a column is one of the names, soft evidence for one, or nested around one."""
        column = loosen(column)
        return any(
            column == name
            or column.startswith((f"{name}:", f"{name}."))
            or name.startswith(f"{column}.")
            for name in map(loosen, self.names)
        )


@lru_cache(16)
def _paths(names: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """The loosened names; and those with every start of them that ends before a dot."""
    loose = set(map(loosen, names))
    return loose, loose | {name[:n] for name in loose for n, c in enumerate(name) if c == "."}


def header_row(rows: Sequence[Sequence[str]], reading: Reading) -> int:
    """Which of a sheet's first rows is the header: the one that names the most wanted columns.

    If none names any, it is the first row that is about as full as any, unless that is only
    a row with a delimiter too many.
    """
    named = [sum(reading.wants(cell) for cell in set(row) if cell.strip()) for row in rows]
    if max(named, default=0):
        return named.index(max(named))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if rows and len(rows[0]) > 1 and all(cell.strip() for cell in rows[0][1:]):
        filled[0] = len(rows[0])  # pandas leaves its index without a name
    enough = min(max(filled, default=0), max(max(filled, default=0) - 1, 3))
    number = next((number for number, count in enumerate(filled) if count >= enough), 0)
    if number and filled[0] == len(rows[0]) > 1:
        widths = {len(row) for row in rows[number + 1 :]}
        return 0 if not widths or filled[0] in widths else number
    return number


def column_names(header: Sequence[str], reading: Reading, source: str) -> list[str]:
    """The header's cells as distinct names. A wanted name may not repeat."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = cell.strip()
        if name in names and (reading.wants(name) or not reading.names):
            raise LogError(f"{source}: two columns are called {quote(name)}. Rename one.")
        names[name if name and name not in names else f"(column {number})"] = None
    return list(names)


def without_empty_rows(table: pa.Table, first: int) -> Chunk:
    """A table as a chunk. In a lone column, only a null is an empty row."""
    rows, empty = np.arange(first, first + len(table)), np.ones(len(table), bool)
    for column in table.columns:
        blank = column.is_null()
        if table.num_columns > 1 and pa.types.is_string(column.type):
            blank = pc.or_kleene(blank, pc.or_(pc.utf8_is_space(column), pc.equal(column, "")))
        empty &= blank.to_numpy()
        if not empty.any():
            return Chunk(table, rows)
    return Chunk(table.filter(~empty), rows[~empty])
