"""Excel and OpenDocument workbooks. Cells become text, as in a CSV file, but for fractions."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa

from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.columns.spoilt import UNCALCULATED
from usermodel.events.files.chunk import (
    Chunk,
    Reading,
    column_names,
    header_row,
    without_empty_rows,
)
from usermodel.events.files.plausibility import check_header
from usermodel.events.files.text import open_bytes
from usermodel.events.values import text_of

# A formula with no value, as scripts write it. One whose result is empty text has t="str".
_UNCALCULATED = re.compile(
    rb'<c (r="\w+")(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(path: Path, source: str, reading: Reading) -> Iterator[Chunk]:
    """The sheet that is named, or else the one that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    with open_bytes(path) as file:
        content = file.read()
    try:
        with CalamineWorkbook.from_filelike(_with_uncalculated_shown(content)) as book:
            names, wanted = book.sheet_names, reading.keys.sheet
            if wanted is not None and wanted not in names:
                raise LogError(f"{source} has no sheet {quote(wanted)}. {suggest(wanted, names)}")
            cells = {
                name: book.get_sheet_by_name(name).to_python(preserve_errors=True)
                for name in ([wanted] if wanted else names)
            }
    except CalamineError as error:
        raise LogError(f"{source}: cannot read it as a workbook: {error}") from None
    sheets = {}
    for name, rows in cells.items():
        if top := [list(map(_text, row)) for row in rows[:30]]:
            sheets[name] = top[header := header_row(top, reading)], rows[header + 1 :]
    fitting = [
        name for name, (cells, _) in sheets.items() if any(map(reading.wants, cells))
    ] or list(sheets)
    if len(fitting) != 1:
        raise LogError(
            f"{source}: the table could be in any of the sheets {listing(fitting or names)}. "
            "Name the `sheet`."
        )
    header_cells, rows = sheets[fitting[0]]
    check_header(header_cells, [list(map(_text, row)) for row in rows[:30]], reading, source)
    columns = {
        name: _column([row[number] for row in rows])
        for number, name in enumerate(column_names(header_cells, reading, source))
    }
    yield without_empty_rows(pa.table(columns), 0)


def _with_uncalculated_shown(content: bytes) -> BytesIO:
    """The workbook with an error in each formula that has no result, which would read as empty."""
    if not content.startswith(b"PK"):
        return BytesIO(content)
    with ZipFile(BytesIO(content)) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    changed = {
        name: _UNCALCULATED.sub(rb'<c \1 t="str"><v>%s</v></c>' % UNCALCULATED.encode(), part)
        for name, part in parts.items()
        if name.startswith("xl/worksheets/") and b"</f>" in part and _UNCALCULATED.search(part)
    }
    if not changed:
        return BytesIO(content)
    with ZipFile(copy := BytesIO(), "w") as book:
        for name, part in (parts | changed).items():
            book.writestr(name, part)
    return BytesIO(copy.getvalue())


def _text(cell: Any) -> str:
    """A formula's error is the text that the sheet shows, such as #REF!."""
    return text_of(getattr(cell, "value", cell))


def _column(cells: list[Any]) -> pa.Array:
    """Fractions stay numbers, so that no decimal comma elsewhere makes thousands of 1.234."""
    filled = [cell for cell in cells if cell != ""]
    if all(type(cell) in (int, float) for cell in filled) and any(cell % 1 for cell in filled):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array([_text(cell) or None for cell in cells], pa.string())
