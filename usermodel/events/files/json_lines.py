"""JSON Lines, and JSON arrays of objects. Nested fields become text columns with dotted names."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, TooLargeError, quote
from usermodel.events.files.chunk import Chunk, Reading
from usermodel.events.files.text import encoding_of, open_text
from usermodel.model.names import loosen

_LINES = 2**16  # at a time
_MOST_FIELDS, _DEEPEST = 2000, 16


def _query(connection: Any, texts: pa.Array, select: str, *values: Any) -> pa.Array:
    """One expression in `text`. Names from the file are only ever parameters."""
    connection.register("texts", pa.table({"text": texts}))
    found = connection.sql(f"SELECT {select} FROM texts", params=list(values) or None)
    return found.to_arrow_table().column(0).combine_chunks()


def flattened(
    connection: Any, objects: pa.Array, prefix: str = "", depth: int = 0
) -> dict[str, pa.Array]:
    """The fields of JSON objects, by dotted name. Anything that is no object has none."""
    objects = pc.if_else(_are_objects(connection, objects), objects, None)
    keys = _query(connection, objects, "json_keys(text)").flatten().unique().to_pylist()
    if len(keys) > _MOST_FIELDS:
        raise TooLargeError(
            f"{quote(prefix)} has over {_MOST_FIELDS:,} fields, which is the limit."
        )
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    values = (
        _query(connection, objects.fill_null("{}"), "json_extract_string(text, ?)", pointers)
        if keys
        else None
    )
    columns: dict[str, pa.Array] = {}
    for number, key in enumerate(keys):
        column = pc.list_element(values, number)
        found = {prefix + key: column}
        if depth < _DEEPEST and pc.any(pc.starts_with(column, "{")).as_py():
            plain = pc.if_else(_are_objects(connection, column), None, column)
            found = {prefix + key: plain} if plain.null_count < len(column) else {}
            found |= flattened(connection, column, f"{prefix}{key}.", depth + 1)
        for name, each in found.items():
            _add(columns, name, each)
    return columns


def _add(columns: dict[str, pa.Array], name: str, column: pa.Array) -> None:
    """Two spellings of a name are one field, unless some object has both."""
    for other, earlier in columns.items():
        if loosen(other) == loosen(name):
            both = pc.coalesce(earlier, column)
            if other == name or both.null_count == earlier.null_count + column.null_count - len(
                both
            ):
                columns[other] = both
                return
    columns[name] = column


def _are_objects(connection: Any, texts: pa.Array) -> pa.Array:
    return _query(
        connection, texts, "coalesce(starts_with(ltrim(text), '{') AND json_valid(text), false)"
    )


def read_json_lines(path: Path, source: str, reading: Reading) -> Iterator[Chunk]:
    import duckdb

    with (
        open_text(path, encoding_of(path, reading.keys, source)) as file,
        duckdb.connect() as connection,
    ):
        first = 0
        while lines := list(islice(file, _LINES)):
            if first == 0 and "".join(lines[:100]).lstrip().startswith("["):
                whole = pa.array(["".join(lines) + file.read()], pa.large_string())
                if not _query(connection, whole, "json_valid(text)")[0].as_py():
                    raise LogError(f"{source} is neither a JSON array nor one JSON object a line.")
                lines = (
                    _query(connection, whole, "json_extract(text, '$[*]')::VARCHAR[]")
                    .flatten()
                    .to_pylist()
                )
            texts = pc.utf8_trim_whitespace(pa.array(lines, pa.string()))
            good = _are_objects(connection, texts).to_numpy(zero_copy_only=False)
            for row in np.flatnonzero(~good):
                if text := texts[row].as_py():
                    problem = f"{quote(text)} is not a JSON object. Give one a line, or one array."
                    reading.report(LogError(f"{source}, row {first + row + 1}: {problem}"))
            columns = flattened(connection, texts.filter(good)) or {
                "(column 1)": pa.nulls(good.sum())
            }
            if good.sum() == 1 and all(re.search(r"\.\d+$", name) for name in columns):
                raise LogError(
                    f"{source} holds columns, not events. From pandas, save it with "
                    'orient="records".'
                )
            yield Chunk(pa.table(columns), first + np.flatnonzero(good))
            first += len(lines) or 1
    if not first:
        raise LogError(f"{source} is empty. It needs a JSON object for each event.")
