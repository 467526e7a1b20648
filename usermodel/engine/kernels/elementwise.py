"""Operations on whole buffers, which are padded to a multiple of four numbers."""

import numpy as np

from usermodel.engine.kernels.exponential import LOWEST, exp, log
from usermodel.engine.kernels.instructions import (
    EXP,
    HUGE,
    LOG,
    LOG_SUM_EXP,
    POSITIVE_EXP,
    RECIPROCAL,
    SUM_PRODUCT,
    Instruction,
)
from usermodel.engine.kernels.vector import (
    Vector,
    if_less,
    larger,
    load,
    load_like,
    smaller,
    spread_like,
    store,
    width_of,
)
from usermodel.jit import inlined, part


@part
def add(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    for at in range(0, 8 * op.run, 8 * width_of(like)):
        a, b = load_like(like, x + at), load_like(like, y + at)
        if op.mode == SUM_PRODUCT:
            result = a + b
        elif op.mode == LOG_SUM_EXP:
            top = larger(a, b)
            rest = exp(smaller(a, b) - larger(top, spread_like(like, LOWEST)))
            result = top + log(spread_like(like, 1.0) + rest)
        else:
            result = larger(a, b)
        store(out + at, result)


@inlined
def _mapped(function: int, x: Vector) -> Vector:
    """RECIPROCAL and NEGATE keep an impossible state impossible."""
    zero, lowest = spread_like(x, 0.0), spread_like(x, LOWEST)
    if function == LOG:
        return log(x)
    if function == EXP:
        return exp(smaller(x, spread_like(x, 700.0)))
    if function == POSITIVE_EXP:  # never rounds a possible state to 0, so that GUARD sees it
        return if_less(x, lowest, zero, exp(larger(x, spread_like(x, -700.0))))
    if function == RECIPROCAL:
        return if_less(x, spread_like(x, 1 / HUGE), zero, spread_like(x, 1.0) / x)
    return if_less(x, lowest, spread_like(x, -np.inf), zero - x)


@part
def apply(op: Instruction, x: int, out: int, like: Vector) -> None:
    function = op.mode
    for at in range(0, 8 * op.run, 8 * width_of(like)):
        store(out + at, _mapped(function, load_like(like, x + at)))


@inlined
def copy(source: int, out: int, count: int) -> None:
    for vector in range((count + 3) >> 2):
        store(out + 32 * vector, load(source + 32 * vector))
