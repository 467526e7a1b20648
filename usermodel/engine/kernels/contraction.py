"""Contractions, out = sum of x * y, in any mode, a vector or a number at a time."""

import numpy as np

from usermodel.engine.kernels.exponential import LOWEST, exp, log
from usermodel.engine.kernels.instructions import HUGE, LOG_SUM_EXP, SUM_PRODUCT, Instruction
from usermodel.engine.kernels.memory import floats, longs
from usermodel.engine.kernels.vector import (
    Vector,
    larger,
    load,
    multiply_add,
    smaller,
    spread,
    store,
    unpack,
)
from usermodel.jit import constant, inlined, part


@inlined
def moved(table: int, index: int, x: int, y: int, out: int) -> tuple[int, int, int]:
    """The three addresses at one turn of a loop."""
    offsets = longs(table + 24 * index)
    return x + offsets[0], y + offsets[1], out + offsets[2]


@inlined
def fetch(start: int, step: int, at: int) -> Vector:
    return load(start + at) if step else spread(floats(start)[0])


@inlined
def _product(a: Vector, b: Vector, plain: int) -> Vector:
    return smaller(a * b if plain else a + b, spread(HUGE))


@inlined
def _added(a: Vector, b: Vector, total: Vector, plain: int) -> Vector:
    return multiply_add(a, b, total) if plain else larger(a + b, total)


@inlined
def _products(op: Instruction, x: int, y: int, out: int, y_step: int, plain: int) -> None:
    last, row_table = 8 * op.run - 32, op.row
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            at = 0
            while at < last:
                store(into + at, _product(load(xr + at), fetch(yr, y_step, at), plain))
                at += 32
            store(into + last, _product(load(xr + last), fetch(yr, y_step, last), plain))


@inlined
def _sums(op: Instruction, x: int, y: int, out: int, y_step: int, plain: int) -> None:
    """Sums of products, or else the best of sums."""
    last, row_table, terms, term_count = 8 * op.run - 32, op.row, op.term, op.terms
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            at = 0
            while at < last + 32:
                near, far = min(at, last), min(at + 32, last)
                first = second = spread(0.0 if plain else -np.inf)
                for term in range(term_count):
                    xt, yt, _ = moved(terms, term, xr, yr, 0)
                    first = _added(load(xt + near), fetch(yt, y_step, near), first, plain)
                    second = _added(load(xt + far), fetch(yt, y_step, far), second, plain)
                store(into + near, first)
                store(into + far, second)
                at += 64


@inlined
def _along(op: Instruction, x: int, y: int, out: int, y_step: int, plain: int) -> None:
    if op.terms == 1:
        _products(op, x, y, out, y_step, plain)
    else:
        _sums(op, x, y, out, y_step, plain)


@inlined
def _term(op: Instruction, x: int, y: int, term: int, at: int) -> Vector:
    xt, yt, _ = moved(op.term, term, x, y, 0)
    a, b = fetch(xt, op.x_step, at), fetch(yt, op.y_step, at)
    return a * b if op.mode == SUM_PRODUCT else a + b


@inlined
def _any_sum(op: Instruction, x: int, y: int, at: int) -> Vector:
    result = _term(op, x, y, 0, at)
    for term in range(1, op.terms):
        found = _term(op, x, y, term, at)
        result = result + found if op.mode == SUM_PRODUCT else larger(found, result)
    if op.mode != LOG_SUM_EXP or op.terms == 1:
        return smaller(result, spread(HUGE))
    best, total = larger(result, spread(LOWEST)), spread(0.0)
    for term in range(op.terms):
        total = total + exp(_term(op, x, y, term, at) - best)
    return best + log(total)


@part
def zip_along(op: Instruction, x: int, y: int, out: int) -> None:
    """Vectors along a stretch of `out`, whose ragged end overlaps the vector before it.

    A stretch of one, where nothing contiguous is four long, goes a number at a time.
    """
    if op.x_step and (op.mode != LOG_SUM_EXP or op.terms == 1):
        if op.mode == SUM_PRODUCT and op.y_step:
            _along(op, x, y, out, constant(8), constant(1))
        elif op.mode == SUM_PRODUCT:
            _along(op, x, y, out, constant(0), constant(1))
        elif op.y_step:
            _along(op, x, y, out, constant(8), constant(0))
        else:
            _along(op, x, y, out, constant(0), constant(0))
        return
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(op.row, row, xb, yb, ob)
            result = spread(0.0)
            for vector in range((op.run + 3) >> 2):
                at = max(0, min(32 * vector, 8 * op.run - 32))
                if op.x_step or not vector:  # or else it is one number, repeated
                    result = _any_sum(op, xr, yr, at)
                if op.run == 1:
                    floats(into)[0] = unpack(result)[0]
                else:
                    store(into + at, result)
