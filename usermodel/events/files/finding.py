"""From a path, a folder or a pattern to the pieces that can be read on their own."""

import csv
import glob
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from usermodel.errors import LogError, listing
from usermodel.events.files.chunk import ROWS, Chunk, Reading
from usermodel.events.files.delimited import read_delimited
from usermodel.events.files.json_lines import read_json_lines
from usermodel.events.files.text import open_bytes, undecodable
from usermodel.events.files.workbook import read_workbook
from usermodel.events.values import LogWarning

PARQUET = (".parquet", ".pq")
_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), read_workbook),
}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PIECE = 4 * ROWS  # rows of a Parquet file


class Piece(NamedTuple):
    """A file, or some row groups of a Parquet file. `size` is about its bytes once read."""

    path: Path
    name: str
    size: int
    rows: int  # a guess, for text
    groups: tuple[int, ...] | None = None
    first: int = 0


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _tables_in(folder: Path) -> list[Path]:
    """Hidden files and markers such as _SUCCESS are no part of a log; others are read or named."""
    tables, others = [], []
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        starts = {
            part[:2] if part[0] == "~" else part[0] for part in path.relative_to(folder).parts
        }
        if _suffix(path) in (*PARQUET, *_READERS) and not starts & {".", "_", "~$"}:
            tables.append(path)
        elif path.suffix and not starts & {".", "~$"}:
            others.append(str(path.relative_to(folder)))
    if tables and others:
        problem = f"{folder}: {listing(others)} are not read. Give a pattern to choose the files."
        warnings.warn(problem, LogWarning, stacklevel=2)
    return tables


def find_files(source: str | os.PathLike[str]) -> dict[Path, str]:
    """The files that a source stands for, in order of name, each with what to call it."""
    path = Path(source).expanduser()
    if path.is_file():
        return {path.absolute(): os.fspath(source)}
    if path.is_dir():
        found = _tables_in(path)
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not (files := {each.absolute(): str(each) for each in sorted(found) if each.is_file()}):
        raise LogError(
            f"{source}: " + ("the folder has no tables." if path.is_dir() else "no such file.")
        )
    return files


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise undecodable(name) from None
    except (pa.ArrowException, OSError, EOFError, zlib.error, csv.Error) as error:
        cause = (
            "a row is too long, or a quote is never closed"
            if "straddl" in str(error)
            else str(error)
        )
        raise LogError(
            f"{name}: cannot read it as a table: {cause.splitlines()[0][:200]}"
        ) from None


def _row_bytes(path: Path) -> int:
    """About the bytes of a row, by a text file's first lines."""
    if _READERS.get(_suffix(path)) is read_workbook:
        return 30
    with open_bytes(path) as file:
        sample = file.read(2**16)
    return int(np.clip(len(sample) / max(sample.count(b"\n"), sample.count(b"\r"), 1), 2, 200))


def pieces_of(path: Path, name: str) -> Iterator[Piece]:
    if path.suffix.lower() in (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"):
        raise LogError(f"{name}: of packed files, only .gz is read. Unpack it first.")
    with _named_errors(name):
        if _suffix(path) not in PARQUET:
            size = path.stat().st_size * (8 if path.suffix.lower() == ".gz" else 1)
            yield Piece(path, name, size, size // _row_bytes(path))
            return
        metadata = pyarrow.parquet.read_metadata(path)
    groups, first, rows, size = list[int](), 0, 0, 0
    for number in range(metadata.num_row_groups):
        groups.append(number)
        rows, size = (
            rows + metadata.row_group(number).num_rows,
            size + metadata.row_group(number).total_byte_size,
        )
        if rows >= _PIECE and number + 1 < metadata.num_row_groups:
            yield Piece(path, name, size, rows, tuple(groups), first)
            groups, first, rows, size = [], first + rows, 0, 0
    yield Piece(path, name, size, rows, tuple(groups), first)


def read_piece(piece: Piece, reading: Reading) -> Iterator[Chunk]:
    """At least one chunk, though it may have no rows. A folder named key=value adds a column."""
    folders = (part.split("=", 1) for part in Path(piece.name).parent.parts if "=" in part[1:])
    partition = {
        unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in folders
    }
    for table, rows in _chunks(piece, reading):
        for key, value in partition.items():
            if key not in table.column_names:
                table = table.append_column(
                    key, pa.repeat(pa.scalar(value, pa.string()), len(rows))
                )
        yield Chunk(table, rows)


def _chunks(piece: Piece, reading: Reading) -> Iterator[Chunk]:
    with _named_errors(piece.name):
        if piece.groups is None:
            yield from _READERS.get(_suffix(piece.path), read_delimited)(
                piece.path, piece.name, reading
            )
            return
        with pyarrow.parquet.ParquetFile(piece.path) as file:
            first = piece.first
            for batch in file.iter_batches(ROWS, list(piece.groups)) if piece.rows else ():
                yield Chunk(pa.Table.from_batches([batch]), np.arange(first, first + len(batch)))
                first += len(batch)
            if not piece.rows:
                yield Chunk(file.schema_arrow.empty_table(), np.empty(0, np.int64))
