"""From a path, a folder or a pattern to the pieces that can be read on their own."""

import csv
import glob
import os
import shutil
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from usermodel.errors import LogError, listing
from usermodel.events.columns.nested import flattened
from usermodel.events.files.chunk import ROWS, Chunk, Reading
from usermodel.events.files.delimited import read_delimited
from usermodel.events.files.formats import format_of, is_blank, is_marker, is_table
from usermodel.events.files.json_lines import read_json_lines
from usermodel.events.files.text import UNDECODABLE, open_bytes, packing_of
from usermodel.events.files.workbook import read_workbook
from usermodel.events.values import LogWarning

_READERS = {"delimited": read_delimited, "json": read_json_lines, "workbook": read_workbook}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_UNREADABLE = pa.ArrowException, OSError, EOFError, zlib.error, LZMAError, BadZipFile, csv.Error
_PIECE = 4 * ROWS  # rows of a Parquet file


class Piece(NamedTuple):
    """A file, or some row groups of a Parquet file. `size` is about its bytes once read."""

    path: Path
    name: str
    form: str
    size: int
    rows: int  # a guess, for text
    groups: tuple[int, ...] = ()
    first: int = 0


def _is_filler(path: Path) -> bool:
    """A marker, or an empty file such as exporters leave for an hour with no events."""
    with _named_errors(str(path)):
        return is_marker(path) or is_blank(path)


def tables_in(folder: Path, name: object) -> list[Path]:
    """Hidden files and markers such as _SUCCESS are no part of a log; others are read or named."""
    tables, archives, others = [], [], []
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        parts = path.relative_to(folder).parts
        if any(part.startswith((".", "~$", "__MACOSX")) for part in parts) or _is_filler(path):
            continue
        with _named_errors(str(Path(str(name), *parts))):
            if not any(part.startswith("_") for part in parts) and is_table(path):
                tables.append(path)
                continue
        others.append(str(Path(*parts)))
        if path.suffix.lower() == ".zip":
            archives.append(path)
    if not tables:  # beside tables, an archive may be what they were unpacked from
        tables, others = archives, [each for each in others if folder / each not in archives]
    if tables and others:
        problem = f"{name}: {listing(others)} are not read. Give a pattern to choose the files."
        warnings.warn(problem, LogWarning, stacklevel=2)
    return tables


def find_files(source: str | os.PathLike[str]) -> dict[Path, str]:
    """The files that a source stands for, in order of name, each with what to call it."""
    path = Path(source).expanduser()
    if path.is_file():
        return {path.absolute(): os.fspath(source)}
    if path.is_dir():
        found = tables_in(path, path)
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        found = [each for each in found if each.is_file() and not _is_filler(each)] or found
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
        raise LogError(f"{name} {UNDECODABLE}") from None
    except _UNREADABLE as error:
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
    with open_bytes(path) as file:
        sample = file.read(2**16)
    return int(np.clip(len(sample) / max(sample.count(b"\n"), sample.count(b"\r"), 1), 2, 200))


def pieces_of(path: Path, name: str, scratch: Callable[[], Path]) -> Iterator[Piece]:
    """A zip archive is read as a folder. `scratch` gives a new one to unpack it in."""
    with _named_errors(name):
        form = format_of(path, name)
        if form == "zip":
            yield from _unpacked(path, name, scratch())
            return
        if form != "parquet":
            size = path.stat().st_size * (8 if packing_of(path) else 1)
            yield Piece(
                path, name, form, size, size // (30 if form == "workbook" else _row_bytes(path))
            )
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
            yield Piece(path, name, form, size, rows, tuple(groups), first)
            groups, first, rows, size = [], first + rows, 0, 0
    yield Piece(path, name, form, size, rows, tuple(groups), first)


def _unpacked(path: Path, name: str, folder: Path) -> Iterator[Piece]:
    def refuse_inner() -> Path:
        raise LogError(f"{name} holds further archives. Unpack it first.")

    with ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
            raise LogError(f"{name} is too large to unpack in {folder.parent}. Name a `scratch`.")
        try:
            archive.extractall(folder)
        except RuntimeError as error:  # a password, or a rare method of compression
            raise LogError(f"{name}: cannot unpack it: {str(error)[-60:]}") from None
    if not (tables := tables_in(folder, name)):
        raise LogError(f"{name} is not a table: it is a zip archive that holds none.")
    for table in tables:
        yield from pieces_of(table, str(name / table.relative_to(folder)), refuse_inner)


def read_piece(piece: Piece, reading: Reading) -> Iterator[Chunk]:
    """At least one chunk, though it may have no rows. A folder named key=value adds a column."""
    folders = (part.split("=", 1) for part in Path(piece.name).parent.parts if "=" in part[1:])
    partition = {
        unquote(key): None if value == _NO_PARTITION else unquote(value) for key, value in folders
    }
    for table, rows, hint in _chunks(piece, reading):
        if piece.form != "json":
            table = flattened(table, reading)
        for key, value in partition.items():
            if key not in table.column_names:
                table = table.append_column(
                    key, pa.repeat(pa.scalar(value, pa.string()), len(rows))
                )
        yield Chunk(table, rows, hint)


def _chunks(piece: Piece, reading: Reading) -> Iterator[Chunk]:
    with _named_errors(piece.name):
        if piece.form in _READERS:
            yield from _READERS[piece.form](piece.path, piece.name, reading)
            return
        with pyarrow.parquet.ParquetFile(piece.path) as file:
            first = piece.first
            for batch in file.iter_batches(ROWS, list(piece.groups)) if piece.rows else ():
                yield Chunk(pa.Table.from_batches([batch]), np.arange(first, first + len(batch)))
                first += len(batch)
            if not piece.rows:
                yield Chunk(file.schema_arrow.empty_table(), np.empty(0, np.int64))
