"""Runs one program on one batch of events."""

from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.contraction import zip_along
from usermodel.engine.kernels.elementwise import add, apply
from usermodel.engine.kernels.guard import guard
from usermodel.engine.kernels.instructions import instruction_at, run_at
from usermodel.engine.kernels.lanes import choose, close, gather, load_linked, scatter
from usermodel.engine.kernels.memory import longs
from usermodel.engine.kernels.reduction import reduce_along
from usermodel.engine.kernels.tiles import dot, tile
from usermodel.jit import shared


@shared("void(int64, int64)")
def interpreter(program: int, run_address: int) -> None:
    run, spaces = run_at(run_address), longs(run_address)
    while True:
        op = instruction_at(program)
        program += code.INSTRUCTION_BYTES
        x, y = spaces[op.x_space] + op.x, spaces[op.y_space] + op.y
        out = spaces[op.out_space] + op.out
        if op.op == code.TILE:
            tile(op, x, y, out)
        elif op.op == code.DOT:
            dot(op, x, y, out)
        elif op.op == code.ZIP:
            zip_along(op, x, y, out)
        elif op.op == code.REDUCE:
            reduce_along(op, x, y, out)
        elif op.op == code.ADD:
            add(op, x, y, out)
        elif op.op == code.MAP:
            apply(op, x, out)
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
