"""Typed views of raw addresses.

A plan gives byte offsets into a few arrays that its Python owner keeps alive. Working on their
addresses spares the kernels all reference counting, and makes a call from Python cost one integer.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from usermodel.compiling import inlined

_LINE = 64


def viewer(target: Any) -> Any:
    """A compiled function that takes an address to a pointer, or to a record of a NumPy dtype."""
    result = numba.from_dtype(target) if isinstance(target, np.dtype) else types.CPointer(target)

    @intrinsic
    def view(typing: Any, address: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(result))

        return result(types.int64), build

    return view


floats = viewer(types.float64)
longs = viewer(types.int64)
ints = viewer(types.int32)
octets = viewer(types.uint8)


@intrinsic
def call(typing: Any, function: Any, first: Any, second: Any) -> Any:
    """Call the function at an address with two integers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        form = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(values[0], form.as_pointer()), values[1:])
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), build


def address_of(array: np.ndarray) -> int:
    return array.ctypes.data


@inlined
def start_of(array: np.ndarray) -> Any:
    """`address_of`, within a kernel."""
    return np.int64(array.ctypes.data)


def aligned_floats(count: int) -> np.ndarray:
    """Zeros that start on a cache line, with a line to spare for vector tails."""
    whole = np.zeros(count + _LINE // 4)
    skip = -address_of(whole) % _LINE // 8
    return whole[skip : skip + count]
