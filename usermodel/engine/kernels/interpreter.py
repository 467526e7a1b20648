"""Runs one program on one batch of events."""

from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.contraction import zip_along
from usermodel.engine.kernels.elementwise import add, apply
from usermodel.engine.kernels.guard import guard
from usermodel.engine.kernels.instructions import Instruction, instruction_at, run_at
from usermodel.engine.kernels.lanes import choose, close, gather, load_linked, scatter
from usermodel.engine.kernels.memory import longs
from usermodel.engine.kernels.reduction import reduce_along
from usermodel.engine.kernels.tiles import (
    NARROW_DOTS,
    NARROW_TILES,
    dot,
    large_dot,
    large_tile,
    tile,
)
from usermodel.engine.kernels.vector import Vector, narrow, wide
from usermodel.jit import Shared, inlined


@inlined
def _arithmetic(op: Instruction, x: int, y: int, out: int, like: Vector) -> None:
    if op.op == code.ZIP:
        zip_along(op, x, y, out, like)
    elif op.op == code.TILE:
        tile(op, x, y, out, like)
    elif op.op == code.DOT:
        dot(op, x, y, out, like)
    elif op.op == code.ADD:
        add(op, x, y, out, like)
    else:
        apply(op, x, out, like)


@inlined
def _wide_arithmetic(op: Instruction, x: int, y: int, out: int) -> None:
    if op.op == code.TILE and op.mode >= NARROW_TILES:
        large_tile(op, x, y, out, wide())
    elif op.op == code.DOT and op.mode >= NARROW_DOTS:
        large_dot(op, x, y, out, wide())
    else:
        _arithmetic(op, x, y, out, wide())


def _interpret(program: int, run_address: int) -> None:
    run, spaces = run_at(run_address), longs(run_address)
    while True:
        op = instruction_at(program)
        program += code.INSTRUCTION_BYTES
        x, y = spaces[op.x_space] + op.x, spaces[op.y_space] + op.y
        out = spaces[op.out_space] + op.out
        if op.wide:
            _wide_arithmetic(op, x, y, out)
        elif op.op == code.REDUCE:
            reduce_along(op, x, y, out)
        elif op.op <= code.MAP:
            _arithmetic(op, x, y, out, narrow())
        elif op.op == code.GATHER:
            out = gather(op, run, x, out)
        elif op.op == code.SCATTER:
            scatter(op, run, x, out)
        elif op.op == code.LOAD:
            out = load_linked(op, run, out)
        elif op.op == code.CLOSE:
            close(op, run, x, out)
        elif op.op == code.GUARD:
            guard(op, run, spaces, x)
        elif op.op == code.CHOOSE:
            choose(op, run, x)
        else:
            return
        if op.pointer:
            spaces[op.pointer] = out


interpreter = Shared(_interpret, "void(int64, int64)")
