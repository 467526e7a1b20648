"""Frames: the immutable bytes that the events of a live stream leave."""

import struct
from collections.abc import Iterator

import numpy as np

from usermodel.engine.kernels.advance import CODES, IDLE, MODE, TAG, TIME
from usermodel.engine.kernels.instructions import LOGS, PLAIN
from usermodel.engine.plan import Held, Plan
from usermodel.engine.sight import Sight
from usermodel.model.elimination import SESSION, volume

float_at = struct.Struct("d").unpack_from
_times_at = struct.Struct("dd").unpack_from
_long_at = struct.Struct("q").unpack_from
_HEADER = struct.Struct("ddqq")
_ROOMY = np.log(1e-150)  # a belief that stays above this can go back to plain numbers

Buffer = bytes | bytearray


def time_of(frame: bytes) -> float:
    return float(float_at(frame, TIME)[0])


def active_at(frame: bytes) -> float:
    """The time of the last event of the frame's session, which a told fact does not move."""
    time, idle = _times_at(frame)
    return float(time - idle)


def with_idle(frame: bytes, idle: float) -> bytes:
    return frame[:IDLE] + struct.pack("d", idle) + frame[MODE:]


def tag_of(frame: bytes) -> int:
    return int(_long_at(frame, TAG)[0])


class Frames:
    """The layout of a plan's frames, which carry `tag` to be known by."""

    def __init__(self, plan: Plan, tag: int = 0) -> None:
        self.plan, self.tag = plan, tag
        self.output_start = CODES + -(-4 * plan.code_size // 8) * 8
        self.record_start = -(-(self.output_start + 8 * plan.output_size) // 32) * 32
        self.apart = plan.structure.sessions_apart
        self.layered = any(family.looks_back == SESSION for family in plan.structure.families)

    def sources(self, user: bytes, session: bytes, time: float, idle: float) -> tuple[bytes, bytes]:
        """The frames that an event follows, given the last ones of its user and of its session."""
        if session and idle < 1e300 and time - active_at(session) > idle:
            session = b""
        return (session, session) if self.apart else (user, session if self.layered else user)

    def codes(self, frame: Buffer) -> np.ndarray:
        return np.frombuffer(frame, np.int32, self.plan.code_size, CODES)

    def output(self, frame: Buffer) -> np.ndarray:
        return np.frombuffer(frame, float, self.plan.output_size, self.output_start)

    def record(self, frame: Buffer) -> np.ndarray:
        return np.frombuffer(frame, float, offset=self.record_start)

    def layout(self, codes: np.ndarray) -> tuple[list[Held], int]:
        """The record that goes with these codes: the groups that hold anything, and its length."""
        sights = enumerate(self.plan.sights)
        parts, size = self.plan.record(v for v, s in sights if s < Sight.SWITCHES or codes[v] < 0)
        return [held for held in parts if held.variables], size

    def blank(self, time: float, mode: int, codes: np.ndarray, size: int) -> bytearray:
        """A frame with an output of zeros, and a record of `size` zeros."""
        frame = bytearray(self.record_start + 8 * size)
        _HEADER.pack_into(frame, 0, time, 0.0, mode, self.tag)
        self.codes(frame)[:] = codes
        return frame

    def many(
        self,
        times: np.ndarray,
        mode: int,
        codes: np.ndarray,
        outputs: np.ndarray,
        records: np.ndarray,
    ) -> list[bytes]:
        """A frame for each row of these arrays."""
        blank = np.frombuffer(self.blank(0.0, mode, codes[0], records.shape[1]))
        frames = np.tile(blank, (len(times), 1))
        frames[:, TIME // 8], frames[:, self.record_start // 8 :] = times, records
        frames.view(np.int32)[:, CODES // 4 :][:, : codes.shape[1]] = codes
        frames[:, self.output_start // 8 :][:, : outputs.shape[1]] = outputs
        return list(frames.view(f"V{blank.nbytes}").ravel().tolist())

    def part(self, frame: Buffer, held: Held, offset: int, over: tuple[int, ...]) -> np.ndarray:
        """A part of the record, with an axis for each of the group's variables."""
        shape = [self.plan.structure.families[v].size if v in over else 1 for v in held.variables]
        size = volume(map(self.plan.structure.axis, over))
        return self.record(frame)[offset : offset + size].reshape(shape)

    def _beliefs(self, frame: bytearray) -> Iterator[np.ndarray]:
        for held in self.layout(self.codes(frame))[0]:
            yield self.part(frame, held, held.belief, held.variables)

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
