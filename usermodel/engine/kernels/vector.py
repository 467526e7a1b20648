"""Four floats at once. LLVM maps them to whatever vector registers the processor has."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 4
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)

Vector = Any


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _FLOATS)


_V = VectorType()


def _emits(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a compiled function of `emit(builder, *values)`, which writes its instructions."""

    def define(emit: Callable[..., Any]) -> Any:
        def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
            made = emit(builder, *values)
            if isinstance(made, tuple):
                return context.make_tuple(builder, signature.return_type, made)
            return context.get_dummy_value() if made is None else made

        typers = [
            lambda typing, a: (signature, build),
            lambda typing, a, b: (signature, build),
            lambda typing, a, b, c: (signature, build),
            lambda typing, a, b, c, d: (signature, build),
        ]
        return intrinsic(typers[len(signature.args) - 1])

    return define


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, WIDTH), picks))


@_emits(_V(types.int64))
def load(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _FLOATS.as_pointer()), align=8)


@_emits(types.none(types.int64, _V))
def store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.inttoptr(address, _FLOATS.as_pointer()), align=8)


@_emits(_V(types.float64))
def spread(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), value, _INDEX(0))
    return _shuffle(builder, single, single, [0] * WIDTH)


@_emits(types.UniTuple(types.float64, WIDTH)(_V))
def unpack(builder: Any, vector: Any) -> Any:
    return tuple(builder.extract_element(vector, _INDEX(lane)) for lane in range(WIDTH))


@_emits(_V(_V, _V, _V))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    form = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, form, "llvm.fmuladd.v4f64")
    return builder.call(function, [a, b, c])


@_emits(_V(_V, _V, _V, _V))
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_emits(_V(_V, _V))
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_emits(_V(_V, _V))
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_emits(types.UniTuple(_V, WIDTH)(_V, _V, _V, _V))
def transpose(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    pairs = [
        (_shuffle(builder, a, b, picks), _shuffle(builder, c, d, picks))
        for picks in ([0, 4, 2, 6], [1, 5, 3, 7])
    ]
    halves = ([0, 1, 4, 5], [2, 3, 6, 7])
    return tuple(_shuffle(builder, *pair, picks) for picks in halves for pair in pairs)


@_emits(_V(_V))
def low_bits_as_exponent(builder: Any, vector: Any) -> Any:
    bits = builder.shl(builder.bitcast(vector, _BITS), ir.Constant(_BITS, [52] * WIDTH))
    return builder.bitcast(bits, _FLOATS)


@_emits(types.UniTuple(_V, 2)(_V))
def split_float(builder: Any, vector: Any) -> Any:
    """2**52 plus the biased exponent, and the mantissa in [1, 2), of positive floats."""

    def every(value: int) -> Any:
        return ir.Constant(_BITS, [value] * WIDTH)

    bits = builder.bitcast(vector, _BITS)
    exponent = builder.or_(builder.lshr(bits, every(52)), every(0x433 << 52))
    mantissa = builder.or_(builder.and_(bits, every(2**52 - 1)), every(0x3FF << 52))
    return builder.bitcast(exponent, _FLOATS), builder.bitcast(mantissa, _FLOATS)


@intrinsic
def registers(typing: Any) -> Any:
    """Sixteen vectors of zeros. Indexed by constants, they are compiled into registers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, 16))
        builder.store(ir.Constant(block.type.pointee, None), block)
        return builder.bitcast(block, _FLOATS.as_pointer())

    return types.CPointer(_V)(), build


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _emits(_V(_V, _V))(lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(symbol)
    def implement(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if a == b == _V else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
