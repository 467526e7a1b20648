"""A step of inference as a graph of tensor operations, before it has lanes or addresses."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import CONSTANTS, LOG_SUM_EXP, SUM_PRODUCT, WORK
from usermodel.model.elimination import Axis, in_memory_order
from usermodel.model.structure import Structure

ONES, ZEROS = 0, 4  # offsets of four of each among the constants
ALIASES = ("view", "rename")


class Pick(NamedTuple):
    """A move by `stride` times a code at a linked event, or by `missing` if it has no code."""

    link: int
    column: int
    stride: int
    missing: int = 0


@dataclass(eq=False)
class Tensor:
    """A node of the graph. It has a value for each lane, unless all lanes share one.

    A "stored" tensor is already in its space. A "view" or a "rename" reads the buffer of its input.
    Nothing but `Graph.fetch` and effects may use a tensor that has picks.
    """

    op: str
    strides: dict[Axis, int]
    lanes: bool
    inputs: tuple["Tensor", ...] = ()
    mode: int = 0
    space: int = WORK
    offset: int = 0
    picks: tuple[Pick, ...] = ()
    value: float = 0.0

    @property
    def axes(self) -> Collection[Axis]:
        return self.strides.keys()


def owner_of(tensor: Tensor) -> tuple[Tensor, int]:
    """The tensor whose buffer this one reads, and the offset into it."""
    shift = 0
    while tensor.op in ALIASES:
        shift, tensor = shift + tensor.offset, tensor.inputs[0]
    return tensor, shift


def contiguous(axes: Iterable[Axis]) -> dict[Axis, int]:
    """The strides of a dense tensor with these axes, outermost first."""
    strides, stride = [], 1
    for axis in reversed(tuple(axes)):
        strides.append((axis, stride))
        stride *= axis.size
    return dict(reversed(strides))


def stored(space: int, offset: int, axes: Iterable[Axis], lanes: bool = False) -> Tensor:
    return Tensor("stored", contiguous(axes), lanes, space=space, offset=offset)


def view(
    tensor: Tensor, strides: dict[Axis, int], picks: Iterable[Pick] = (), shift: int = 0
) -> Tensor:
    """Another way to read the same numbers."""
    inputs = tensor.inputs if tensor.op in ("stored", "view", "rename") else (tensor,)
    offset = shift + (tensor.offset if inputs is tensor.inputs else 0)
    while inputs and inputs[0].op == "rename":
        inputs = inputs[0].inputs
    op = "view" if inputs else "stored"
    return Tensor(
        op, strides, tensor.lanes, inputs, 0, tensor.space, offset, (*tensor.picks, *picks)
    )


def indexed(tensor: Tensor, codes: Mapping[Axis, tuple[int, int]]) -> Tensor:
    """The slice of a tensor that each event's codes choose, given as (link, column) by axis."""
    picks = [Pick(*codes[axis], stride) for axis, stride in tensor.strides.items() if axis in codes]
    return view(tensor, {a: s for a, s in tensor.strides.items() if a not in codes}, picks)


class Graph:
    """Builds tensors in one mode, and collects the effects that a program must have."""

    def __init__(self, structure: Structure, mode: int) -> None:
        self.structure, self.mode = structure, mode
        self.effects: list[Tensor] = []
        self._made: dict[object, Tensor] = {}

    def one(
        self, axes: Iterable[Axis] = (), lanes: bool = False, mode: int | None = None
    ) -> Tensor:
        """Certainty over these axes."""
        offset = ONES if (self.mode if mode is None else mode) == SUM_PRODUCT else ZEROS
        return Tensor("stored", dict.fromkeys(axes, 0), lanes, space=CONSTANTS, offset=offset)

    def new(
        self, op: str, axes: Iterable[Axis], lanes: bool, inputs: tuple[Tensor, ...], mode: int = 0
    ) -> Tensor:
        ordered = in_memory_order(axes)
        self.structure.check_size(ordered)
        return Tensor(
            op, contiguous(ordered), lanes, inputs, mode, value=float(self.mode == SUM_PRODUCT)
        )

    def multiply(
        self,
        x: Tensor,
        y: Tensor,
        axes: Iterable[Axis] | None = None,
        mode: int | None = None,
        lanes: bool | None = None,
    ) -> Tensor:
        """The product, summed over all but `axes`, and over the lanes if `lanes` is False."""
        present = {*x.axes, *y.axes}
        kept = frozenset(present if axes is None else present.intersection(axes))
        mode = self.mode if mode is None else mode
        lanes = (x.lanes or y.lanes) and lanes is not False
        key = (x, y, kept, mode, lanes)
        if key not in self._made:
            self._made[key] = self.new("contract", kept, lanes, (x, y), mode)
        return self._made[key]

    def total(self, x: Tensor, axes: Collection[Axis] = (), mode: int | None = None) -> Tensor:
        """The sum over all but `axes`."""
        if all(axis in axes for axis in x.axes):
            return x
        key = (x, frozenset(axes).intersection(x.axes), mode)
        if key not in self._made:
            self._made[key] = self.multiply(x, self.one(mode=mode), axes, mode)
        return self._made[key]

    def dense(
        self, x: Tensor, axes: Iterable[Axis] = (), lanes: bool = False, mode: int | None = None
    ) -> Tensor:
        """The tensor in a buffer of the usual layout, repeated over `axes` and perhaps lanes."""
        ordered = in_memory_order([*x.axes, *axes])
        if x.strides == contiguous(ordered) and x.space != CONSTANTS and x.lanes >= lanes:
            return x
        return self.multiply(x, self.one(ordered, lanes, mode), mode=mode)

    def add(self, x: Tensor, y: Tensor, mode: int | None = None) -> Tensor:
        axes, lanes = {*x.axes, *y.axes}, x.lanes or y.lanes
        inputs = (self.dense(x, axes, lanes), self.dense(y, axes, lanes))
        return self.new("add", axes, lanes, inputs, self.mode if mode is None else mode)

    def apply(self, function: int, x: Tensor) -> Tensor:
        if (function, x) not in self._made:
            self._made[function, x] = self.new("map", x.axes, x.lanes, (self.dense(x),), function)
        return self._made[function, x]

    def inverse(self, x: Tensor) -> Tensor:
        """1 / x, and 0 where x is 0."""
        return self.apply(code.RECIPROCAL if self.mode == SUM_PRODUCT else code.NEGATE, x)

    def to_logs(self, x: Tensor) -> Tensor:
        return self.apply(code.LOG, x) if self.mode == SUM_PRODUCT else x

    def to_plain(self, x: Tensor) -> Tensor:
        return x if self.mode == SUM_PRODUCT else self.apply(code.EXP, x)

    def less(self, x: Tensor, y: Tensor) -> Tensor:
        """x - y for logs, where minus infinity stays so."""
        return self.multiply(x, self.apply(code.NEGATE, y), mode=LOG_SUM_EXP)

    def rename(self, x: Tensor, old: Axis, new: Axis) -> Tensor:
        strides = {new if axis == old else axis: stride for axis, stride in x.strides.items()}
        return Tensor("rename", strides, x.lanes, (x,), space=x.space)

    def fetch(self, x: Tensor) -> Tensor:
        """The tensor in a form that arithmetic can read."""
        if x.picks or x.space == code.EVIDENCE:
            return self.new("gather", x.axes, True, (x,))
        return x

    def load(self, age: int, offset: int, axes: Iterable[Axis]) -> Tensor:
        """Part of the record of the previous event of an age."""
        return self.new("load", axes, True, (stored(code.RECORD, offset, (), True),), age)

    def receive(self, age: int, offset: int, axes: Iterable[Axis]) -> Tensor:
        """Part of the message from the next event of an age."""
        return self.load(-age, offset, axes)

    def close(self, last: Tensor | None = None) -> Tensor:
        """`last` at a user's last event, else 1; and 0 in lanes that must not count."""
        return self.new("close", last.axes if last else (), True, (last,) if last else ())

    def keep(self, x: Tensor, space: int, offset: int, axes: Iterable[Axis] = ()) -> Tensor:
        """Have the tensor, repeated over `axes`, written to a record or a message."""
        x = self.dense(x, axes, lanes=True)
        if x.op not in ("contract", "map", "add") or x.space != WORK:
            x = self.multiply(x, self.one())
        x.space, x.offset = space, offset
        self.effects.append(x)
        return x

    def add_to(self, target: Tensor, x: Tensor) -> None:
        """Add plain numbers to the counts or the output."""
        source = self.dense(x, target.axes, lanes=target.space == code.OUTPUT, mode=SUM_PRODUCT)
        self.effects.append(Tensor("scatter", {}, source.lanes, (source, target)))

    def guard(self, x: Tensor, factors: Iterable[Tensor]) -> None:
        if self.mode == SUM_PRODUCT:
            self.effects.append(Tensor("guard", {}, True, (self.dense(x, lanes=True), *factors)))

    def choose(self, x: Tensor, link: int, columns: Mapping[Axis, int]) -> None:
        """Write the states of the tensor's largest entry to these code columns."""
        picks = tuple(Pick(link, columns[a], a.size) for a in reversed(in_memory_order(x.axes)))
        self.effects.append(
            Tensor("choose", {}, True, (self.dense(x, lanes=True),), link, picks=picks)
        )
