"""The memory that one thread's kernels run in."""

import numpy as np

from usermodel.engine.kernels.instructions import RUN
from usermodel.engine.kernels.interpreter import interpreter
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.runtime.parameters import Parameters

_MOST_SPARE, _MOST_BYTES = 4, 2**25  # workspaces that are kept, and the largest buffer in one


class Workspace:
    """A run record, and buffers that only grow, so that later passes touch no fresh pages."""

    def __init__(self) -> None:
        self._run = np.zeros(1, RUN)
        self._fields = self._run[0]
        self.address = address_of(self._run)
        self._buffers: dict[str, np.ndarray] = {}
        self._lent: dict[str, np.ndarray] = {}

    def set(self, **fields: float | np.ndarray) -> None:
        """Fill fields of the run record. An array gives its address, and is kept alive."""
        for name, value in fields.items():
            if not isinstance(value, np.ndarray):
                self._fields[name] = value
            elif self._lent.get(name) is not value:
                self._fields[name] = address_of(value)  # first, in case of an interrupt
                self._lent[name] = value

    def compile(self) -> None:
        """This must come before any compiled kernel runs a program here."""
        self._fields["interpreter"] = interpreter.address()

    def release(self) -> None:
        """Let go of what was lent, and of large buffers."""
        self._buffers = {k: each for k, each in self._buffers.items() if each.nbytes <= _MOST_BYTES}
        self._lent = {k: each for k, each in self._lent.items() if each is self._buffers.get(k)}

    def use(self, parameters: Parameters) -> None:
        self.set(constants=parameters.constants, tables=parameters.tables, floor=parameters.floor)

    def room(self, name: str, floats: int) -> np.ndarray:
        """Point a field at a buffer of this many floats, with whatever they last held."""
        if name not in self._buffers or len(self._buffers[name]) < floats:
            self._buffers[name] = aligned_floats(floats)
        self.set(**{name: self._buffers[name]})
        return self._buffers[name][:floats]

    def rows(self, name: str, count: int, width: int) -> np.ndarray:
        """Point the evidence or the output at rows of zeros, one an event."""
        rows = self.room(name, count * width).reshape(count, width)
        rows.fill(0.0)
        self.set(**{f"{name}_bytes": 8 * width})
        return rows


_spare: list[Workspace] = []


def borrow() -> Workspace:
    """A workspace that an earlier pass has left, as fresh pages can cost more than a small pass."""
    try:
        return _spare.pop()
    except IndexError:
        return Workspace()


def give_back(workspaces: list[Workspace]) -> None:
    for workspace in workspaces[: max(_MOST_SPARE - len(_spare), 0)]:
        workspace.release()
        _spare.append(workspace)
