"""Python's bytes as a kernel's argument, by address and size. numba's own type costs far more."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, unbox


class ByteString(NamedTuple):
    """What a kernel sees, for one that runs as Python. The address of no bytes is 0."""

    address: int
    size: int

    @classmethod
    def of(cls, given: bytes) -> "ByteString":
        return cls(np.frombuffer(given, np.uint8).ctypes.data if given else 0, len(given))


class ByteStringType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="ByteString")


BYTES = ByteStringType()


@register_model(ByteStringType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, given: Any) -> None:
        super().__init__(manager, given, [(name, types.int64) for name in ByteString._fields])


for _name in ByteString._fields:
    make_attribute_wrapper(ByteStringType, _name, _name)


@unbox(ByteStringType)
def _unbox(kind: Any, given: Any, c: Any) -> Any:
    builder, long = c.builder, ir.IntType(64)
    start, size = (cgutils.alloca_once_value(builder, long(0)) for _ in range(2))
    form = ir.FunctionType(ir.IntType(32), [c.pyapi.pyobj, start.type, size.type])
    read = cgutils.get_or_insert_function(builder.module, form, "PyBytes_AsStringAndSize")
    failed = cgutils.is_not_null(builder, builder.call(read, [given, start, size]))
    found = cgutils.create_struct_proxy(kind)(c.context, builder)
    found.size = builder.load(size)
    found.address = builder.select(
        cgutils.is_null(builder, found.size), long(0), builder.load(start)
    )
    return NativeValue(found._getvalue(), is_error=failed)
