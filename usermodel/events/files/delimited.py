"""CSV and its kin. Every column is read as text, so that `007` and `NA` stay as they are."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from usermodel.errors import LogError, quote
from usermodel.events.files.chunk import (
    Chunk,
    Reading,
    column_names,
    header_row,
    without_empty_rows,
)
from usermodel.events.files.dialect import TITLE_ROWS, check_quotes, delimiter_of, may_hold_rows
from usermodel.events.files.formulas import over_text, unguarded
from usermodel.events.files.plausibility import check_header, check_text
from usermodel.events.files.snowplow import ENRICHED_FIELDS, is_enriched
from usermodel.events.files.text import BAD_BYTE, UNDECODABLE, encoding_of, open_as_utf8, open_text

_SAMPLE = 2**16  # characters that the delimiter and the header are found in
_BLOCK = 2**24  # bytes parsed at a time, which no row may pass


def read_delimited(path: Path, source: str, reading: Reading) -> Iterator[Chunk]:
    encoding = encoding_of(path, reading.keys)
    with open_text(path, encoding) as file:
        sample = file.read(_SAMPLE) + file.readline(_BLOCK)
    if not sample.strip():
        raise LogError(f"{source} is empty. It needs a header row, and a row for each event.")
    check_text(sample, source)
    if is_enriched(sample):
        header, lines, delimiter, quoted = ENRICHED_FIELDS, 0, "\t", False
    else:
        delimiter, quoted = reading.keys.delimiter or delimiter_of(sample[:_SAMPLE], reading), True
        parser = csv.reader(io.StringIO(sample[:_SAMPLE]), delimiter=delimiter)
        top = [(row, parser.line_num) for row in islice(parser, 2 * TITLE_ROWS)]
        first_rows = [row for row, _ in top]
        header, lines = top[number := header_row(first_rows[:TITLE_ROWS], reading)]
        check_header(header, first_rows[number + 1 :], reading, source)
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    names = column_names(
        _unspaced(pa.array(header)).to_pylist() if spaced else header, reading, source
    )
    ragged: list[Any] = []

    def pass_over(row: Any) -> str:
        ragged.append(row)
        return "skip"

    options = {
        "read_options": pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK,
            skip_rows=lines,
            column_names=names,
        ),
        "parse_options": pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char=quoted and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=pass_over,
        ),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    }
    count, reported, quotes_checked = 0, 0, not quoted
    has_rows = any(sample.split("\n", lines)[lines:])
    with open_as_utf8(path, encoding) as file:
        for batch in pyarrow.csv.open_csv(file, **options) if has_rows else ():
            if not quotes_checked and (quotes_checked := may_hold_rows(batch, delimiter)):
                with open_text(path, encoding) as text:
                    check_quotes(text, delimiter, source)
            table = pa.Table.from_batches([batch])
            if spaced:
                table = over_text(table, _unspaced)
            table, rows, _ = without_empty_rows(over_text(table, unguarded), count)
            reported = _report(ragged, reported, lines, source, reading)
            passed = np.array([row.number - lines - 1 for row in ragged], np.int64)
            rows += np.searchsorted(passed - np.arange(len(passed)), rows, side="right")
            count += len(batch)
            yield Chunk(table, rows, delimiter if delimiter == ";" else None)
    _report(ragged, reported, lines, source, reading)
    if not count:
        yield without_empty_rows(pa.table({name: pa.array([], pa.string()) for name in names}), 0)


def _unspaced(cells: pa.Array) -> pa.Array:
    """Cells without the space after each delimiter, which also hides any quotes from the parser."""
    return pc.utf8_ltrim_whitespace(pc.replace_substring_regex(cells, r'^ +"([^"]*)"$', r"\1"))


def _report(ragged: list[Any], start: int, lines: int, source: str, reading: Reading) -> int:
    """Report the rows from `start` that have the wrong number of cells, unless they are blank."""
    for row in ragged[start:]:
        if row.text.strip(" \t,;|\xa0"):
            problem = (
                f"{quote(row.text)} has {row.actual_columns} cells, but the header has "
                f"{row.expected_columns}. Remove the row, or quote the cells that hold a delimiter."
            )
            problem += f" It also {UNDECODABLE}" * (BAD_BYTE in row.text)
            reading.report(LogError(f"{source}, row {row.number - lines}: {problem}"))
    return len(ragged)
