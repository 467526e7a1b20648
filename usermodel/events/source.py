"""Where a log is: files, standard input, or a frame."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.errors import LogError
from usermodel.events.files.chunk import Reading
from usermodel.events.files.finding import Piece, find_files, pieces_of, read_piece
from usermodel.scratch import scratch_folder

_FILE_SHIFT = 40  # a row's number holds its file's above this bit

# Standard input has no name to tell its format by, but each format starts in its own way.
_STARTS = {
    b"PAR1": ".parquet",
    b"PK\3\4": ".xlsx",
    b"\x1f\x8b": ".csv.gz",
    b"{": ".jsonl",
    b"[": ".json",
}


class Files(NamedTuple):
    """A log's files. A row's number says which file it is in, and where."""

    name: str
    pieces: tuple[Piece, ...]

    def place(self, row: int) -> str:
        return f"{self.pieces[row >> _FILE_SHIFT].name}, row {(row & (1 << _FILE_SHIFT) - 1) + 1}"

    def pieces_at(self, rows: np.ndarray) -> np.ndarray:
        return rows >> _FILE_SHIFT

    def chunks(self, number: int, reading: Reading) -> Iterator[tuple[pa.Table, np.ndarray]]:
        for table, rows in read_piece(self.pieces[number], reading):
            yield table, rows + (number << _FILE_SHIFT)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def files_of(source: str | os.PathLike[str], scratch: Any = None) -> Iterator[Files]:
    """The files of a path, folder or pattern. Standard input, "-", and pipes are copied first."""
    path = Path(source)
    if os.fspath(source) != "-" and not (path.is_fifo() or path.is_char_device()):
        pieces = (piece for found in find_files(source).items() for piece in pieces_of(*found))
        yield Files(os.fspath(source), tuple(pieces))
        return
    with scratch_folder(scratch) as folder:
        piped = sys.stdin.buffer if os.fspath(source) == "-" else path.open("rb")
        start = piped.read(4)
        suffix = next((end for mark, end in _STARTS.items() if start.startswith(mark)), ".csv")
        with (copy := Path(folder) / f"input{suffix}").open("wb") as file:
            file.write(start)
            shutil.copyfileobj(piped, file)
        yield Files("standard input", tuple(pieces_of(copy, "standard input")))


def inputs_among(sources: Iterable[Any]) -> Iterator[Path]:
    """The files and folders that these sources name. Frames and standard input name none."""
    for source in filter(is_path, sources):
        yield Path(source).expanduser()
        with suppress(LogError):
            yield from find_files(source)
