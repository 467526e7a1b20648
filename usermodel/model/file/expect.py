"""Checks on the plain data of a saved model. Each names the part that is damaged."""

from typing import Any

import numpy as np

from usermodel.errors import NetworkError


def expect(holds: object, part: str) -> None:
    if not holds:
        raise NetworkError(f"it is damaged in {part}. Save the model again.")


def expect_array(
    value: Any,
    part: str,
    dtype: type,
    shape: tuple[int | None, ...],
    least: Any = -np.inf,
    most: Any = np.inf,
) -> np.ndarray:
    """An array of this type and shape, where None is any length, with every number in range."""
    expect(isinstance(value, np.ndarray) and value.dtype.newbyteorder("=") == dtype, part)
    expect(value.ndim == len(shape), part)
    expect(all(size in (None, found) for size, found in zip(shape, value.shape, strict=True)), part)
    expect((value >= least).all() and (value <= most).all(), part)
    return np.ascontiguousarray(value, dtype)


def expect_number(value: Any, part: str, least: float, most: float) -> float:
    expect(isinstance(value, int | float) and least <= value <= most, part)
    return float(value)


def expect_list(value: Any, part: str, kind: type = object, length: int | None = None) -> list[Any]:
    expect(isinstance(value, list | tuple) and length in (None, len(value)), part)
    expect(all(isinstance(each, kind) for each in value), part)
    return list(value)
