"""What each of a log's files holds, and whether one lacks a column that the others have."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.decimal_marks import marks_shown
from usermodel.events.files.chunk import Chunk, Reading
from usermodel.events.files.discovery import Piece
from usermodel.model.names import loosen, words_of


class Contents(NamedTuple):
    """Of a file, or a chunk of one. In JSON there is no header, and an empty field is left out."""

    name: str
    has_header: bool
    rows: int
    filled: Counter[str]  # cells, by the column's loosened name
    marks: frozenset[str]  # decimal marks that its columns show, and a semicolon as delimiter

    @classmethod
    def of(cls, chunk: Chunk, piece: Piece) -> "Contents":
        table: pa.Table = chunk.table
        named = zip(table.column_names, table.columns, strict=True)
        filled = Counter({loosen(name): len(column) - column.null_count for name, column in named})
        marks = set() if chunk.hint == "." else marks_shown(table.columns)
        marks |= set(chunk.hint or "")
        if any(map(pa.types.is_floating, table.schema.types)):
            marks.add(".")  # beside another file's text, they will be written with it
        return cls(piece.name, piece.form != "json", len(table), filled, frozenset(marks))

    def has(self, name: str) -> bool:
        """Whether it has the column, or soft evidence in its place."""
        return name in self.filled or any(
            c.startswith((f"{name}:", f"{name}.")) for c in self.filled
        )

    def always_has(self, name: str) -> bool:
        return self.filled[name] == self.rows


def by_file(chunks: Iterable[Contents]) -> dict[str, Contents]:
    files: dict[str, Contents] = {}
    for chunk in chunks:
        whole = files.get(chunk.name) or chunk._replace(rows=0, filled=Counter())
        whole.filled.update(chunk.filled)
        files[chunk.name] = whole._replace(
            rows=whole.rows + chunk.rows, marks=whole.marks | chunk.marks
        )
    return files


def check_columns(files: Sequence[Contents], reading: Reading) -> None:
    """Report each file whose events would lose a value because it lacks a column."""
    files = [file for file in files if file.rows]
    for written in dict.fromkeys(reading.names) if len(files) > 1 else ():
        name = loosen(written)
        holders = [file for file in files if file.has(name)]
        known = {column for file in holders for column in file.filled}
        for file in (file for file in files if holders and not file.has(name)):
            new = [c for c in file.filled if c not in known and not reading.wants(c)]
            if _is_lost(written, file, holders, new, reading):
                hint = f"If it is {listing(new, 3)}, rename that. Else add" if new else "Add"
                reading.report(
                    LogError(
                        f"{file.name}: there is no column {quote(written)}, which "
                        f"{holders[0].name} has. {hint} it, even if empty, or leave the file out."
                    )
                )


def _is_lost(
    written: str, file: Contents, holders: list[Contents], new: list[str], reading: Reading
) -> bool:
    """A header must name every column. Labels and fields may be absent, unless they seem lost."""
    name, keys = loosen(written), reading.keys
    parent, _, last = name.rpartition(".")
    is_label = written in reading.labels
    if file.has_header and not is_label and not file.has(parent):
        return True
    siblings = [column for column in new if column.rpartition(".")[0] == parent]
    if any(set(words_of(c.rpartition(".")[2])) >= set(words_of(last)) for c in siblings):
        return True
    if file.has_header and not parent:
        return bool(siblings)
    if written in keys.users or not all(holder.always_has(name) for holder in holders):
        return False
    key_names = (*keys.users, keys.session, keys.time, keys.id)
    says_nothing = not any(file.has(loosen(n)) for n in reading.names if n not in key_names)
    return written in key_names or says_nothing or any(map(file.always_has, siblings))
