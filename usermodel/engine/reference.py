"""The slow twin of the kernels: a step's graph evaluated in plain NumPy.

It works on the same memory as the compiled interpreter, but from the graph's operations, so it
shares nothing with lowering, loops or kernels. The tests hold the two equal, and it takes the
interpreter's place under NUMBA_DISABLE_JIT.

A value is an array with a tensor's axes and then the lanes, of which a shared tensor has one.
"""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from usermodel.engine.compiler.graph import Tensor, owner_of
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import HUGE, RUN, SPACES, SUM_PRODUCT, TINY
from usermodel.model.elimination import Axis, in_memory_order, volume

_Run = np.ctypeslib.as_ctypes_type(RUN)
_FUNCTIONS: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    code.LOG: np.log,
    code.EXP: lambda x: np.exp(np.minimum(x, 700.0)),
    code.POSITIVE_EXP: lambda x: np.where(x > -np.inf, np.exp(np.maximum(x, -700.0)), 0.0),
    code.RECIPROCAL: lambda x: np.where(x < 1 / HUGE, 0.0, 1 / x),
    code.NEGATE: lambda x: np.where(x > -np.inf, -x, -np.inf),
}
_SUMS = {SUM_PRODUCT: np.add, code.LOG_SUM_EXP: np.logaddexp, code.MAX_SUM: np.maximum}


def evaluate(operations: Sequence[Tensor], run_address: int) -> None:
    """Run the operations on the batch of events that a run record describes."""
    batch = _Batch(_Run.from_address(run_address))
    with np.errstate(all="ignore"):
        for tensor in operations:
            value = getattr(batch, tensor.op)(tensor)
            if value is not None:
                batch.keep(tensor, value)


def _memory(address: int, positions: Any, kind: Any = np.float64) -> np.ndarray:
    """The array at an address, just long enough to hold these positions."""
    size = (int(np.max(positions, initial=0)) + 1) * np.dtype(kind).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), kind)


def _at(address: int, positions: Any, kind: Any = np.float64) -> np.ndarray:
    return np.asarray(_memory(address, positions, kind)[positions])


def _offsets(tensor: Tensor, axes: Sequence[Axis]) -> np.ndarray:
    """Each number's distance from the tensor's first. Axes that it lacks have a length of 1."""
    found = np.zeros([1] * (len(axes) + 1), np.int64)
    for number, axis in enumerate(axes):
        if axis in tensor.strides:
            along = np.arange(axis.size).reshape(-1, *[1] * (len(axes) - number))
            found = found + tensor.strides[axis] * along
    return found


class _Batch:
    """A method for each operation of the graph, which returns its value unless it is an effect."""

    def __init__(self, run: Any) -> None:
        self.run, self.lanes = run, np.arange(run.lanes)
        self.events = _at(run.events, self.lanes, np.int32).astype(np.int64)
        self.values: dict[Tensor, np.ndarray] = {}  # (position, lane)

    def _linked(self, link: int) -> np.ndarray:
        width = 1 + 2 * self.run.ages
        return _at(self.run.links, width * self.events + link, np.int32).astype(np.int64)

    def _code_positions(self, link: int, column: int) -> np.ndarray:
        return self._linked(link) * (self.run.code_bytes // 4) + column

    def _idle(self) -> np.ndarray:
        return (self.lanes >= self.run.active) | _at(self.run.doubtful, self.events, np.bool_)

    def _positions(self, tensor: Tensor, axes: Sequence[Axis]) -> np.ndarray:
        """Where the tensor's numbers are among those of its owner, in each lane."""
        positions = owner_of(tensor)[1] + _offsets(tensor, axes)
        for pick in tensor.picks:
            codes = _at(self.run.codes, self._code_positions(pick.link, pick.column), np.int32)
            positions = positions + np.where(
                codes >= 0, codes * np.int64(pick.stride), pick.missing
            )
        return positions

    def _in_space(self, tensor: Tensor, axes: Sequence[Axis]) -> tuple[int, np.ndarray]:
        """The address of a stored tensor's space, and the positions of its numbers there."""
        owner = owner_of(tensor)[0]
        space, positions = owner.space, owner.offset + self._positions(tensor, axes)
        if space in (code.EVIDENCE, code.OUTPUT):
            positions = positions + self.events * (getattr(self.run, f"{SPACES[space]}_bytes") // 8)
        elif tensor.lanes and space != code.CONSTANTS:
            positions = positions * self.run.lanes + self.lanes
        return getattr(self.run, SPACES[space]), positions

    def read(self, tensor: Tensor, axes: Iterable[Axis] | None = None) -> np.ndarray:
        axes, owner = in_memory_order(tensor.axes if axes is None else axes), owner_of(tensor)[0]
        if owner in self.values:
            value = self.values[owner]
            found = value[self._positions(tensor, axes), np.arange(value.shape[1])]
        else:
            found = _at(*self._in_space(tensor, axes))
        return (
            np.broadcast_to(found, (*found.shape[:-1], self.run.lanes)) if tensor.lanes else found
        )

    def keep(self, tensor: Tensor, value: np.ndarray) -> None:
        shape = [*(axis.size for axis in tensor.axes), self.run.lanes if tensor.lanes else 1]
        value = np.broadcast_to(value, shape)
        self.values[tensor] = value.reshape(-1, shape[-1]).copy()
        if tensor.space != code.WORK:
            address, positions = self._in_space(tensor, tuple(tensor.axes))
            _memory(address, positions)[positions] = value

    def contract(self, out: Tensor) -> np.ndarray:
        axes = in_memory_order(axis for each in out.inputs for axis in each.axes)
        x, y = (self.read(each, axes) for each in out.inputs)
        terms = x * y if out.mode == SUM_PRODUCT else x + y
        summed = [number for number, axis in enumerate(axes) if axis not in out.axes]
        total = _SUMS[out.mode].reduce(terms, axis=tuple(summed))
        if not out.lanes:
            total = _SUMS[out.mode].reduce(total, axis=-1, keepdims=True)
        return np.asarray(np.minimum(total, HUGE))

    def add(self, out: Tensor) -> np.ndarray:
        return np.asarray(_SUMS[out.mode](*map(self.read, out.inputs)))

    def map(self, out: Tensor) -> np.ndarray:
        return _FUNCTIONS[out.mode](self.read(out.inputs[0]))

    def gather(self, out: Tensor) -> np.ndarray:
        return self.read(out.inputs[0])

    def load(self, out: Tensor) -> np.ndarray:
        """Part of the record of a previous event, or of the message from a next one."""
        run, age, backward = self.run, abs(out.mode), out.mode < 0
        link = age + run.ages * backward
        start = run.messages + (age - 1) * run.message_bytes if backward else run.tape
        positions = (out.inputs[0].offset + _offsets(out, tuple(out.axes))) * run.lanes
        if (aligned := int(_at(run.aligned, link, np.int64))) >= 0:
            return _at(start + aligned, positions + self.lanes)
        found = np.full((*positions.shape[:-1], run.lanes), out.value)
        events, idle = self._linked(link), self._idle()
        for lane in range(run.lanes):
            if backward and idle[lane]:
                found[..., lane] = 0.0 if out.value else -np.inf
            elif events[lane] >= 0:
                places = run.message_places if backward else run.record_places
                place = int(_at(places, events[lane], np.int64))
                found[..., lane] = _at(start + place, positions[..., 0])
        return found

    def close(self, out: Tensor) -> np.ndarray:
        last = self.read(out.inputs[0]) if out.inputs else out.value
        found = np.where(self._linked(self.run.ages + code.LAST_OF_USER) < 0, last, out.value)
        return np.where(self._idle(), 0.0 if out.value else -np.inf, found)

    def scatter(self, effect: Tensor) -> None:
        source, place = effect.inputs
        address, positions = self._in_space(place, in_memory_order(place.axes))
        positions, amounts = np.broadcast_arrays(positions, self.read(source, place.axes))
        active = self.run.active if source.lanes else 1
        np.add.at(_memory(address, positions), positions[..., :active], amounts[..., :active])

    def guard(self, effect: Tensor) -> None:
        """Mark the events at which a plain probability may have been lost to underflow."""
        joint, *factors = (self.read(each).reshape(volume(each.axes), -1) for each in effect.inputs)
        floor = np.full(self.run.lanes, self.run.floor)
        for factor in factors:
            floor = floor * factor.min(axis=0, initial=1.0, where=factor > 0)
        doubtful = (joint.min(axis=0) < TINY) & (floor < TINY) & (self.lanes < self.run.active)
        _memory(self.run.doubtful, self.events, np.bool_)[self.events[doubtful]] = True

    def choose(self, effect: Tensor) -> None:
        """Write the states of the largest entry to the codes of a linked event."""
        best = self.read(effect.inputs[0]).reshape(-1, self.run.lanes).argmax(axis=0)
        for pick in effect.picks:  # innermost axis first, each with its size as its stride
            best, states = np.divmod(best, pick.stride)
            positions = self._code_positions(effect.mode, pick.column)[: self.run.active]
            _memory(self.run.codes, positions, np.int32)[positions] = states[: self.run.active]
