"""The fields within a column of structs, maps or JSON text."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events.files.json_lines import flattened


def fields_of(name: str, column: Any) -> dict[str, pa.Array]:
    """Each nested field, by its dotted path. `column` is an Arrow array or a list of objects."""
    if isinstance(column, pa.Array) and pa.types.is_struct(column.type):
        found: dict[str, pa.Array] = {}
        for field, inner in zip(column.type, column.flatten(), strict=True):
            path = f"{name}.{field.name}"
            found |= fields_of(path, inner) if pa.types.is_struct(field.type) else {path: inner}
        return found
    if isinstance(column, pa.Array) and pa.types.is_map(column.type):
        column = column.to_pylist(maps_as_pydicts="lossy")
    if isinstance(column, list):
        column = pa.array(
            [json.dumps(each, default=str) if isinstance(each, dict) else None for each in column],
            pa.string(),
        )
    if (
        column.type not in (pa.string(), pa.large_string())
        or not pc.any(pc.starts_with(column, "{")).as_py()
    ):
        return {}
    import duckdb

    with duckdb.connect() as connection:
        return flattened(connection, column, f"{name}.")
