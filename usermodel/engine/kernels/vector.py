"""Several floats at once. LLVM maps them to whatever vector registers the processor has.

Buffers are laid out for `WIDTH` floats. A kernel that takes a vector to be `like` is compiled for
that width and for `WIDE`, the processor's own, and the planner picks one for each instruction.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Vector = Any


def _features() -> str:
    """Those that numba compiles for."""
    if config.CPU_FEATURES is not None or not config.ENABLE_AVX:
        return str(config.CPU_FEATURES)
    return str(binding.get_host_cpu_features().flatten())


WIDTH = 4
WIDE = 8 if "+avx512f" in _features().split(",") else WIDTH
_INDEX = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Vector{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, ir.VectorType(ir.DoubleType(), vector_type.width))


_V = VectorType(WIDTH)


def _emits(signature_for: Callable[[Any], Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a compiled function of `emit(builder, *values)`, which writes its instructions.

    Its signature is made from the type of its vector arguments.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            made = emit(builder, *values)
            if isinstance(made, tuple):
                return context.make_tuple(builder, signature.return_type, made)
            return context.get_dummy_value() if made is None else made

        def typed(*given: Any) -> Any:
            return signature_for(next((t for t in given if isinstance(t, VectorType)), _V)), build

        typers = [
            lambda typing: typed(),
            lambda typing, a: typed(a),
            lambda typing, a, b: typed(a, b),
            lambda typing, a, b, c: typed(a, b, c),
            lambda typing, a, b, c, d: typed(a, b, c, d),
        ]
        return intrinsic(typers[len(signature_for(_V).args)])

    return define


def _zeros(width: int) -> Any:
    return ir.Constant(ir.VectorType(ir.DoubleType(), width), None)


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(picks)), picks))


def _load(builder: Any, like: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, like.type.as_pointer()), align=8)


def _spread(builder: Any, like: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(like.type, ir.Undefined), value, _INDEX(0))
    return _shuffle(builder, single, single, [0] * like.type.count)


def _registers(builder: Any, like: Any) -> Any:
    """Vectors of zeros. Indexed by constants, they are compiled into registers."""
    block = cgutils.alloca_once(builder, ir.ArrayType(like.type, 24))
    builder.store(ir.Constant(block.type.pointee, None), block)
    return builder.bitcast(block, like.type.as_pointer())


narrow = _emits(lambda _: _V())(lambda builder: _zeros(WIDTH))
wide = _emits(lambda _: VectorType(WIDE)())(lambda builder: _zeros(WIDE))
width_of = _emits(lambda v: types.int64(v))(lambda builder, v: ir.IntType(64)(v.type.count))
load_like = _emits(lambda v: v(v, types.int64))(_load)
spread_like = _emits(lambda v: v(v, types.float64))(_spread)
registers_like = _emits(lambda v: types.CPointer(v)(v))(_registers)
load = _emits(lambda v: v(types.int64))(lambda builder, at: _load(builder, _zeros(WIDTH), at))
spread = _emits(lambda v: v(types.float64))(lambda builder, x: _spread(builder, _zeros(WIDTH), x))


@_emits(lambda v: types.none(types.int64, v))
def store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.inttoptr(address, vector.type.as_pointer()), align=8)


@_emits(lambda v: types.UniTuple(types.float64, v.width)(v))
def unpack(builder: Any, vector: Any) -> Any:
    return tuple(builder.extract_element(vector, _INDEX(n)) for n in range(vector.type.count))


@_emits(lambda v: _V(v))
def folded(builder: Any, vector: Any) -> Any:
    """A narrow vector with the same sum."""
    if vector.type.count == WIDTH:
        return vector
    low, high = (_shuffle(builder, vector, vector, [n, n + 1, n + 2, n + 3]) for n in (0, WIDTH))
    return builder.fadd(low, high)


@_emits(lambda v: v(v, v, v))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    form, name = ir.FunctionType(a.type, [a.type] * 3), f"llvm.fmuladd.v{a.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, form, name), [a, b, c])


@_emits(lambda v: v(v, v, v, v))
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_emits(lambda v: v(v, v))
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_emits(lambda v: v(v, v))
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_emits(lambda _: types.UniTuple(_V, WIDTH)(_V, _V, _V, _V))
def transpose(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    pairs = [
        (_shuffle(builder, a, b, picks), _shuffle(builder, c, d, picks))
        for picks in ([0, 4, 2, 6], [1, 5, 3, 7])
    ]
    halves = ([0, 1, 4, 5], [2, 3, 6, 7])
    return tuple(_shuffle(builder, *pair, picks) for picks in halves for pair in pairs)


def _every(like: Any, value: int) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(64), like.type.count), [value] * like.type.count)


@_emits(lambda v: v(v))
def low_bits_as_exponent(builder: Any, vector: Any) -> Any:
    shift = _every(vector, 52)
    return builder.bitcast(builder.shl(builder.bitcast(vector, shift.type), shift), vector.type)


@_emits(lambda v: types.UniTuple(v, 2)(v))
def split_float(builder: Any, vector: Any) -> Any:
    """2**52 plus the biased exponent, and the mantissa in [1, 2), of positive floats."""
    bits = builder.bitcast(vector, _every(vector, 0).type)
    exponent = builder.or_(builder.lshr(bits, _every(vector, 52)), _every(vector, 0x433 << 52))
    mantissa = builder.and_(bits, _every(vector, 2**52 - 1))
    mantissa = builder.or_(mantissa, _every(vector, 0x3FF << 52))
    return builder.bitcast(exponent, vector.type), builder.bitcast(mantissa, vector.type)


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _emits(lambda v: v(v, v))(lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(symbol)
    def implement(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda a, b: apply(a, b)) if isinstance(a, VectorType) and a == b else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
