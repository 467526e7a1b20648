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
    smaller,
    spread,
    store,
)
from usermodel.jit import inlined, part


@part
def add(op: Instruction, x: int, y: int, out: int) -> None:
    for at in range(0, 8 * op.run, 32):
        a, b = load(x + at), load(y + at)
        if op.mode == SUM_PRODUCT:
            result = a + b
        elif op.mode == LOG_SUM_EXP:
            top = larger(a, b)
            result = top + log(spread(1.0) + exp(smaller(a, b) - larger(top, spread(LOWEST))))
        else:
            result = larger(a, b)
        store(out + at, result)


@inlined
def _mapped(function: int, x: Vector) -> Vector:
    """RECIPROCAL and NEGATE keep an impossible state impossible."""
    if function == LOG:
        return log(x)
    if function == EXP:
        return exp(smaller(x, spread(700.0)))
    if function == POSITIVE_EXP:  # never rounds a possible state to 0, so that GUARD sees it
        return if_less(x, spread(LOWEST), spread(0.0), exp(larger(x, spread(-700.0))))
    if function == RECIPROCAL:
        return if_less(x, spread(1 / HUGE), spread(0.0), spread(1.0) / x)
    return if_less(x, spread(LOWEST), spread(-np.inf), spread(0.0) - x)


@part
def apply(op: Instruction, x: int, out: int) -> None:
    function = op.mode
    for at in range(0, 8 * op.run, 32):
        store(out + at, _mapped(function, load(x + at)))


@inlined
def copy(source: int, out: int, count: int) -> None:
    for vector in range((count + 3) >> 2):
        store(out + 32 * vector, load(source + 32 * vector))
