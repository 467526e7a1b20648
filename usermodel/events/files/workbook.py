"""Excel and OpenDocument workbooks. Cells become text, as in a CSV file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.files.chunk import (
    Chunk,
    Reading,
    column_names,
    header_row,
    without_empty_rows,
)
from usermodel.events.values import text_of


def read_workbook(path: Path, source: str, reading: Reading) -> Iterator[Chunk]:
    """The sheet that is named, or else the one that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names, wanted = book.sheet_names, reading.keys.sheet
            if wanted is not None and wanted not in names:
                raise LogError(f"{source} has no sheet {quote(wanted)}. {suggest(wanted, names)}")
            cells = {
                name: book.get_sheet_by_name(name).to_python()
                for name in ([wanted] if wanted else names)
            }
    except CalamineError as error:
        raise LogError(f"{source}: cannot read it as a workbook: {error}") from None
    sheets = {}
    for name, rows in cells.items():
        if top := [list(map(text_of, row)) for row in rows[:30]]:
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
    columns = {
        name: pa.array([text_of(row[number]) or None for row in rows], pa.string())
        for number, name in enumerate(column_names(header_cells, reading, source))
    }
    yield without_empty_rows(pa.table(columns), 0)
