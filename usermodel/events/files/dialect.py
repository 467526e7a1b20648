"""A delimited file's delimiter, and the stray quotes that would swallow its rows."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError
from usermodel.events.columns.text_bytes import bytes_of
from usermodel.events.files.chunk import Reading
from usermodel.events.files.plausibility import NAME_WORDS

TITLE_ROWS = 30
_REST_OF_CELL = r'(?:[^"]++|"")*+"'
_DELIMITERS = "\t;|,"  # those that cells hold least often come first
_UNDIVIDED = "\x1f"  # the delimiter of a lone column, which no text has


class _Header(NamedTuple):
    """A row that a delimiter splits. The greatest is the likeliest to be the header."""

    wanted: int  # cells
    fits: bool  # the rows below it
    height: int
    plain: bool  # it is not split as a sentence is, at its end or before spaces
    alike: int  # rows with as many cells
    width: int


def delimiter_of(sample: str, reading: Reading) -> str:
    """The header's own, since cells may hold any of the others."""
    found = [(each, mark) for mark in _DELIMITERS for each in _headers(sample, mark, reading)]
    if not any(each.wanted > 1 or each.fits or each.height == 0 for each, _ in found):
        return _UNDIVIDED
    return max(found, key=lambda pair: pair[0])[1]


def _headers(sample: str, delimiter: str, reading: Reading) -> Iterator[_Header]:
    parsed = csv.reader(io.StringIO(sample), delimiter=delimiter)
    rows = list(islice((row for row in parsed if "".join(row).strip()), 2 * TITLE_ROWS))
    for number, row in enumerate(rows[:TITLE_ROWS]):
        if len(row) > 1:
            alike = [len(each) == len(row) for each in rows[number + 1 :]]
            fits = any(row[1:]) and any(alike[:1]) and 2 * sum(alike) > len(alike)
            if spaced := all(cell.startswith(" ") for cell in row[1:]):  # as in prose
                names = all(len(cell.split()) <= NAME_WORDS for cell in row)
                fits = fits and names and sum(alike) >= 0.9 * len(alike) and len(alike) > number
            wanted = sum(reading.wants(cell.strip(' "')) for cell in row)
            plain = not spaced and any(row[1:])
            yield _Header(wanted, fits, -number, plain, sum(alike), len(row))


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
