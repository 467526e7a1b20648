"""Contractions, out = sum of x * y, in any mode, a vector or a number at a time."""

import numpy as np

from usermodel.engine.kernels.exponential import LOWEST, exp, log
from usermodel.engine.kernels.instructions import HUGE, LOG_SUM_EXP, SUM_PRODUCT, Instruction
from usermodel.engine.kernels.memory import floats, longs
from usermodel.engine.kernels.vector import (
    Vector,
    larger,
    load_like,
    multiply_add,
    smaller,
    spread_like,
    store,
    unpack,
    width_of,
)
from usermodel.jit import constant, inlined, part


@inlined
def moved(table: int, index: int, x: int, y: int, out: int) -> tuple[int, int, int]:
    """The three addresses at one turn of a loop."""
    offsets = longs(table + 24 * index)
    return x + offsets[0], y + offsets[1], out + offsets[2]


@inlined
def fetch(like: Vector, start: int, step: int, at: int) -> Vector:
    return load_like(like, start + at) if step else spread_like(like, floats(start)[0])


@inlined
def _product(like: Vector, x: int, y: int, y_step: int, at: int, plain: int) -> Vector:
    a, b = load_like(like, x + at), fetch(like, y, y_step, at)
    return smaller(a * b if plain else a + b, spread_like(like, HUGE))


@inlined
def _added(total: Vector, x: int, y: int, y_step: int, at: int, plain: int) -> Vector:
    a, b = load_like(total, x + at), fetch(total, y, y_step, at)
    return multiply_add(a, b, total) if plain else larger(a + b, total)


@inlined
def _products(
    op: Instruction, x: int, y: int, out: int, like: Vector, step: int, plain: int
) -> None:
    size, row_table, rows = 8 * width_of(like), op.row, op.rows
    last = 8 * op.run - size
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(0 if last else rows):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            store(into, _product(like, xr, yr, step, 0, plain))
        for row in range(rows if last else 0):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            at = 0
            while at < last:
                store(into + at, _product(like, xr, yr, step, at, plain))
                at += size
            store(into + last, _product(like, xr, yr, step, last, plain))


@inlined
def _sums(op: Instruction, x: int, y: int, out: int, like: Vector, step: int, plain: int) -> None:
    """Sums of products, or else the best of sums: two vectors, or two rows of one, side by side."""
    size, row_table, terms, term_count = 8 * width_of(like), op.row, op.term, op.terms
    last, rows = 8 * op.run - size, op.rows
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(0, rows, 1 if last else 2):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            xs, ys, other = moved(row_table, row if last else min(row + 1, rows - 1), xb, yb, ob)
            at = 0
            while at < last + size:
                near, far = min(at, last), min(at + size, last)
                first = second = spread_like(like, 0.0 if plain else -np.inf)
                for term in range(term_count):
                    xt, yt, _ = moved(terms, term, 0, 0, 0)
                    first = _added(first, xr + xt, yr + yt, step, near, plain)
                    second = _added(second, xs + xt, ys + yt, step, far, plain)
                store(into + near, first)
                store(other + far, second)
                at += 2 * size


@inlined
def _along(op: Instruction, x: int, y: int, out: int, like: Vector, step: int, plain: int) -> None:
    if op.terms == 1:
        _products(op, x, y, out, like, step, plain)
    else:
        _sums(op, x, y, out, like, step, plain)


@inlined
def _term(like: Vector, op: Instruction, x: int, y: int, term: int, at: int) -> Vector:
    xt, yt, _ = moved(op.term, term, x, y, 0)
    a, b = fetch(like, xt, op.x_step, at), fetch(like, yt, op.y_step, at)
    return a * b if op.mode == SUM_PRODUCT else a + b


@inlined
def _any_sum(like: Vector, op: Instruction, x: int, y: int, at: int) -> Vector:
    result = _term(like, op, x, y, 0, at)
    for term in range(1, op.terms):
        found = _term(like, op, x, y, term, at)
        result = result + found if op.mode == SUM_PRODUCT else larger(found, result)
    if op.mode != LOG_SUM_EXP or op.terms == 1:
        return smaller(result, spread_like(like, HUGE))
    best, total = larger(result, spread_like(like, LOWEST)), spread_like(like, 0.0)
    for term in range(op.terms):
        total = total + exp(_term(like, op, x, y, term, at) - best)
    return best + log(total)


@part
def zip_along(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    """Vectors along a stretch of `out`, whose ragged end overlaps the vector before it.

    A stretch of one, where nothing contiguous is four long, goes a number at a time.
    """
    if op.x_step and (op.mode != LOG_SUM_EXP or op.terms == 1):
        if op.mode == SUM_PRODUCT and op.y_step:
            _along(op, x, y, out, like, constant(8), constant(1))
        elif op.mode == SUM_PRODUCT:
            _along(op, x, y, out, like, constant(0), constant(1))
        elif op.y_step:
            _along(op, x, y, out, like, constant(8), constant(0))
        else:
            _along(op, x, y, out, like, constant(0), constant(0))
        return
    size = 8 * width_of(like)
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(op.row, row, xb, yb, ob)
            result = like
            for start in range(0, 8 * op.run, size):
                at = max(0, min(start, 8 * op.run - size))
                if op.x_step or not start:  # or else it is one number, repeated
                    result = _any_sum(like, op, xr, yr, at)
                if op.run == 1:
                    floats(into)[0] = unpack(result)[0]
                else:
                    store(into + at, result)
