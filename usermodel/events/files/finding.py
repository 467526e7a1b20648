"""From a path, a folder or a pattern to the pieces that can be read on their own."""

import csv
import glob
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from usermodel.errors import LogError
from usermodel.events.files.chunk import ROWS, Chunk, Reading
from usermodel.events.files.delimited import read_delimited
from usermodel.events.files.json_lines import read_json_lines
from usermodel.events.files.text import undecodable
from usermodel.events.files.workbook import read_workbook

PARQUET = (".parquet", ".pq")
_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), read_workbook),
}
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


def find_files(source: str | os.PathLike[str]) -> dict[Path, str]:
    """The files that a source stands for, in order of name, each with what to call it."""
    path = Path(source).expanduser()
    if path.is_file():
        return {path.absolute(): os.fspath(source)}
    if path.is_dir():
        found = [each for each in path.rglob("*") if _suffix(each) in (*PARQUET, *_READERS)]
        found = [
            f
            for f in found
            if not any(p.startswith((".", "_", "~$")) for p in f.relative_to(path).parts)
        ]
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


def pieces_of(path: Path, name: str) -> Iterator[Piece]:
    with _named_errors(name):
        if _suffix(path) not in PARQUET:
            size = path.stat().st_size * (8 if path.suffix.lower() == ".gz" else 1)
            yield Piece(path, name, size, size // 30)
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
    """At least one chunk, though it may have no rows."""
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
