"""Where a log is: files, standard input, or a frame."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pyarrow as pa

from usermodel.errors import LogError
from usermodel.events.files.chunk import Reading
from usermodel.events.files.column_sets import Contents, by_file, check_columns
from usermodel.events.files.discovery import Piece, find_files, pieces_of, read_piece
from usermodel.scratch import scratch_folder

_FILE_SHIFT = 40  # a row's number holds its file's above this bit


class Files(NamedTuple):
    """A log's files. A row's number says which file it is in, and where.

    Once they are compared, `marks` has what each piece shows of how its numbers are written.
    """

    name: str
    pieces: tuple[Piece, ...]
    marks: tuple[frozenset[str], ...] = ()

    def place(self, row: int) -> str:
        return f"{self.pieces[row >> _FILE_SHIFT].name}, row {(row & (1 << _FILE_SHIFT) - 1) + 1}"

    def pieces_at(self, rows: np.ndarray) -> np.ndarray:
        return rows >> _FILE_SHIFT

    def chunks(
        self, number: int, reading: Reading
    ) -> Iterator[tuple[pa.Table, np.ndarray, Contents]]:
        piece = self.pieces[number]
        for chunk in read_piece(piece, reading):
            yield chunk.table, chunk.rows + (number << _FILE_SHIFT), Contents.of(chunk, piece)

    def compared(self, contents: Sequence[Contents], reading: Reading) -> "Files":
        """Report each file that lacks a column of the others, and note how they write numbers."""
        files = by_file(contents)
        check_columns(list(files.values()), reading)
        marks = (files[p.name].marks if p.name in files else frozenset() for p in self.pieces)
        return self._replace(marks=tuple(marks))


def is_path(source: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


@contextmanager
def files_of(source: str | os.PathLike[str], scratch: Any = None) -> Iterator[Files]:
    """The files of a path, folder or pattern. Standard input, "-", and pipes are copied first."""
    path, name = Path(source), os.fspath(source)
    with ExitStack() as stack:

        def new_folder() -> Path:
            return stack.enter_context(scratch_folder(scratch))

        if name == "-" or path.is_fifo() or path.is_char_device():
            piped = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            with (copy := new_folder() / "input").open("wb") as file:
                shutil.copyfileobj(piped, file)
            found = {copy: (name := "standard input")}
        else:
            found = find_files(source)
        yield Files(
            name, tuple(piece for file in found.items() for piece in pieces_of(*file, new_folder))
        )


def inputs_among(sources: Iterable[Any]) -> Iterator[Path]:
    """The files and folders that these sources name. Frames and standard input name none."""
    for source in filter(is_path, sources):
        yield Path(source).expanduser()
        with suppress(LogError):
            yield from find_files(source)
