"""out = sum of x * y over any axes, in the four forms that suit different memory layouts."""

import numpy as np

from usermodel.compiling import inlined, part
from usermodel.engine.kernels.exponential import exp, log
from usermodel.engine.kernels.instructions import HUGE, LOGS, PLAIN, Instruction
from usermodel.engine.kernels.memory import floats, longs
from usermodel.engine.kernels.vector import (
    Vector,
    if_less,
    larger,
    load,
    multiply_add,
    smaller,
    spread,
    store,
    transpose,
    unpack,
)

_LOWEST = -1e308  # stands in for a maximum of minus infinity, so that no difference is NaN
_RAMP = np.arange(4.0)


@inlined
def _moved(table: int, index: int, x: int, y: int, out: int) -> tuple[int, int, int]:
    offsets = longs(table + 24 * index)
    return x + offsets[0], y + offsets[1], out + offsets[2]


@inlined
def _fetch(start: int, step: int, position: int) -> Vector:
    return load(start + 8 * position) if step else spread(floats(start)[0])


@inlined
def _add_pair(a: Vector, b0: Vector, b1: Vector, sums: tuple) -> tuple:
    return multiply_add(a, b0, sums[0]), multiply_add(a, b1, sums[1])


@inlined
def _store_pair(row: int, first: int, second: int, sums: tuple) -> None:
    store(row + first, sums[0])
    store(row + second, sums[1])


@part
def tile(op: Instruction, x: int, y: int, out: int) -> None:
    """A matrix product: four rows of x against two vectors of y at a time."""
    terms, term_count = longs(op.term), op.terms
    for batch in range(op.batches):
        xb, yb, ob = _moved(op.batch, batch, x, y, out)
        for column in range(0, op.columns, 2):
            _, y0, c0 = _moved(op.column, column, 0, yb, 0)
            _, y1, c1 = _moved(op.column, column + 1, 0, yb, 0)
            for row in range(0, op.rows, 4):
                rows = longs(op.row + 24 * row)
                x0, x1, x2, x3 = xb + rows[0], xb + rows[3], xb + rows[6], xb + rows[9]
                s0 = s1 = s2 = s3 = (spread(0.0), spread(0.0))
                for term in range(term_count):
                    dx, dy = terms[3 * term], terms[3 * term + 1]
                    b0, b1 = load(y0 + dy), load(y1 + dy)
                    s0 = _add_pair(spread(floats(x0 + dx)[0]), b0, b1, s0)
                    s1 = _add_pair(spread(floats(x1 + dx)[0]), b0, b1, s1)
                    s2 = _add_pair(spread(floats(x2 + dx)[0]), b0, b1, s2)
                    s3 = _add_pair(spread(floats(x3 + dx)[0]), b0, b1, s3)
                _store_pair(ob + rows[2], c0, c1, s0)
                _store_pair(ob + rows[5], c0, c1, s1)
                _store_pair(ob + rows[8], c0, c1, s2)
                _store_pair(ob + rows[11], c0, c1, s3)


@inlined
def _store_totals(out: int, row: int, s0: Vector, s1: Vector, s2: Vector, s3: Vector) -> None:
    a, b, c, d = transpose(s0, s1, s2, s3)
    totals, rows = unpack((a + b) + (c + d)), longs(row)
    floats(out + rows[2])[0], floats(out + rows[5])[0] = totals[0], totals[1]
    floats(out + rows[8])[0], floats(out + rows[11])[0] = totals[2], totals[3]


@inlined
def _add_four(rows: tuple, at: int, b0: Vector, b1: Vector, sums: tuple) -> tuple:
    return (
        _add_pair(load(rows[0] + at), b0, b1, sums[0]),
        _add_pair(load(rows[1] + at), b0, b1, sums[1]),
        _add_pair(load(rows[2] + at), b0, b1, sums[2]),
        _add_pair(load(rows[3] + at), b0, b1, sums[3]),
    )


@part
def dot(op: Instruction, x: int, y: int, out: int) -> None:
    """Sums along the contiguous stretch: four rows of x against two of y at a time.

    A y that does not move along the stretch is a constant, which is stored four wide.
    """
    run, step, zero = op.run, op.y_step, spread(0.0)
    # The last vector overlaps the one before it; this hides what was already counted.
    tail = if_less(load(_RAMP.ctypes.data), spread(4.0 - run % 4), zero, spread(1.0))
    for batch in range(op.batches):
        xb, yb, ob = _moved(op.batch, batch, x, y, out)
        for column in range(0, op.columns, 2):
            _, y0, c0 = _moved(op.column, column, 0, yb, ob)
            _, y1, c1 = _moved(op.column, column + 1, 0, yb, ob)
            for row in range(op.row, op.row + 24 * op.rows, 96):
                offsets = longs(row)
                rows = (xb + offsets[0], xb + offsets[3], xb + offsets[6], xb + offsets[9])
                sums = ((zero, zero), (zero, zero), (zero, zero), (zero, zero))
                for term in range(op.terms):
                    dx, dy, _ = _moved(op.term, term, 0, 0, 0)
                    for vector in range(run >> 2):
                        at = dy + 4 * step * vector
                        sums = _add_four(rows, dx + 32 * vector, load(y0 + at), load(y1 + at), sums)
                    if run & 3:
                        at = dy + step * (run - 4)
                        b0, b1 = load(y0 + at) * tail, load(y1 + at) * tail
                        sums = _add_four(rows, dx + 8 * (run - 4), b0, b1, sums)
                _store_totals(c0, row, sums[0][0], sums[1][0], sums[2][0], sums[3][0])
                _store_totals(c1, row, sums[0][1], sums[1][1], sums[2][1], sums[3][1])


@inlined
def _term(op: Instruction, x: int, y: int, term: int, position: int) -> tuple:
    xt, yt, _ = _moved(op.term, term, x, y, 0)
    return _fetch(xt, op.x_step, position), _fetch(yt, op.y_step, position)


@inlined
def _plain_sum(op: Instruction, x: int, y: int, position: int) -> Vector:
    even = odd = spread(0.0)
    for pair in range(op.terms >> 1):
        a, b = _term(op, x, y, 2 * pair, position)
        c, d = _term(op, x, y, 2 * pair + 1, position)
        even, odd = multiply_add(a, b, even), multiply_add(c, d, odd)
    if op.terms & 1:
        a, b = _term(op, x, y, op.terms - 1, position)
        even = multiply_add(a, b, even)
    return even + odd


@part
def _log_sum(op: Instruction, x: int, y: int, position: int) -> Vector:
    best = spread(-np.inf)
    for term in range(op.terms):
        a, b = _term(op, x, y, term, position)
        best = larger(a + b, best)
    if op.mode != LOGS or op.terms == 1:
        return best
    best, total = larger(best, spread(_LOWEST)), spread(0.0)
    for term in range(op.terms):
        a, b = _term(op, x, y, term, position)
        total = total + exp(a + b - best)
    return best + log(total)


@part
def zipped(op: Instruction, x: int, y: int, out: int) -> None:
    """Vectors along a stretch of `out`, in any mode. A ragged end overlaps the vector before."""
    last, vectors, x_step, y_step = op.run - 4, (op.run + 3) >> 2, op.x_step, op.y_step
    plain, product, row_table = op.mode == PLAIN, op.terms == 1, op.row
    for batch in range(op.batches):
        xb, yb, ob = _moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = _moved(row_table, row, xb, yb, ob)
            for vector in range(vectors):
                at = min(4 * vector, last)
                if plain and product:
                    result = smaller(_fetch(xr, x_step, at) * _fetch(yr, y_step, at), spread(HUGE))
                elif plain:
                    result = _plain_sum(op, xr, yr, at)
                else:
                    result = _log_sum(op, xr, yr, at)
                store(into + 8 * at, result)


@part
def scalar(op: Instruction, x: int, y: int, out: int) -> None:
    """One number at a time, in any mode, where nothing contiguous is four long."""
    for batch in range(op.batches):
        xb, yb, ob = _moved(op.batch, batch, x, y, out)
        for row in range(op.rows):
            xr, yr, into = _moved(op.row, row, xb, yb, ob)
            if op.mode != PLAIN:
                floats(into)[0] = unpack(_log_sum(op, xr, yr, 0))[0]
                continue
            total = 0.0
            for term in range(op.terms):
                xt, yt, _ = _moved(op.term, term, xr, yr, 0)
                total += floats(xt)[0] * floats(yt)[0]
            floats(into)[0] = min(total, HUGE)
