"""A log from a path or any kind of frame, as Arrow columns; and results back in the same kind."""

import os
from collections.abc import Mapping
from copy import copy
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from usermodel.errors import LogError, listing, quote
from usermodel.events.files import read_file
from usermodel.events.values import text_of
from usermodel.model.names import Names

Table = Any  # a path, or a pandas, Polars or Arrow table


class Log:
    """Columns by name, converted as they are asked for."""

    def __init__(self, source: Table) -> None:
        self.path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self.name = self.path or "the log"
        try:
            frame = nw.from_native(read_file(self.path) if self.path else source, pass_through=True)
        except nw.exceptions.DuplicateError:
            raise LogError(f"{self.name}: two columns have the same name. Rename one.") from None
        self.frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        if not isinstance(self.frame, nw.DataFrame):
            raise LogError(
                f"A log is a path or a pandas, Polars or Arrow table, not {type(source).__name__}."
            )
        self._index = nw.maybe_get_index(self.frame)
        if self._index is not None and (
            levels := set(self._index.names) - {None, *self.frame.columns}
        ):
            self.frame = nw.from_native(self.frame.to_native().reset_index(list(levels)))
        self.columns = [str(name) for name in self.frame.columns]
        self._names = Names(self.columns)
        self._rows: np.ndarray | None = None

    @classmethod
    def of(cls, source: "Table | Log") -> "Log":
        return source if isinstance(source, Log) else cls(source)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: np.ndarray) -> "Log":
        """Some of the rows. Errors still give their places in the whole log."""
        part = copy(self)
        part.frame, part._rows = self.frame[rows], rows if self._rows is None else self._rows[rows]
        return part

    def find(self, name: str) -> str | None:
        """The column of this name, or the one that differs only in case and outer spaces."""
        found = [self.columns[number] for number in self._names.candidates(name)]
        if len(found) > 1:
            raise LogError(
                f"{self.name}: {listing(found)} could each be {quote(name)}. Rename one."
            )
        return found[0] if found else None

    def given(self, column: str) -> Any:
        """A column as the frame holds it."""
        return self.frame.get_column(self.frame.columns[self._names.exact[column]])

    def arrow(self, column: str) -> pa.Array:
        series = self.given(column)
        try:
            array = series.to_arrow()
            kind = getattr(array.type, "value_type", array.type)
            if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
                array = array.cast(pa.large_string())
            if pa.types.is_float32(array.type):  # 0.1, and not 0.10000000149
                array = array.cast(pa.string()).cast(pa.float64())
        except (pa.ArrowException, OverflowError, UnicodeError):
            kind = None
        if kind is None or isinstance(kind, pa.BaseExtensionType):  # mixed objects, UUIDs, periods
            array = pa.array(
                [text_of(each).encode(errors="replace").decode() for each in series.to_list()],
                pa.string(),
            )
        if isinstance(array, pa.ChunkedArray):
            wide = array.cast(pa.large_string()) if pa.types.is_string(array.type) else array
            array = array.chunk(0) if array.num_chunks == 1 else wide.combine_chunks()
        if pa.types.is_nested(array.type):
            raise LogError(
                f"{self.name}: the column {quote(column)} holds lists or mappings. Give one value "
                f"a row, or soft evidence in columns such as {quote(column + ':state')}."
            )
        return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array

    def place(self, row: int) -> str:
        """Where a row is: a file's rows count from 1 below the header, and a frame's from 0."""
        row = int(row if self._rows is None else self._rows[row])
        return f"{self.path}, row {row + 1}" if self.path else f"row {row} (counting from 0)"

    def error(self, row: int, problem: object) -> LogError:
        return LogError(f"{self.place(row)}: {problem}")

    def answer(self, columns: Mapping[str, Any]) -> Table:
        """A table of the kind that came in, or pandas for a path, with a row for each of ours.

        Columns are NumPy arrays, Arrow arrays, or what `given` returned.
        """
        columns = {k: v.to_native() if isinstance(v, nw.Series) else v for k, v in columns.items()}
        if self.frame.implementation.is_polars():
            return nw.get_native_namespace(self.frame).DataFrame(columns)
        if self.frame.implementation.is_pyarrow() and not self.path:
            return pa.table(columns)
        import pandas as pd

        arrays = {
            name: each.to_pandas() if isinstance(each, pa.Array | pa.ChunkedArray) else each
            for name, each in columns.items()
        }
        index = pd.RangeIndex(len(self))
        arrays = {
            k: v.set_axis(index) if isinstance(v, pd.Series) else v for k, v in arrays.items()
        }
        frame = pd.DataFrame(arrays, index=index, copy=False)
        frame.index = index if self._index is None else self._index
        return frame
