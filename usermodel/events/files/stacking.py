"""Putting tables end to end, when their columns may differ in order, spelling or type."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from usermodel.errors import LogError, quote
from usermodel.model.names import loosen


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column, by its first spelling. One whose types do not agree becomes text."""
    names: dict[str, str] = {}
    types: dict[str, list[pa.DataType]] = {}
    for schema in schemas:
        for field in schema:
            first = names.setdefault(loosen(field.name), field.name)
            types.setdefault(field.name if first in schema.names else first, []).append(field.type)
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
    narrow = pa.types.is_float32(column.type) and kind != column.type
    return (column.cast(pa.string()) if narrow else column).cast(kind)


def _as_field(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return widened(column, field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise LogError(
            f"The column {quote(field.name)} holds {column.type} in one part of the log, which "
            f"does not fit the {field.type} of the others. Save them with one type."
        ) from None


def stacked(tables: Sequence[pa.Table], schema: pa.Schema | None = None) -> pa.Table:
    schema = common_schema(table.schema for table in tables) if schema is None else schema

    def fitted(table: pa.Table) -> pa.Table:
        if table.schema == schema:
            return table
        loose = {loosen(name): name for name in table.column_names if name not in schema.names}
        names = [
            name if name in table.column_names else loose.get(loosen(name)) for name in schema.names
        ]
        columns = [pa.nulls(len(table)) if name is None else table[name] for name in names]
        return pa.table(list(map(_as_field, columns, schema)), schema=schema)

    return pa.concat_tables(map(fitted, tables)) if tables else schema.empty_table()
