"""A delimited file's delimiter, and the stray quotes that would swallow its rows."""

import os
import re
from functools import cache
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError
from usermodel.events.columns.text_bytes import bytes_of
from usermodel.events.files.chunk import Reading
from usermodel.scratch import scratch_folder

TITLE_ROWS = 30
_REST_OF_CELL = r'(?:[^"]++|"")*+"'
_SNIFF = """SELECT Delimiter FROM sniff_csv(
    ?, quote = '', escape = '', comment = '', all_varchar = true, ignore_errors = true
)"""


def delimiter_of(sample: str, reading: Reading) -> str:
    """DuckDB's choice. Titles and stray quotes mislead it, so it is shown neither."""
    import duckdb

    lines = _without_notes(sample).split("\n", TITLE_ROWS)
    cells = [re.findall(r'[^,;|\t"]+', line) for line in lines[:TITLE_ROWS]]
    marks = [(sum(map(reading.wants, row)), min(len(row), 3)) for row in cells]
    table = re.sub(r'"[^"]*"|"', "x", "\n".join(lines[marks.index(max(marks)) :]))
    with scratch_folder() as folder, _database(os.getpid()).cursor() as connection:
        (path := Path(folder) / "sample.csv").write_text(table, encoding="utf-8")
        try:
            return str(connection.execute(_SNIFF, [str(path)]).fetchall()[0][0])
        except duckdb.Error as error:
            raise pa.ArrowInvalid("its delimiter is unclear. Name the `delimiter`") from error


@cache
def _database(process: int) -> Any:
    """Opening one takes longer than reading a small log. A forked `process` opens its own."""
    import duckdb

    return duckdb.connect(config={"threads": 1})


def _without_notes(sample: str) -> str:
    """The sample without its quoted cells of several lines, the last of which may be cut off."""
    if '"' not in sample:
        return sample
    cell = r'(?:(?<=[,;|\t])"(?:[^"]++|"")*+\Z|(?<![^,;|\t\n])"(?:[^"]++|"")*+"(?![^,;|\t\n]))'
    return re.sub(cell, lambda found: "x" if "\n" in found[0] else found[0], sample)


def may_hold_rows(batch: pa.RecordBatch, delimiter: str) -> bool:
    """Whether some cell has a line end and a row's worth of delimiters."""
    for column in batch.columns:
        if bytes_of(column)[0].min(initial=255) <= ord("\r"):
            broken = column.filter(pc.match_substring_regex(column, "[\r\n]"))
            if (pc.max(pc.count_substring(broken, delimiter)).as_py() or 0) >= len(
                batch.schema
            ) - 1:
                return True
    return False


def check_quotes(file: IO[str], delimiter: str, source: str) -> None:
    """Refuse a quoted cell of several lines that does not end as a cell should."""
    opening, closing = re.compile(f'(?<![^{re.escape(delimiter)}])"'), re.compile(_REST_OF_CELL)
    opened = 0  # the line on which the open cell began
    for number, line in enumerate(file, start=1):
        at = 0
        while found := closing.match(line, at) if opened else opening.search(line, at):
            at = found.end()
            if 0 < opened < number and line[at : at + 1] not in (delimiter, "\n", ""):
                raise _stray_quote(source, opened)
            opened = 0 if opened else number
    if opened:
        raise _stray_quote(source, opened)


def _stray_quote(source: str, line: int) -> LogError:
    return LogError(
        f"{source}, line {line}: a quote opens here and takes in the rows after it. "
        "Close it, or remove it."
    )
