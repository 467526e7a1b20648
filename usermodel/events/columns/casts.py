"""Columns as text or as plain Arrow types, where Arrow's own casts would fail or mislead."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events.columns.zones import is_zoned, zoned_text
from usermodel.events.values import list_as_text, text_of


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def to_text(array: pa.Array) -> pa.Array:
    if is_list(array.type):
        return _lists_as_text(array)
    return (zoned_text(array) if is_zoned(array.type) else array).cast(pa.large_string())


def texts_of(cells: Iterable[Any]) -> pa.Array:
    """Python values as text, and null where they are empty. Half of an emoji becomes `?`."""
    return pa.array(
        [_cell_text(cell).encode(errors="replace").decode() or None for cell in cells], pa.string()
    )


def _cell_text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray | Mapping):
        try:
            return list_as_text(cell.tolist() if isinstance(cell, np.ndarray) else cell)  # type: ignore[arg-type]
        except (TypeError, ValueError, RecursionError):
            return "[...]"
    return text_of(cell)


def is_list(kind: pa.DataType) -> bool:
    kinds = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(is_kind(kind) for is_kind in kinds)


def _lists_as_text(array: pa.Array) -> pa.Array:
    """A column of lists as their JSON text."""
    array, members = _whole(array), _whole(array).flatten()
    if pa.types.is_nested(members.type) or not len(members):
        return texts_of(array.to_pylist()).cast(pa.large_string())
    members = decoded(members) if is_binary(members.type) else without_extension(members)
    if pa.types.is_float32(members.type):  # 0.1, and not 0.10000000149
        members = to_text(members)
    coded = members.dictionary_encode()
    written = [list_as_text([each])[1:-1] for each in coded.dictionary.to_pylist()]
    texts = pa.array(written, pa.large_string()).take(coded.indices).fill_null("null")
    ends = np.cumsum(pc.list_value_length(array).fill_null(0).to_numpy(), dtype=np.int64)
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), texts, mask=array.is_null())
    left, comma, right, nothing = (pa.scalar(each, pa.large_string()) for each in (*"[,]", ""))
    return pc.binary_join_element_wise(left, pc.binary_join(lists, comma), right, nothing)


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or bool(
        pa.types.is_fixed_size_binary(kind)
    )


def decoded(array: pa.Array) -> pa.Array:
    """Bytes as the text that they hold; or else as a UUID if there are 16, or in hexadecimal."""
    are_uuids = array.type == pa.binary(16)
    if not are_uuids:
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.large_string())

    def text(cell: bytes) -> str:
        if not are_uuids:
            with suppress(UnicodeError):
                return cell.decode()
        return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()

    coded = _whole(array).dictionary_encode()
    texts = pa.array(map(text, coded.dictionary.to_pylist()), pa.large_string())
    return texts.take(coded.indices)


def without_extension(array: pa.Array) -> pa.Array:
    """A column of UUIDs, or of another extension type, as text. Others stay as they are."""
    if not isinstance(array.type, pa.BaseExtensionType):
        return array
    array = _whole(array)
    if array.type.extension_name.startswith("pandas."):  # periods and intervals
        return texts_of(array.type.to_pandas_dtype().__from_arrow__(array))
    if pa.types.is_nested(array.storage.type):
        return texts_of(array.to_pylist())
    coded = array.storage.dictionary_encode()
    distinct = pa.ExtensionArray.from_storage(array.type, coded.dictionary)
    return texts_of(distinct.to_pylist()).take(coded.indices)


def _whole(array: pa.Array) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
