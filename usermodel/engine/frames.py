"""Reading a frame: the immutable bytes that one event of a live stream leaves."""

import struct
from collections.abc import Iterator

import numpy as np

from usermodel.engine.kernels.advance import CODES, MODE, TIME
from usermodel.engine.kernels.instructions import LOGS, PLAIN
from usermodel.engine.plan import Held, Plan
from usermodel.engine.sight import Sight
from usermodel.model.elimination import volume

_float_at = struct.Struct("d").unpack_from
_ROOMY = np.log(1e-150)  # a belief that stays above this can go back to plain numbers


def time_of(frame: bytes) -> float:
    return float(_float_at(frame, TIME)[0])


class Frames:
    """The layout of a plan's frames."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.output_start = CODES + -(-4 * plan.code_size // 8) * 8
        self.output_size = 1 + sum(volume(slab.axes) for slab in plan.marginals.values())
        self.record_start = -(-(self.output_start + 8 * self.output_size) // 32) * 32

    def codes(self, frame: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(frame, np.int32, self.plan.code_size, CODES)

    def output(self, frame: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(frame, float, self.output_size, self.output_start)

    def record(self, frame: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(frame, float, offset=self.record_start)

    def parts(self, frame: bytes | bytearray) -> list[Held]:
        """The layout of this frame's record, for the groups that hold anything."""
        codes, sights = self.codes(frame), self.plan.sights
        hidden = [v for v, sight in enumerate(sights) if sight < Sight.SWITCHES or codes[v] < 0]
        return [held for held in self.plan.record(hidden)[0] if held.variables]

    def _beliefs(self, frame: bytearray) -> Iterator[np.ndarray]:
        axis = self.plan.structure.axis
        for held in self.parts(frame):
            yield self.record(frame)[held.belief :][: volume(map(axis, held.variables))]

    def in_logs(self, frame: bytes) -> bytes:
        if not frame or frame[MODE] == LOGS:
            return frame
        changed = bytearray(frame)
        with np.errstate(divide="ignore"):
            for belief in self._beliefs(changed):
                np.log(belief, out=belief)
        changed[MODE] = LOGS
        return bytes(changed)

    def plain_if_safe(self, frame: bytes) -> bytes:
        """A frame in logs, back in plain numbers unless that would lose a state."""
        changed = bytearray(frame)
        for belief in self._beliefs(changed):
            if belief.min(initial=0.0, where=belief > -np.inf) < _ROOMY:
                return frame
            np.exp(belief, out=belief)
        changed[MODE] = PLAIN
        return bytes(changed)
