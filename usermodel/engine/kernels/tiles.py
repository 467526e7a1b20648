"""Contractions that are matrix products, computed a tile of registers at a time."""

import numpy as np

from usermodel.engine.kernels.contraction import moved
from usermodel.engine.kernels.instructions import Instruction
from usermodel.engine.kernels.memory import floats, longs
from usermodel.engine.kernels.vector import (
    if_less,
    load,
    multiply_add,
    registers,
    spread,
    store,
    transpose,
    unpack,
)
from usermodel.jit import inlined, part

TILE_SHAPES = ((4, 2), (5, 2), (3, 4), (2, 4))  # rows and vectors; `mode` chooses one
DOT_SHAPES = ((4, 2), (4, 1))
_RAMP = np.arange(4.0)


@inlined
def _tiles(op: Instruction, x: int, y: int, out: int, height: int, width: int) -> None:
    terms, term_count, row_table, row_count = longs(op.term), op.terms, op.row, op.rows
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for column in range(op.column, op.column + 24 * op.columns, 24 * width):
            columns = longs(column)
            for row in range(row_table, row_table + 24 * row_count, 24 * height):
                rows, sums = longs(row), registers()
                for term in range(term_count):
                    xt, yt = xb + terms[3 * term], yb + terms[3 * term + 1]
                    for j in range(width):
                        vector = load(yt + columns[3 * j + 1])
                        for i in range(height):
                            number = spread(floats(xt + rows[3 * i])[0])
                            sums[width * i + j] = multiply_add(number, vector, sums[width * i + j])
                places = (columns[2], columns[5], columns[3 * width - 4], columns[3 * width - 1])
                for i in range(height):
                    into = ob + rows[3 * i + 2]
                    for j in range(width):
                        store(into + places[j], sums[width * i + j])


@part
def tile(op: Instruction, x: int, y: int, out: int) -> None:
    """Numbers of x, by row, against vectors of y, by column."""
    if op.mode == 0:
        _tiles(op, x, y, out, 4, 2)
    elif op.mode == 1:
        _tiles(op, x, y, out, 5, 2)
    elif op.mode == 2:
        _tiles(op, x, y, out, 3, 4)
    else:
        _tiles(op, x, y, out, 2, 4)


@inlined
def _dots(op: Instruction, x: int, y: int, out: int, width: int) -> None:
    run, step = op.run, op.y_step
    # The last vector overlaps the one before it; this hides what was already counted.
    tail = if_less(load(_RAMP.ctypes.data), spread(4.0 - run % 4), spread(0.0), spread(1.0))
    for batch in range(op.batches):
        xb, yb, ob = moved(op.batch, batch, x, y, out)
        for column in range(op.column, op.column + 24 * op.columns, 24 * width):
            columns = longs(column)
            for row in range(op.row, op.row + 24 * op.rows, 96):
                rows, sums = longs(row), registers()
                for term in range(op.terms):
                    xt, yt, _ = moved(op.term, term, xb, yb, 0)
                    for position in range(run >> 2):
                        for j in range(width):
                            vector = load(yt + columns[3 * j + 1] + 4 * step * position)
                            for i in range(4):
                                other = load(xt + rows[3 * i] + 32 * position)
                                sums[4 * j + i] = multiply_add(other, vector, sums[4 * j + i])
                    if run & 3:
                        for j in range(width):
                            vector = load(yt + columns[3 * j + 1] + step * (run - 4)) * tail
                            for i in range(4):
                                other = load(xt + rows[3 * i] + 8 * (run - 4))
                                sums[4 * j + i] = multiply_add(other, vector, sums[4 * j + i])
                for j in range(width):
                    at = 4 * j
                    a, b, c, d = transpose(sums[at], sums[at + 1], sums[at + 2], sums[at + 3])
                    totals, into = unpack((a + b) + (c + d)), ob + columns[3 * j + 2]
                    for i in range(4):
                        floats(into + rows[3 * i + 2])[0] = totals[i]


@part
def dot(op: Instruction, x: int, y: int, out: int) -> None:
    """Sums along the contiguous stretch, of rows of x against columns of y.

    A y that does not move along the stretch is a constant, which is stored four wide.
    """
    if op.mode == 0:
        _dots(op, x, y, out, 2)
    else:
        _dots(op, x, y, out, 1)
