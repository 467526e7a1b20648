"""Lists of keys and values, in which Google Analytics holds an event's parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

TYPED_VALUES = ("string_value", "int_value", "float_value", "double_value")  # one is filled


def as_mapping(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, or of a list of `{"key": ..., "value": ...}`; else None."""
    if isinstance(value, Mapping):
        return value
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not is_list or not len(value) or not all(map(_is_pair, value)):
        return None
    return {pair["key"]: _filled(pair.get("value")) for pair in value}


def _is_pair(item: Any) -> bool:
    return (
        isinstance(item, Mapping)
        and isinstance(item.get("key"), str)
        and item.keys() <= {"key", "value"}
    )


def _filled(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return next((value[name] for name in TYPED_VALUES if value.get(name) is not None), None)
