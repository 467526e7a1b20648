"""Contractions in logs that sum, or take the best, along a contiguous stretch."""

import numpy as np

from usermodel.engine.kernels.contraction import fetch, moved
from usermodel.engine.kernels.exponential import LOWEST, exp, log
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, Instruction
from usermodel.engine.kernels.memory import floats
from usermodel.engine.kernels.vector import larger, load, spread, unpack
from usermodel.jit import part


@part
def reduce_along(op: Instruction, x: int, y: int, out: int) -> None:
    """The stretch is at least four long. Its last vector overlaps the one before it."""
    last, step = 8 * op.run - 32, op.y_step
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(op.row, row, xb, yb, ob)
            bests = spread(-np.inf)
            for term in range(op.terms):
                xt, yt, _ = moved(op.term, term, xr, yr, 0)
                for at in range(0, last, 32):
                    bests = larger(load(xt + at) + fetch(bests, yt, step, at), bests)
                bests = larger(load(xt + last) + fetch(bests, yt, step, last), bests)
            a, b, c, d = unpack(bests)
            floats(into)[0] = best = max(max(a, b), max(c, d))
            if op.mode != LOG_SUM_EXP or best < LOWEST:
                continue
            total = 0.0
            for term in range(op.terms):
                xt, yt, _ = moved(op.term, term, xr, yr, 0)
                for at in range(0, last + 32, 32):
                    near = min(at, last)
                    a, b, c, d = unpack(
                        exp(load(xt + near) + fetch(bests, yt, step, near) - spread(best))
                    )
                    seen = at - near  # bytes of it that the vector before has counted
                    total += (a * (seen < 8) + b * (seen < 16)) + (c * (seen < 24) + d)
            floats(into)[0] = best + unpack(log(spread(total)))[0]
