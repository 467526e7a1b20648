"""A log from files or any kind of frame, as Arrow columns; and results back in the same kind."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.casts import decoded, is_binary, is_list, texts_of, to_text
from usermodel.events.columns.nested import Flattener
from usermodel.events.files.chunk import Reading
from usermodel.events.files.concatenate import stacked, widened, without_misfits
from usermodel.events.messages import TYPE, joining_columns
from usermodel.events.source import Files, files_of, is_path
from usermodel.model.names import Names, loosen
from usermodel.model.network import Network
from usermodel.model.schema import LogKeys

Table = Any  # a path, folder or pattern; "-" for standard input; or a pandas, Polars or Arrow table
_LABELLED = ("goal", "profile", "affect")
_CONTAINERS = dict | list | tuple | np.ndarray


def reading_for(network: Network) -> Reading:
    keys = network.log
    read = [v for v in network.variables.values() if not v.derive]
    columns = [column for v in read for column in (v.column or v.name, *v.fallbacks)]
    joining = joining_columns(keys)
    optional = [name for name in (TYPE, *joining.values()) if joining and name not in columns]
    labels = [v.column or v.name for v in read if v.role in _LABELLED and v.missing is None]
    return Reading(
        keys,
        (*keys.users, keys.session, keys.time, *filter(None, [keys.id]), *columns, *optional),
        labels=[*labels, *optional],
    )


def _told_apart(frame: Any) -> Any:
    """A frame with spaces after each repeated name, so that only asking for one is an error."""
    is_arrow = isinstance(frame, pa.Table)
    names = list(frame.column_names if is_arrow else frame.columns)
    names = [
        f"{name}{' ' * n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)
    ]
    return frame.rename_columns(names) if is_arrow else frame.set_axis(names, axis=1)


class Log:
    """Columns by name, converted as they are asked for. `rows` numbers the rows in their source."""

    def __init__(
        self, frame: Any, files: Files | None = None, rows: np.ndarray | None = None
    ) -> None:
        self.files, self.rows, self.name = files, rows, files.name if files else "the log"
        try:
            frame = nw.from_native(frame, pass_through=True)
        except nw.exceptions.DuplicateError:
            frame = nw.from_native(_told_apart(frame))
        self.frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        if not isinstance(self.frame, nw.DataFrame):
            raise LogError(
                f"A log is a path or a pandas, Polars or Arrow table, not {type(frame).__name__}."
            )
        self._index = nw.maybe_get_index(self.frame)
        named = [] if self._index is None else self._index.names
        if levels := [
            name for name in named if name is not None and name not in self.frame.columns
        ]:
            self.frame = nw.from_native(self.frame.to_native().reset_index(levels))
        self._own = {str(name): name for name in self.frame.columns}
        self._series: dict[str, Any] = {}
        self._added: dict[str, pa.Array] = {}
        self._arrays: dict[str, pa.Array | None] = {}  # as converted
        self.columns, self._names = list(self._own), Names(list(self._own))

    @classmethod
    def of(cls, source: "Table | Log", reading: Reading | None = None) -> "Log":
        """The one way in, for a table that fits in memory."""
        if isinstance(source, Log):
            return source
        if is_path(source):
            with files_of(source) as files:
                return cls.read(files, reading or Reading(LogKeys()))
        return cls(source)

    @classmethod
    def read(cls, files: Files, reading: Reading) -> "Log":
        chunks = [
            chunk for number in range(len(files.pieces)) for chunk in files.chunks(number, reading)
        ]
        tables, rows, contents = zip(*chunks, strict=True)
        files = files.compared(contents, reading)
        return cls(stacked(without_misfits(tables, reading)), files, np.concatenate(rows))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: np.ndarray) -> "Log":
        """Some of the rows. Errors still give their places in the whole log."""
        part = copy(self)
        part.frame, part.rows = self.frame[rows], rows if self.rows is None else self.rows[rows]
        part._series = {}
        part._index = None if self._index is None else self._index[rows]
        part._arrays = {k: each.take(rows) for k, each in self._arrays.items() if each is not None}
        part._added = {name: column.take(rows) for name, column in self._added.items()}
        return part

    def with_columns(self, columns: Mapping[str, pa.Array]) -> "Log":
        """The log with these columns added, or in place of their namesakes."""
        if not columns:
            return self
        wider = copy(self)
        wider._added = {**self._added, **columns}
        wider._arrays = {name: each for name, each in self._arrays.items() if name not in columns}
        wider.columns = list(dict.fromkeys([*self._own, *wider._added]))
        wider._names = Names(wider.columns)
        return wider

    def renamed(self, new_names: Mapping[str, str]) -> "Log":
        """The log with some columns under other names, in place of any that had those."""

        def moved(columns: Mapping[str, Any]) -> dict[str, Any]:
            kept = (name for name in columns if name in new_names or name not in new_names.values())
            return {new_names.get(name, name): columns[name] for name in kept}

        other = copy(self)
        other._own, other._added, other._series = moved(self._own), moved(self._added), {}
        other._arrays, other.columns = moved(self._arrays), list({**other._own, **other._added})
        other._names = Names(other.columns)
        return other

    def with_fields(self, paths: Iterable[str] | None = None) -> "Log":
        """The log with the nested fields that these dotted paths may lead to; by default, all."""
        flattener = Flattener(Reading(LogKeys(), names := tuple(paths or ())))
        lacking = [loosen(name) for name in names if "." in name and not self.find(name)]
        fields: dict[str, pa.Array] = {}
        for column in self.columns:
            if paths is None or any(path.startswith(loosen(column) + ".") for path in lacking):
                array = self._converted(column)
                cells = np.fromiter(self._cells(column), object) if array is None else array
                fields |= flattener.fields(column, cells)
        return self.with_columns(
            {name: each for name, each in fields.items() if name not in self.columns}
        )

    def flat_columns(self) -> list[str]:
        """The columns, without those whose fields have been made columns."""
        fields = [name for name in self._added if name not in self._own]
        return [c for c in self.columns if not any(name.startswith(f"{c}.") for name in fields)]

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
        if column in self._added:
            return self._added[column]
        if column not in self._series:
            self._series[column] = self.frame.get_column(self._own[column])
        return self._series[column]

    def _cells(self, column: str) -> list[Any]:
        given = self.given(column)
        return given.to_list() if isinstance(given, nw.Series) else given.to_pylist()

    def _holds_objects(self, column: str) -> bool:
        """Whether it has objects that Arrow must not see, as each key would become a column."""
        given = self.given(column)
        if not isinstance(given, nw.Series) or given.dtype != nw.Object:
            return False
        first = given.drop_nulls().head(100).to_list()
        return given.implementation.is_polars() or any(isinstance(c, _CONTAINERS) for c in first)

    def _converted(self, column: str) -> pa.Array | None:
        if column not in self._arrays:
            self._arrays[column] = self._convert(column)
        return self._arrays[column]

    def _convert(self, column: str) -> pa.Array | None:
        """The column as one Arrow array, unless it holds mixed objects, UUIDs or the like."""
        if self._holds_objects(column):
            return None
        try:
            array = self._added[column] if column in self._added else self.given(column).to_arrow()
            kind = getattr(array.type, "value_type", array.type)
            if (is_binary(kind) or kind == pa.string_view()) and not pa.types.is_nested(array.type):
                array = decoded(array.cast(kind))
            if pa.types.is_float32(array.type):
                array = widened(array, pa.float64())
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            return None
        if isinstance(array, pa.ChunkedArray):
            wide = array.cast(pa.large_string()) if pa.types.is_string(array.type) else array
            array = array.chunk(0) if array.num_chunks == 1 else wide.combine_chunks()
        return None if isinstance(kind, pa.BaseExtensionType) else array

    def arrow(self, column: str) -> pa.Array:
        array = self._converted(column)
        cells = self._cells(column) if array is None else ()
        if any(isinstance(c, dict | list | np.ndarray) for c in cells) or (
            array is not None and pa.types.is_nested(array.type)
        ):
            raise LogError(
                f"{self.name}: the column {quote(column)} holds lists or mappings. Give one value "
                f"a row, or soft evidence in columns such as {quote(column + ':state')}."
            )
        return texts_of(cells) if array is None else array

    def with_lists(self, column: str) -> pa.Array:
        """As `arrow`, but cells may be lists. Those that Arrow cannot hold become JSON text."""
        if (array := self._converted(column)) is not None:
            return array
        return texts_of(list(c) if isinstance(c, set) else c for c in self._cells(column))

    def lists_as_text(self, column: str) -> pa.Array:
        """As `arrow`, but a list becomes its JSON text."""
        array = self.with_lists(column)
        if is_list(array.type):
            return to_text(array)
        return self.arrow(column) if pa.types.is_nested(array.type) else array

    def texts(self) -> list[pa.Array]:
        """The frame's columns of text."""
        kinds = self.frame.schema
        names = (name for name, own in self._own.items() if kinds[own] == nw.String)
        return [array for name in names if (array := self._converted(name)) is not None]

    def table(self, columns: Iterable[str]) -> pa.Table:
        return pa.table({name: self.with_lists(name) for name in columns})

    def place(self, row: int) -> str:
        """Where a row is: a file's rows count from 1 below the header, and a frame's from 0."""
        row = int(row if self.rows is None else self.rows[row])
        return self.files.place(row) if self.files else f"row {row} (counting from 0)"

    def error(self, rows: Any, problem: object) -> LogError:
        """An error at the first of some rows, given as a mask or by number. It holds them all."""
        rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.atleast_1d(rows)
        error = LogError(f"{self.place(rows[0])}: {problem}")
        error.rows, error.problem = rows, str(problem)
        return error

    def answer(self, columns: Mapping[str, Any]) -> Table:
        """A table of the kind that came in, or pandas for a path, with a row for each of ours.

        Columns are NumPy arrays, Arrow arrays, or what `given` returned.
        """
        columns = {k: v.to_native() if isinstance(v, nw.Series) else v for k, v in columns.items()}
        if self.frame.implementation.is_polars():
            return nw.get_native_namespace(self.frame).DataFrame(columns)
        if self.frame.implementation.is_pyarrow() and not self.files:
            return pa.table(columns)
        import pandas as pd

        arrays = {
            k: v.to_pandas() if isinstance(v, pa.Array | pa.ChunkedArray) else v
            for k, v in columns.items()
        }
        index = pd.RangeIndex(len(self))
        arrays = {
            k: v.set_axis(index) if isinstance(v, pd.Series) else v for k, v in arrays.items()
        }
        frame = pd.DataFrame(arrays, index=index, copy=False)
        frame.index = index if self._index is None else self._index
        return frame
