"""Putting tables end to end, when their columns may differ in order, spelling or type."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa

from usermodel.errors import LogError, quote
from usermodel.events.columns.casts import decoded, is_binary, to_text
from usermodel.events.files.chunk import MOST_UNUSED, Reading
from usermodel.model.names import loosen


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, by its first spelling. One whose types do not agree becomes text."""
    names: dict[str, str] = {}
    types: dict[str, list[pa.DataType]] = {}
    for schema in schemas:
        own = set(schema.names)
        for field in schema:
            first = names.setdefault(loosen(field.name), field.name)
            types.setdefault(field.name if first in own else first, []).append(field.type)
    fields = []
    for name, kinds in types.items():
        try:
            each = [pa.schema([(name, kind)]) for kind in kinds]
            fields.append(pa.unify_schemas(each, promote_options="permissive").field(0))
        except pa.ArrowException:
            fields.append(pa.field(name, pa.large_string()))
    return pa.schema(fields)


def widened(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """The column in another type. In 64 bits, 0.1 is still 0.1 and not 0.10000000149."""
    if is_binary(column.type) and kind == pa.large_string():
        return decoded(column)
    narrow = pa.types.is_float32(column.type) and kind != column.type
    return (to_text(column) if narrow or kind == pa.large_string() else column).cast(kind)


def _as_field(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return widened(column, field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise LogError(
            f"The column {quote(field.name)} holds {column.type} in one part of the log, which "
            f"does not fit the {field.type} of the others. Save them with one type."
        ) from None


def without_misfits(tables: Sequence[pa.Table], reading: Reading) -> list[pa.Table]:
    """The tables without the unused columns that would not stack, or that are too many to."""
    if all(table.schema == tables[0].schema for table in tables):
        return list(tables)
    uses = Counter(loosen(name) for table in tables for name in table.column_names)
    kept = set(uses)
    if len(uses) > MOST_UNUSED:
        kept = {name for name, count in uses.most_common(MOST_UNUSED) if count > 1}
        kept |= set(filter(reading.wants, uses))
    tables = [t.select([name for name in t.column_names if loosen(name) in kept]) for t in tables]
    unused = {
        loosen(field.name): field
        for field in common_schema(table.schema for table in tables)
        if not reading.wants(field.name)
    }
    misfits = set()
    for table in tables:
        for name, column in zip(table.column_names, table.columns, strict=True):
            try:
                _as_field(column, unused.get(loosen(name)) or table.field(name))
            except LogError:
                misfits.add(loosen(name))
    return [
        t.select([name for name in t.column_names if loosen(name) not in misfits]) for t in tables
    ]


def stacked(tables: Sequence[pa.Table], schema: pa.Schema | None = None) -> pa.Table:
    schema = common_schema(table.schema for table in tables) if schema is None else schema

    def fitted(table: pa.Table) -> pa.Table:
        if table.schema == schema:
            return table
        own, common = set(table.column_names), set(schema.names)
        loose = {loosen(name): name for name in table.column_names if name not in common}
        names = [name if name in own else loose.get(loosen(name)) for name in schema.names]
        columns = [pa.nulls(len(table)) if name is None else table[name] for name in names]
        return pa.table(list(map(_as_field, columns, schema)), schema=schema)

    return pa.concat_tables(map(fitted, tables)) if tables else schema.empty_table()
