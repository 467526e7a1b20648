"""Contractions that are matrix products, computed a tile of registers at a time."""

import numpy as np

from usermodel.engine.kernels.contraction import moved
from usermodel.engine.kernels.instructions import Instruction
from usermodel.engine.kernels.memory import floats, longs
from usermodel.engine.kernels.vector import (
    Vector,
    folded,
    if_less,
    load_like,
    multiply_add,
    registers_like,
    spread_like,
    store,
    transpose,
    unpack,
    width_of,
)
from usermodel.jit import inlined, part

# Rows and vectors, of which `mode` chooses one. Only wide vectors have registers for them all.
TILE_SHAPES = ((4, 2), (5, 2), (3, 4), (2, 4), (6, 4), (5, 3), (8, 1))
DOT_SHAPES = ((4, 2), (4, 1), (4, 4))
NARROW_TILES, NARROW_DOTS = 4, 2
_RAMP = np.arange(8.0)


@inlined
def _tiles(
    op: Instruction, x: int, y: int, out: int, like: Vector, height: int, width: int
) -> None:
    terms, term_count, row_table, row_count = longs(op.term), op.terms, op.row, op.rows
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for column in range(op.column, op.column + 24 * op.columns, 24 * width):
            columns = longs(column)
            for row in range(row_table, row_table + 24 * row_count, 24 * height):
                rows, sums = longs(row), registers_like(like)
                for term in range(term_count):
                    xt, yt = xb + terms[3 * term], yb + terms[3 * term + 1]
                    for i in range(height):
                        number = spread_like(like, floats(xt + rows[3 * i])[0])
                        for j in range(width):
                            vector = load_like(like, yt + columns[3 * j + 1])
                            sums[width * i + j] = multiply_add(number, vector, sums[width * i + j])
                last = 3 * width - 1
                places = columns[2], columns[min(5, last)], columns[min(8, last)], columns[last]
                for i in range(height):
                    into = ob + rows[3 * i + 2]
                    for j in range(width):
                        store(into + places[j], sums[width * i + j])


@part
def tile(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    """Numbers of x, by row, against vectors of y, by column."""
    if op.mode == 0:
        _tiles(op, x, y, out, like, 4, 2)
    elif op.mode == 1:
        _tiles(op, x, y, out, like, 5, 2)
    elif op.mode == 2:
        _tiles(op, x, y, out, like, 3, 4)
    else:
        _tiles(op, x, y, out, like, 2, 4)


@part
def large_tile(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    if op.mode == 4:
        _tiles(op, x, y, out, like, 6, 4)
    elif op.mode == 5:
        _tiles(op, x, y, out, like, 5, 3)
    else:
        _tiles(op, x, y, out, like, 8, 1)


@inlined
def _dots(op: Instruction, x: int, y: int, out: int, like: Vector, width: int) -> None:
    run, step, size = op.run, op.y_step, width_of(like)
    # The last vector overlaps the one before it; this hides what was already counted.
    ramp, counted = load_like(like, _RAMP.ctypes.data), spread_like(like, size - run % size)
    tail = if_less(ramp, counted, spread_like(like, 0.0), spread_like(like, 1.0))
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for column in range(op.column, op.column + 24 * op.columns, 24 * width):
            columns = longs(column)
            for row in range(op.row, op.row + 24 * op.rows, 96):
                rows, sums = longs(row), registers_like(like)
                for term in range(op.terms):
                    xt, yt, _ = moved(op.term, term, xb, yb, 0)
                    for position in range(0, run & -size, size):
                        for j in range(width):
                            vector = load_like(like, yt + columns[3 * j + 1] + step * position)
                            for i in range(4):
                                other = load_like(like, xt + rows[3 * i] + 8 * position)
                                sums[4 * j + i] = multiply_add(other, vector, sums[4 * j + i])
                    if run & (size - 1):
                        for j in range(width):
                            at = yt + columns[3 * j + 1] + step * (run - size)
                            vector = load_like(like, at) * tail
                            for i in range(4):
                                other = load_like(like, xt + rows[3 * i] + 8 * (run - size))
                                sums[4 * j + i] = multiply_add(other, vector, sums[4 * j + i])
                places = rows[2], rows[5], rows[8], rows[11]
                for j in range(width):
                    a, b = folded(sums[4 * j]), folded(sums[4 * j + 1])
                    a, b, c, d = transpose(a, b, folded(sums[4 * j + 2]), folded(sums[4 * j + 3]))
                    totals, into = unpack((a + b) + (c + d)), ob + columns[3 * j + 2]
                    for i in range(4):
                        floats(into + places[i])[0] = totals[i]


@part
def dot(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    """Sums along the contiguous stretch, of rows of x against columns of y.

    A y that does not move along the stretch is a constant, which is stored `WIDTH` wide.
    """
    if op.mode == 0:
        _dots(op, x, y, out, like, 2)
    else:
        _dots(op, x, y, out, like, 1)


@part
def large_dot(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    _dots(op, x, y, out, like, 4)
