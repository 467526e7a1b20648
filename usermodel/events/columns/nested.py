"""The fields within a column of structs, maps, lists of keys and values, objects or JSON text."""

from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events.columns.casts import is_text, texts_of, to_text, without_extension
from usermodel.events.columns.json_text import JsonParser, starting
from usermodel.events.files.chunk import MOST_UNUSED, Reading
from usermodel.events.pairs import TYPED_VALUES, as_mapping
from usermodel.events.values import as_python
from usermodel.model.names import loosen

_DEEPEST = 16  # levels of fields that are not asked for
_CROWDED = 200  # keys, beyond which an object's rare keys are data, such as ids, and no fields
_PAIRS = r'\[\s*\{\s*"(key|value)"\s*:'
_PAIR_VALUE = (
    "CASE WHEN json_type(text, '$.value') = 'OBJECT' THEN coalesce("
    + ", ".join(f"json_extract_string(text, '$.value.{name}')" for name in TYPED_VALUES)
    + ") ELSE json_extract_string(text, '$.value') END"
)

Column = Any  # an Arrow array, or a NumPy array of Python objects


class _Entries(NamedTuple):
    """Every key and value of a column's objects, with the row that each is in."""

    rows: np.ndarray
    keys: pa.Array
    values: Column


class Flattener:
    """Makes columns with dotted names, in time and space that grow only with the data.

    A field that the reading names is always made. Of the others, the commonest are.
    """

    def __init__(self, reading: Reading, parser: JsonParser | None = None) -> None:
        self.reading, self.parser, self.room = reading, parser or JsonParser(), MOST_UNUSED

    def columns(self, name: str, column: Column, depth: int = 0) -> dict[str, pa.Array]:
        """A column's fields, after its plain values if it has any, or if it has no fields."""
        fields, plain = self._split(name, column, depth)
        found = {} if plain is None else {name: plain}
        return found | fields

    def fields(self, name: str, column: Column) -> dict[str, pa.Array]:
        return self._split(name, column, 0)[0]

    def records(self, objects: pa.Array) -> dict[str, pa.Array]:
        """The fields of valid JSON objects."""
        return self._spread("", self._of_objects(objects), len(objects), 0)

    def _split(
        self, name: str, column: Column, depth: int
    ) -> tuple[dict[str, pa.Array], pa.Array | None]:
        if depth >= _DEEPEST and not self.reading.leads_to(name):
            return {}, None
        if isinstance(column, np.ndarray):
            entries, plain = _of_python(column)
        elif pa.types.is_struct(column.type):
            inner = zip(column.type, column.flatten(), strict=True)
            found = [self.columns(f"{name}.{f.name}", each, depth + 1) for f, each in inner]
            return {path: each for columns in found for path, each in columns.items()}, None
        elif pa.types.is_map(column.type) or _holds_pairs(column.type):
            entries, plain = _of_pairs(column), None
        elif is_text(column := without_extension(column)):
            entries, plain = self._of_json(name, column)
        else:
            entries, plain = None, column
        if entries is None:
            return {}, plain
        fields = self._spread(f"{name}.", entries, len(column), depth + 1)
        return fields, None if plain is None or plain.null_count == len(plain) else plain

    def _of_json(self, name: str, texts: pa.Array) -> tuple[_Entries | None, pa.Array]:
        may_nest = any(pc.starts_with(texts, mark).true_count for mark in "{[")
        if not may_nest or not (nested := starting(texts, rf"\{{|{_PAIRS}")).true_count:
            return None, texts
        valid = self.parser.valid(pc.if_else(nested, texts, None))
        objects = starting(valid, r"\{")
        lists = pc.and_not(valid.is_valid(), objects)
        entries = self._of_objects(pc.if_else(objects, valid, None))
        if lists.true_count:
            (items,) = self.parser.select(
                pc.if_else(lists, valid, None), "json_extract(text, '$[*]')::VARCHAR[]"
            )
            keys, values = self.parser.select(
                items.flatten(), "json_extract_string(text, '$.key')", _PAIR_VALUE
            )
            entries = _Entries(
                np.append(entries.rows, pc.list_parent_indices(items).to_numpy()),
                pa.concat_arrays([entries.keys, keys]),
                pa.concat_arrays([entries.values, values]),
            )
        taken = objects
        if lists.true_count and not self.reading.is_named(name):  # else the lists are words
            taken = pc.or_(valid.is_valid(), starting(texts, r"\[\s*\]\s*$"))
        return entries, pc.if_else(taken, None, texts)

    def _of_objects(self, objects: pa.Array) -> _Entries:
        keys, values = self.parser.select(
            objects, "json_keys(text)", "json_extract_string(text, '$.*')"
        )
        return _Entries(pc.list_parent_indices(keys).to_numpy(), keys.flatten(), values.flatten())

    def _spread(self, prefix: str, entries: _Entries, rows: int, depth: int) -> dict[str, pa.Array]:
        """A column for each chosen key. Where a row has a key twice, the last counts."""
        coded = entries.keys.fill_null("").dictionary_encode()
        codes, paths = coded.indices.to_numpy(), [prefix + k for k in coded.dictionary.to_pylist()]
        counts = np.bincount(codes, minlength=len(paths))
        narrow = codes.astype(np.min_scalar_type(len(paths)))  # which NumPy sorts by radix
        order, ends = np.argsort(narrow, kind="stable"), np.cumsum(counts)
        columns: dict[str, pa.Array] = {}
        spellings: dict[str, str] = {}
        for code in self._chosen(prefix, paths, counts, rows):
            own, places = order[ends[code] - counts[code] : ends[code]], np.full(rows, -1)
            places[entries.rows[own]] = own
            if isinstance(entries.values, np.ndarray):
                column = np.where(places < 0, None, entries.values[places])
            else:
                column = entries.values.take(pa.array(places, mask=places < 0))
            for path, each in self.columns(paths[code], column, depth).items():
                _add(columns, spellings.setdefault(loosen(path), path), path, each)
        return columns

    def _chosen(self, prefix: str, paths: list[str], counts: np.ndarray, rows: int) -> list[int]:
        least = max(min(rows, 2), rows / 100) if len(paths) > _CROWDED else 0
        soft = self.reading.is_named(prefix[:-1])  # then its keys may be states
        commonest = np.argsort(-counts, kind="stable")[: MOST_UNUSED if soft else self.room]
        commonest = commonest[counts[commonest] >= least]
        self.room -= 0 if soft else len(commonest)
        needed = [code for code, path in enumerate(paths) if self.reading.leads_to(path)]
        return sorted({*commonest.tolist(), *needed})


def _add(columns: dict[str, pa.Array], first: str, name: str, column: pa.Array) -> None:
    """Two spellings of a name are one field, unless some object has both."""
    earlier = columns.get(first)
    if earlier is None:
        columns[name] = column
    elif first == name or not pc.and_(earlier.is_valid(), column.is_valid()).true_count:
        columns[first] = _coalesced(earlier, column)
    else:
        columns[name] = column


def _coalesced(first: pa.Array, second: pa.Array) -> pa.Array:
    if first.type == second.type:
        return pc.coalesce(first, second)
    return pc.coalesce(to_text(first), to_text(second))


def _holds_pairs(kind: pa.DataType) -> bool:
    return (
        (pa.types.is_list(kind) or pa.types.is_large_list(kind))
        and pa.types.is_struct(kind.value_type)
        and {field.name for field in kind.value_type} == {"key", "value"}
    )


def _of_pairs(column: pa.Array) -> _Entries | None:
    is_map = pa.types.is_map(column.type)
    if is_map:
        pair = pa.struct([("key", column.type.key_type), ("value", column.type.item_type)])
        column = column.cast(pa.list_(pair))
    pairs = column.flatten()
    keys, values = pc.struct_field(pairs, "key"), pc.struct_field(pairs, "value")
    if not is_map and pa.types.is_struct(values.type):
        names = [name for name in TYPED_VALUES if values.type.get_field_index(name) >= 0]
        typed = [pc.struct_field(values, name) for name in names]
        values = reduce(_coalesced, typed) if typed else values
    with suppress(pa.ArrowException):  # keys that are not text name no fields
        rows = np.repeat(np.arange(len(column)), pc.list_value_length(column).fill_null(0))
        return _Entries(rows, to_text(keys), values)
    return None


def _of_python(cells: np.ndarray) -> tuple[_Entries | None, pa.Array]:
    mappings: list[Mapping[Any, Any] | None] = list(map(as_mapping, cells))
    plain = _as_array([c if m is None else None for c, m in zip(cells, mappings, strict=True)])
    if not any(mappings):
        return None, plain
    filled = [mapping or {} for mapping in mappings]
    rows = np.repeat(np.arange(len(cells)), list(map(len, filled)))
    keys = texts_of(key for mapping in filled for key in mapping)
    values = np.fromiter((value for mapping in filled for value in mapping.values()), object)
    return _Entries(rows, keys, values), plain


def _as_array(cells: list[Any]) -> pa.Array:
    """Values of one type as that type, and lists or mixed values as text."""
    if not any(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
            return without_extension(pa.array(list(map(as_python, cells)), from_pandas=True))
    return texts_of(cells)


def flattened(table: pa.Table, reading: Reading) -> pa.Table:
    """A file's table, with columns for its nested fields, and for JSON text's if asked for."""
    flattener, columns = Flattener(reading), list[tuple[str, Any]]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        may_nest = pa.types.is_nested(column.type) or reading.leads_to(name)
        if may_nest and not reading.is_named(name):
            found = flattener.columns(name, column.combine_chunks()) or {name: pa.nulls(len(table))}
            columns += [
                (k, v) for k, v in found.items() if k == name or k not in table.column_names
            ]
        else:
            columns.append((name, without_extension(column)))
    names, arrays = zip(*(columns or [("(column 1)", pa.nulls(len(table)))]), strict=True)
    return pa.table(list(arrays), names=names)
