"""Choosing a contraction's kernel, and the loops that it runs, from the operands' strides."""

from collections.abc import Iterable, Sequence
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from usermodel.engine.kernels.instructions import DOT, REDUCE, TILE, ZIP
from usermodel.engine.kernels.tiles import DOT_SHAPES, NARROW_DOTS, NARROW_TILES, TILE_SHAPES
from usermodel.engine.kernels.vector import WIDE, WIDTH

_SHORT_TABLE = 128  # turns, which stay near the core beside the numbers
_LONGEST_TABLE = 4096


class Loop(NamedTuple):
    """An axis, with its stride in x, in y and in the output: 0 where it is absent."""

    size: int
    x: int
    y: int
    out: int


class Form(NamedTuple):
    """A kernel and its tables of offsets, by the instruction's field."""

    op: int
    swapped: bool
    stretch: Loop
    tables: dict[str, np.ndarray]
    shape: int | None = None
    wide: bool = False


def merged(loops: Iterable[Loop]) -> list[Loop]:
    """The loops, outermost first, with neighbours that continue each other made one."""
    result: list[Loop] = []
    for loop in loops:
        if result and result[-1][1:] == tuple(loop.size * stride for stride in loop[1:]):
            loop = loop._replace(size=loop.size * result.pop().size)
        if loop.size > 1:
            result.append(loop)
    return result


def offsets(loops: Sequence[Loop], start: np.ndarray | None = None) -> np.ndarray:
    """Byte offsets (turn, operand) of the loops, around those of an inner loop `start`."""
    table = np.zeros((1, 3), np.int64) if start is None else start
    for loop in reversed(loops):
        moves = np.arange(0, 8 * loop.size, 8)[:, None, None] * np.array(loop[1:])
        table = (moves + table).reshape(-1, 3)
    return table


def is_wide(run: int) -> bool:
    """Whether a stretch fills the processor's own vectors, if those are the wider."""
    return WIDTH < WIDE <= run


def choose_form(loops: Sequence[Loop], plain: bool, y_is_one: bool) -> Form:
    """The fastest kernel that fits. Only plain sums have tiles and dot products."""
    kept = merged(sorted((loop for loop in loops if loop.out), key=lambda loop: -loop.out))
    summed = merged(sorted((loop for loop in loops if not loop.out), key=lambda loop: -loop.x))
    inner = kept[-1] if kept else Loop(1, 0, 0, 0)
    if inner.size >= WIDTH and inner.x in (0, 1) and inner.y in (0, 1):
        tiled = _tile(kept, summed) if plain and summed and inner.x != inner.y else None
        if swapped := inner.x < inner.y:
            kept, summed = _swap(kept), _swap(summed)
        return tiled or Form(
            ZIP, swapped, kept[-1], _flat(kept[:-1], summed), None, is_wide(inner.size)
        )
    for loop in summed if plain else ():
        if loop.size >= WIDTH and loop.x == 1 and (loop.y == 1 or y_is_one):
            return _dot(kept, [other for other in summed if other is not loop], loop)
    for loop in () if plain else summed:
        if loop.size >= WIDTH and {loop.x, loop.y} <= {0, 1}:
            others = [other for other in summed if other is not loop]
            if swapped := loop.x < loop.y:
                kept, others, (loop,) = _swap(kept), _swap(others), _swap([loop])
            return Form(REDUCE, swapped, loop, _flat(kept, others))
    return Form(ZIP, False, Loop(1, 0, 0, 0), _flat(kept, summed))


def _flat(kept: Sequence[Loop], summed: Sequence[Loop]) -> dict[str, np.ndarray]:
    outer, rows = _cut(kept, max(_SHORT_TABLE, isqrt(_volume(kept))))
    return {"batch": offsets(outer), "row": offsets(rows), "term": offsets(summed)}


def _cut(loops: Sequence[Loop], most: int) -> tuple[list[Loop], list[Loop]]:
    """Outer loops, and inner ones of about `most` turns at most. A long loop is split in two."""
    outer, inner = list(loops), list[Loop]()
    while outer and _volume(inner) * outer[-1].size <= most:
        inner.insert(0, outer.pop())
    if outer:
        size, *strides = outer.pop()
        part = next(n for n in range(most // _volume(inner), 0, -1) if size % n == 0)
        part = size if part * _volume(inner) < WIDE else part
        outer.append(Loop(size // part, *(part * each for each in strides)))
        inner.insert(0, Loop(part, *strides))
    return outer, inner


def _volume(loops: Iterable[Loop]) -> int:
    return prod(loop.size for loop in loops)


def _swap(loops: Iterable[Loop]) -> list[Loop]:
    return [Loop(loop.size, loop.y, loop.x, loop.out) for loop in loops]


def _sides(kept: Sequence[Loop]) -> tuple[list[Loop], list[Loop], list[Loop]]:
    """The loops over both operands, over x alone, and over y alone."""
    both = [loop for loop in kept if loop.x and loop.y]
    return both, [each for each in kept if not each.y], [e for e in kept if e.y and not e.x]


def _tile(kept: list[Loop], summed: list[Loop]) -> Form | None:
    if swapped := kept[-1].x == 1:
        kept, summed = _swap(kept), _swap(summed)
    batch, rows, (*columns, inner) = _sides(kept)
    if not rows:
        return None
    wide = is_wide(inner.size)
    width, shapes = (WIDE, TILE_SHAPES) if wide else (WIDTH, TILE_SHAPES[:NARROW_TILES])
    if inner.size > _LONGEST_TABLE:
        outer, (inner,) = _cut([inner], _LONGEST_TABLE)
        columns += outer
    outer, columns = _cut(columns, max(_LONGEST_TABLE // inner.size, 1))
    above, rows = _cut(rows, _LONGEST_TABLE)
    starts = np.minimum(np.arange(0, inner.size, width), inner.size - width)
    vectors = offsets(columns, starts[:, None] * np.array([0, 8, 8]))
    tiled = _tiled([*batch, *above, *outer], offsets(rows), vectors, summed, shapes)
    return Form(TILE, swapped, inner, *tiled, wide)


def _tiled(
    batch: list[Loop],
    rows: np.ndarray,
    columns: np.ndarray,
    summed: list[Loop],
    shapes: Sequence[tuple[int, int]],
) -> tuple[dict[str, np.ndarray], int]:
    """Tables for the shape that wastes least. The last row and column repeat to fill a tile."""

    def cost(shape: tuple[int, int]) -> float:
        tiles = -(-len(rows) // shape[0]) * -(-len(columns) // shape[1])
        return tiles * (shape[0] * shape[1] + sum(shape) / 3)

    shape = min(shapes, key=cost)
    rows, columns = (
        np.concatenate([table, *[table[-1:]] * (-len(table) % multiple)])
        for table, multiple in zip((rows, columns), shape, strict=True)
    )
    tables = {"batch": offsets(batch), "row": rows, "column": columns, "term": offsets(summed)}
    return tables, shapes.index(shape)


def _dot(kept: list[Loop], summed: list[Loop], inner: Loop) -> Form:
    _, rows, columns = _sides(kept)
    if swapped := _volume(rows) <= 2 < _volume(columns) and inner.y == 1:
        kept, summed = _swap(kept), _swap(summed)
    batch, rows, columns = _sides(kept)
    wide = is_wide(inner.size // 2) and inner.y == 1
    above, rows = _cut(rows, _LONGEST_TABLE)
    shapes = DOT_SHAPES if wide else DOT_SHAPES[:NARROW_DOTS]
    tiled = _tiled([*batch, *above], offsets(rows), offsets(columns), summed, shapes)
    return Form(DOT, swapped, inner, *tiled, wide)
