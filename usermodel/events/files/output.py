"""Writing a table, a stretch at a time, whole or not at all."""

import gzip
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from usermodel.errors import UserModelError
from usermodel.events.columns.casts import decoded, is_binary, without_extension
from usermodel.events.columns.zones import is_zoned, zoned_text
from usermodel.events.files.formats import PARQUET
from usermodel.events.files.formulas import guarded, over_text
from usermodel.whole_files import whole_file, whole_folder

Destination = str | os.PathLike[str]
STANDARD = "-"


def is_folder(path: Destination) -> bool:
    existing = path not in (STANDARD, "") and Path(path).expanduser().is_dir()
    return existing or os.fspath(path).endswith(("/", os.sep))


def check_output(path: Destination) -> None:
    named = str(path).lower().endswith((*PARQUET, ".csv", ".csv.gz"))
    if not (named or path in (STANDARD, os.devnull) or is_folder(path)):
        raise UserModelError(
            f"{path}: a table is written as .csv, .csv.gz or .parquet, or to a new folder whose "
            "name ends in /."
        )


def write_table(table: pa.Table, path: Destination) -> int:
    """Write a table to a file, or as the one file of a new folder, and count the rows."""
    if not is_folder(path):
        return write_tables([table], path)
    with whole_folder(path) as draft:
        return write_tables([table], draft / "part-000000.parquet")


def _writable(table: pa.Table, as_csv: bool) -> pa.Table:
    """The table with UUIDs and the like as text; and for CSV, also bytes, lists and zoned times."""
    columns = list(map(without_extension, table.columns))
    if as_csv:
        columns = [decoded(c) if is_binary(c.type) else c for c in columns]
        columns = [_list_text(c) if pa.types.is_list(c.type) else c for c in columns]
        columns = [zoned_text(c) if is_zoned(c.type) else c for c in columns]
    return pa.table(columns, names=table.column_names)


def _list_text(column: Any) -> Any:
    """Vectors as the JSON text that reading takes."""
    numbers = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    return pc.binary_join_element_wise("[", numbers, "]", "")


def write_tables(tables: Iterable[pa.Table], path: Destination) -> int:
    """Write one table or more, end to end, and count the rows. "-" is standard output."""
    if path == os.devnull:
        return sum(map(len, tables))
    suffix, rows = Path(path).suffix.lower(), 0
    rest = (_writable(table, as_csv=suffix not in PARQUET) for table in tables)
    first = next(rest)
    with ExitStack() as stack:
        sink: Any = sys.stdout.buffer if path == STANDARD else stack.enter_context(whole_file(path))
        if suffix in PARQUET:
            # Probabilities neither repeat nor compress, so trying would only take time.
            repeating = [
                field.name for field in first.schema if not pa.types.is_floating(field.type)
            ]
            options = {"use_dictionary": repeating, "write_statistics": repeating}
            compression = {
                name: "snappy" if name in repeating else "none" for name in first.schema.names
            }
            writer = pyarrow.parquet.ParquetWriter(
                sink, first.schema, compression=compression, **options
            )
        else:
            if suffix == ".gz":
                # Digits hardly compress, and the default level takes ten times as long.
                file = stack.enter_context(sink.open("wb"))
                sink = stack.enter_context(gzip.GzipFile(Path(path).name, "wb", 1, file, mtime=0))
            writer = pyarrow.csv.CSVWriter(sink, over_text(first[:0], guarded).schema)
        stack.enter_context(writer)
        for table in chain([first], rest):
            writer.write_table(table if suffix in PARQUET else over_text(table, guarded))
            rows += len(table)
    return rows
