"""Proof that a step in plain probabilities lost nothing to underflow.

Every factor is at most 1, so underflow costs each result less than 1e-300. A result above TINY is
therefore right. A smaller one, such as a true zero, is right if even the smallest possible product
of the step's factors is above TINY. Otherwise the event is doubtful, and is run again in logs.
"""

from typing import Any

from usermodel.engine.kernels.instructions import TINY, Instruction, Run
from usermodel.engine.kernels.memory import floats, ints, longs, octets
from usermodel.engine.kernels.vector import (
    WIDE,
    if_less,
    load_like,
    smaller,
    spread_like,
    unpack,
    wide,
)
from usermodel.jit import part


@part
def _least(start: int, count: int, step: int, above: float) -> float:
    """The least of `count` numbers, `step` apart, that are above `above`; at most 1."""
    first = second = one = spread_like(wide(), 1.0)
    bound, whole = spread_like(one, above), count & -2 * WIDE if step == 1 else 0
    for at in range(start, start + 8 * whole, 16 * WIDE):
        a, b = load_like(one, at), load_like(one, at + 8 * WIDE)
        first = smaller(if_less(bound, a, a, one), first)
        second = smaller(if_less(bound, b, b, one), second)
    least = min(unpack(smaller(first, second))) if whole else 1.0
    for position in range(whole, count):
        number = floats(start)[position * step]
        if above < number < least:
            least = number
    return least


@part
def _safe(op: Instruction, run: Run, spaces: Any, x: int, lane: int, step: int) -> bool:
    """Whether a lane is safe; with a step of 1, all lanes.

    A term is a factor's space, place and size.
    """
    spanned = run.lanes // step
    if _least(x + 8 * lane, op.run * spanned, step, -1.0) >= TINY:
        return True
    floor = run.floor
    for term in range(op.terms):
        factor = longs(op.term + 24 * term)
        floor *= _least(spaces[factor[0]] + factor[1] + 8 * lane, factor[2] * spanned, step, 0.0)
    return floor >= TINY


@part
def guard(op: Instruction, run: Run, spaces: Any, x: int) -> None:
    for lane in range(-1, run.active):
        together = lane < 0
        safe = _safe(op, run, spaces, x, max(lane, 0), 1 if together else run.lanes)
        if together and safe:
            return
        if not (together or safe):
            octets(run.doubtful)[ints(run.events)[lane]] = 1
