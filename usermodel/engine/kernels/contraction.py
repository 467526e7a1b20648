"""Contractions, out = sum of x * y, in any mode, a vector or a number at a time."""

from usermodel.compiling import inlined, part
from usermodel.engine.kernels.exponential import LOWEST, exp, log
from usermodel.engine.kernels.instructions import HUGE, LOGS, PLAIN, Instruction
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


@inlined
def moved(table: int, index: int, x: int, y: int, out: int) -> tuple[int, int, int]:
    """The three addresses at one turn of a loop."""
    offsets = longs(table + 24 * index)
    return x + offsets[0], y + offsets[1], out + offsets[2]


@inlined
def _fetch(start: int, step: int, at: int) -> Vector:
    return load(start + at) if step else spread(floats(start)[0])


@inlined
def _products(op: Instruction, x: int, y: int, out: int, y_step: int) -> None:
    last, row_table = 8 * op.run - 32, op.row
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            at = 0
            while at < last:
                store(into + at, smaller(load(xr + at) * _fetch(yr, y_step, at), spread(HUGE)))
                at += 32
            store(into + last, smaller(load(xr + last) * _fetch(yr, y_step, last), spread(HUGE)))


@inlined
def _sums(op: Instruction, x: int, y: int, out: int, y_step: int) -> None:
    last, row_table, terms, term_count = 8 * op.run - 32, op.row, op.term, op.terms
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(row_table, row, xb, yb, ob)
            at = 0
            while at < last + 32:
                near, far, first, second = (
                    min(at, last),
                    min(at + 32, last),
                    spread(0.0),
                    spread(0.0),
                )
                for term in range(term_count):
                    xt, yt, _ = moved(terms, term, xr, yr, 0)
                    first = multiply_add(load(xt + near), _fetch(yt, y_step, near), first)
                    second = multiply_add(load(xt + far), _fetch(yt, y_step, far), second)
                store(into + near, first)
                store(into + far, second)
                at += 64


@inlined
def _term(op: Instruction, x: int, y: int, term: int, at: int) -> Vector:
    xt, yt, _ = moved(op.term, term, x, y, 0)
    a, b = _fetch(xt, op.x_step, at), _fetch(yt, op.y_step, at)
    return a * b if op.mode == PLAIN else a + b


@inlined
def _any_sum(op: Instruction, x: int, y: int, at: int) -> Vector:
    result = _term(op, x, y, 0, at)
    for term in range(1, op.terms):
        found = _term(op, x, y, term, at)
        result = result + found if op.mode == PLAIN else larger(found, result)
    if op.mode != LOGS or op.terms == 1:
        return smaller(result, spread(HUGE))
    best, total = larger(result, spread(LOWEST)), spread(0.0)
    for term in range(op.terms):
        total = total + exp(_term(op, x, y, term, at) - best)
    return best + log(total)


@part
def zipped(op: Instruction, x: int, y: int, out: int) -> None:
    """Vectors along a stretch of `out`, whose ragged end overlaps the vector before it.

    A stretch of one, where nothing contiguous is four long, goes a number at a time.
    """
    if op.mode == PLAIN and op.x_step:
        if op.terms == 1 and op.y_step:
            _products(op, x, y, out, 8)
        elif op.terms == 1:
            _products(op, x, y, out, 0)
        elif op.y_step:
            _sums(op, x, y, out, 8)
        else:
            _sums(op, x, y, out, 0)
        return
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = moved(op.row, row, xb, yb, ob)
            for vector in range((op.run + 3) >> 2):
                at = max(0, min(32 * vector, 8 * op.run - 32))
                result = _any_sum(op, xr, yr, at)
                if op.run == 1:
                    floats(into)[0] = unpack(result)[0]
                else:
                    store(into + at, result)
