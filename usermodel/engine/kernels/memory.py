"""Typed views of raw addresses.

A plan gives byte offsets into a few arrays that its Python owner keeps alive. Working on their
addresses spares the kernels all reference counting, and makes a call from Python cost one integer.
"""

import ctypes
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from usermodel.errors import TooLargeError
from usermodel.jit import INTERPRETED, inlined
from usermodel.stand_ins import PYTHON_FORMS

_LINE = 64

# Where kernels run as Python, what runs in place of each program, by the program's address.
PYTHON_PROGRAMS: "WeakValueDictionary[int, Callable[[int], None]]" = WeakValueDictionary()


def _python_viewer(target: np.dtype) -> Any:
    kind = np.ctypeslib.as_ctypes_type(target)
    if target.names:
        return lambda address: kind.from_address(int(address))
    return lambda address: ctypes.cast(int(address), ctypes.POINTER(kind))


def viewer(target: Any) -> Any:
    """A compiled function that takes an address to a pointer, or to a record of a NumPy dtype."""
    target = np.dtype(target)
    if INTERPRETED:
        return _python_viewer(target)
    result = numba.from_dtype(target) if target.names else types.CPointer(numba.from_dtype(target))

    @intrinsic
    def view(typing: Any, address: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(result))

        return result(types.int64), build

    PYTHON_FORMS[view] = _python_viewer(target)
    return view


floats = viewer(np.float64)
longs = viewer(np.int64)
ints = viewer(np.int32)
octets = viewer(np.uint8)


@intrinsic
def _call(typing: Any, function: Any, first: Any, second: Any) -> Any:
    """Call the function at an address with two integers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        form = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(values[0], form.as_pointer()), values[1:])
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), build


def _call_python(interpreter: int, program: int, run: int) -> None:
    PYTHON_PROGRAMS[int(program)](run)


call: Any = _call_python if INTERPRETED else _call
PYTHON_FORMS[call] = _call_python


def address_of(array: np.ndarray) -> int:
    return array.ctypes.data


@inlined
def start_of(array: np.ndarray) -> Any:
    """`address_of`, within a kernel."""
    return np.int64(array.ctypes.data)


def aligned_floats(count: int) -> np.ndarray:
    """Zeros that start on a cache line, with a line to spare for vector tails."""
    try:
        whole = np.zeros(count + _LINE // 4)
    except MemoryError:
        raise TooLargeError(
            f"there is no room for {count / 2**27:,.1f} GiB of beliefs. Use fewer coupled states "
            "or shorter users, or set `approximate`."
        ) from None
    skip = -address_of(whole) % _LINE // 8
    return whole[skip : skip + count]
