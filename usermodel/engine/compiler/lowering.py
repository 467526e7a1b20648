"""From a graph to instructions: what is needed, in what order, and in which buffers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from usermodel.engine.compiler.graph import ALIASES, Tensor, owner_of
from usermodel.engine.compiler.loops import Loop, choose_form, is_wide, merged, offsets
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import CONSTANTS, INSTRUCTION, SUM_PRODUCT, WORK
from usermodel.engine.kernels.memory import PYTHON_PROGRAMS, address_of
from usermodel.engine.kernels.vector import WIDE, WIDTH
from usermodel.engine.reference import evaluate
from usermodel.model.elimination import Axis, in_memory_order, volume

_EFFECTS = ("scatter", "guard", "choose")
_COUNT_FIELD = {"batch": "batches", "row": "rows", "column": "columns", "term": "terms"}


def needed(effects: Iterable[Tensor]) -> list[Tensor]:
    """The operations that the effects need, each after its inputs and no sooner than needed."""
    order, seen = [], set()
    waiting = [(effect, False) for effect in reversed(list(effects))]
    while waiting:
        tensor, ready = waiting.pop()
        if ready and tensor.op not in ("stored", *ALIASES):
            order.append(tensor)
        elif tensor not in seen:
            seen.add(tensor)
            waiting += [(tensor, True), *((source, False) for source in reversed(tensor.inputs))]
    return order


class Program:
    """Instructions for batches of `lanes` events, which need `work` floats of scratch space."""

    def __init__(self, operations: Sequence[Tensor], lanes: int) -> None:
        self.lanes, self.work = lanes, 0
        self._tables: list[np.ndarray] = []  # the instructions hold their addresses
        self._buffers: dict[Tensor, int] = {}
        self._pointers: dict[Tensor, int] = {}
        self._allocate(operations)
        rows = [getattr(self, f"_{each.op}")(each) for each in operations] + [{"op": code.STOP}]
        names = INSTRUCTION.names or ()
        self.instructions = np.array([tuple(r.get(n, 0) for n in names) for r in rows], INSTRUCTION)
        self.address = address_of(self.instructions)
        del self._buffers, self._pointers
        self._twin = PYTHON_PROGRAMS[self.address] = partial(evaluate, operations)

    def _allocate(self, operations: Sequence[Tensor]) -> None:
        last_use = {owner_of(source)[0]: each for each in operations for source in each.inputs}
        spare: dict[int, list[int]] = defaultdict(list)
        pointers = list(code.POINTERS)

        def room(tensor: Tensor) -> int:
            return (self._size(tensor) + 10) & -8  # whole cache lines, and a vector's overrun

        for tensor in operations:
            if taken := self._overwritten(tensor, last_use):
                self._buffers[tensor] = self._buffers[taken]
            elif tensor.space == WORK and tensor.op not in _EFFECTS:
                if not spare[room(tensor)]:
                    spare[room(tensor)].append(self.work)
                    self.work += room(tensor)
                self._buffers[tensor] = spare[room(tensor)].pop()
            if pointers and self._may_point(tensor):
                self._pointers[tensor] = pointers.pop()
            for source in dict.fromkeys(owner_of(source)[0] for source in tensor.inputs):
                if last_use[source] is tensor and source in self._buffers and source is not taken:
                    spare[room(source)].append(self._buffers[source])
                    pointers += [self._pointers[source]] if source in self._pointers else []

    def _overwritten(self, out: Tensor, last_use: dict[Tensor, Tensor]) -> Tensor | None:
        """A factor that a product can take the place of, which keeps it near the core.

        Vectors must not overlap, so the lanes are a whole number of them.
        """
        if out.op != "contract" or out.space != WORK or self.lanes % WIDE or not out.lanes:
            return None
        for x, y in (out.inputs, out.inputs[::-1]):
            is_spent = x in self._buffers and x not in self._pointers and last_use[x] is out
            alike = x.lanes and x.strides == out.strides and y.axes <= x.axes  # type: ignore[operator]
            if is_spent and alike and owner_of(y)[0] is not x:
                return x
        return None

    def _may_point(self, tensor: Tensor) -> bool:
        """Whether it is a copy of numbers that may already lie as its buffer would have them."""
        if tensor.op == "gather" and self.lanes == 1:
            return self._walk(tensor.inputs[0])[0] == volume(tensor.axes)
        return tensor.op == "load"

    def _pitch(self, tensor: Tensor) -> int:
        return self.lanes if tensor.lanes and owner_of(tensor)[0].space != CONSTANTS else 1

    def _size(self, tensor: Tensor) -> int:
        return volume(tensor.axes) * self._pitch(tensor)

    def _stride(self, tensor: Tensor, axis: Axis) -> int:
        return tensor.strides.get(axis, 0) * self._pitch(tensor)

    def _at(self, **operands: Tensor) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, tensor in operands.items():
            owner, shift = owner_of(tensor)
            space, start = owner.space, (owner.offset + shift) * self._pitch(tensor)
            if owner in self._pointers and name != "out":
                space = self._pointers[owner]
            else:
                start += self._buffers.get(owner, 0)
                fields |= {"pointer": self._pointers[owner]} if owner in self._pointers else {}
            fields |= {name: 8 * start, f"{name}_space": space}
        return fields

    def _loops(self, **tables: Any) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, rows in tables.items():
            self._tables.append(np.ascontiguousarray(rows, np.int64))
            fields |= {name: address_of(self._tables[-1]), _COUNT_FIELD[name]: len(rows)}
        return fields

    def _contract(self, out: Tensor) -> dict[str, Any]:
        x, y = out.inputs
        if x.space == CONSTANTS and not any(x.strides.values()):
            x, y = y, x
        loops = [
            Loop(axis.size, *(self._stride(each, axis) for each in (x, y, out)))
            for axis in in_memory_order([*x.axes, *y.axes])
        ]
        if x.lanes or y.lanes:
            loops.append(Loop(self.lanes, *(int(self._pitch(each) > 1) for each in (x, y, out))))
        y_is_one = y.op == "stored" and y.space == CONSTANTS and not any(y.strides.values())
        form = choose_form(loops, out.mode == SUM_PRODUCT, y_is_one)
        x, y = (y, x) if form.swapped else (x, y)
        steps = {
            "run": form.stretch.size,
            "wide": form.wide,
            "x_step": 8 * form.stretch.x,
            "y_step": 8 * form.stretch.y,
        }
        fields = {"op": form.op, "mode": out.mode if form.shape is None else form.shape} | steps
        return fields | self._at(x=x, y=y, out=out) | self._loops(**form.tables)

    def _whole(self, op: int, out: Tensor) -> dict[str, Any]:
        operands = dict(zip(("x", "y"), out.inputs, strict=False))
        fields = {"op": op, "mode": out.mode, "run": self._size(out), "value": out.value}
        return fields | self._at(out=out, **operands)

    def _add(self, out: Tensor) -> dict[str, Any]:
        return self._whole(code.ADD, out) | self._in_whole_vectors(out)

    def _map(self, out: Tensor) -> dict[str, Any]:
        return self._whole(code.MAP, out) | self._in_whole_vectors(out)

    def _in_whole_vectors(self, out: Tensor) -> dict[str, Any]:
        """A buffer is padded only to narrow vectors."""
        padded = -(-self._size(out) // WIDTH) * WIDTH
        return {"wide": is_wide(padded) and padded % WIDE == 0}

    def _load(self, out: Tensor) -> dict[str, Any]:
        return self._whole(code.LOAD, out) | {"run": volume(out.axes)}

    def _close(self, out: Tensor) -> dict[str, Any]:
        return self._whole(code.CLOSE, out) | {"run": volume(out.axes), "x_step": len(out.inputs)}

    def _walk(self, place: Tensor) -> tuple[int, list[Loop]]:
        """A slice in the order of a dense buffer: its contiguous stretch, and the loops around."""
        axes = in_memory_order(place.axes)
        loops = merged(Loop(axis.size, self._stride(place, axis), 0, 0) for axis in axes)
        return (loops[-1].size, loops[:-1]) if loops and loops[-1].x == 1 else (1, loops)

    def _slices(self, place: Tensor) -> dict[str, Any]:
        """How to walk each lane's slice of `place`."""
        run, loops = self._walk(place)
        scale = 8 * self._pitch(place)
        picks = [(p.link, p.column, p.stride * scale, p.missing * scale) for p in place.picks]
        fields = {"run": run, "y_step": 8 * (self._pitch(place) > 1)}
        return fields | self._loops(row=offsets(loops), term=picks)

    def _gather(self, out: Tensor) -> dict[str, Any]:
        return (
            {"op": code.GATHER} | self._at(x=out.inputs[0], out=out) | self._slices(out.inputs[0])
        )

    def _scatter(self, effect: Tensor) -> dict[str, Any]:
        source, place = effect.inputs
        fields = {"op": code.SCATTER, "mode": int(not source.lanes)}
        return fields | self._at(x=source, out=place) | self._slices(place)

    def _guard(self, effect: Tensor) -> dict[str, Any]:
        joint, *factors = effect.inputs
        places = [self._at(x=factor) for factor in factors]
        terms = [
            (at["x_space"], at["x"], volume(f.axes)) for at, f in zip(places, factors, strict=True)
        ]
        fields = {"op": code.GUARD, "run": volume(joint.axes)}
        return fields | self._at(x=joint) | self._loops(term=terms)

    def _choose(self, effect: Tensor) -> dict[str, Any]:
        fields = {"op": code.CHOOSE, "mode": effect.mode, "run": volume(effect.inputs[0].axes)}
        terms = [(pick.column, pick.stride) for pick in effect.picks]
        return fields | self._at(x=effect.inputs[0]) | self._loops(term=terms)
