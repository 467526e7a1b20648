"""A belief as immutable bytes: its header, and where a plan puts its codes, output and record."""

import struct
from collections.abc import Iterator
from functools import cached_property, lru_cache
from operator import le

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import GroupRecord, Plan
from usermodel.engine.conditionals.past import spans_of
from usermodel.engine.evidence import ABSENT, SOFT
from usermodel.engine.kernels.advance import CODES, FORMAT_VERSION, MODE, TAG, TIME, VERSION
from usermodel.engine.kernels.event_key import (
    CORRECTIONS,
    FIRST_SEEN,
    FRESH,
    HELD,
    MOST_STEPS,
    PENDING,
    PINNED,
    SEEN,
)
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, SUM_PRODUCT
from usermodel.errors import StoreError
from usermodel.model.elimination import volume

float_at = struct.Struct("d").unpack_from
_TIMES = struct.Struct("dd")
_long_at = struct.Struct("q").unpack_from
_HEADER = struct.Struct("ddiiq")
_ROOMY = np.log(1e-150)  # a belief that stays above this can go back to plain numbers
_ROWS = 1024  # rows of codes whose checks are remembered
_FORCED_BITS = (HELD | FRESH) * (1 + (1 << PENDING))

Buffer = bytes | bytearray


def damaged() -> StoreError:
    return StoreError("this user's stored beliefs are damaged. Restore them, or forget them.")


def time_of(belief: bytes) -> float:
    """The time at which a belief holds."""
    return float(float_at(belief, TIME)[0])


def active_at(belief: bytes) -> float:
    """The time of the last event of the belief's session, which a told fact does not move."""
    time, idle = _TIMES.unpack_from(belief)
    return float(time - idle)


def with_times(belief: bytes, time: float, active: float) -> bytes:
    """The belief with another `time_of` and `active_at`."""
    return _TIMES.pack(time, time - active) + belief[MODE:]


def apart(belief: bytes) -> bytes:
    """The belief as another object, so that a step does not take it for the user's last."""
    return memoryview(belief).tobytes()


def tag_of(belief: bytes) -> int:
    """Which layout the belief is in."""
    return int(_long_at(belief, TAG)[0])


def checked_tag(belief: bytes) -> int:
    """`tag_of`, for bytes that have been out of our hands."""
    if len(belief) < CODES:
        raise damaged()
    time, idle, mode, version, tag = _HEADER.unpack_from(belief)
    if version > FORMAT_VERSION:
        raise StoreError(
            f"this user's beliefs are laid out in version {version}, but this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade usermodel to use them."
        )
    if version < 1 or mode not in (SUM_PRODUCT, LOG_SUM_EXP) or not abs(time) + abs(idle) < np.inf:
        raise damaged()
    return int(tag)


def from_unversioned(belief: bytes) -> bytes:
    """A belief of a format 1 store, which is laid out as version 1 but does not say so."""
    return belief and belief[:VERSION] + struct.pack("i", 1) + belief[TAG:]


class BeliefFormat:
    """The bytes of a plan's beliefs, which carry `tag` to be known by."""

    def __init__(self, plan: Plan, tag: int = 0) -> None:
        self.plan, self.tag = plan, tag
        self.output_start = CODES + -(-4 * plan.code_size // 8) * 8
        self.record_start = -(-(self.output_start + 8 * plan.output_size) // 32) * 32
        self.apart = plan.structure.sessions_apart
        self.layered = plan.structure.layered
        self.past_spans, _, floats = spans_of(plan.structure.pasts)
        self.past_bytes = 8 * floats
        self._length_for = lru_cache(_ROWS)(self._checked_length)
        self._record_for = lru_cache(_ROWS)(self._record)
        self._switching, self._indexes = (
            [v for v, pattern in enumerate(plan.patterns) if pattern >= least]
            for least in (ObservationPattern.SWITCHES, ObservationPattern.ALWAYS)
        )
        # Whether every belief has the same record, whatever its event showed.
        self.is_uniform = plan.structure.carried.isdisjoint(self._switching)

    def sources(self, user: bytes, session: bytes, time: float, idle: float) -> tuple[bytes, bytes]:
        """The beliefs that an event follows, given the last ones of its user and of its session."""
        if session and idle < 1e300 and time - active_at(session) > idle:
            session = b""
        return (session, session) if self.apart else (user, session if self.layered else user)

    def codes(self, belief: Buffer) -> np.ndarray:
        return np.frombuffer(belief, np.int32, self.plan.code_size, CODES)

    def output(self, belief: Buffer) -> np.ndarray:
        return np.frombuffer(belief, float, self.plan.output_size, self.output_start)

    def with_log_likelihood(self, belief: bytes, log_likelihood: float) -> bytes:
        start = self.output_start
        return belief[:start] + struct.pack("d", log_likelihood) + belief[start + 8 :]

    def record(self, belief: Buffer) -> np.ndarray:
        return np.frombuffer(belief, float, offset=self.record_start)

    def past(self, belief: bytes) -> bytes:
        """What the variables that derive from the past remember, which ends the belief."""
        return belief[len(belief) - self.past_bytes :]

    def bare(self, belief: bytes) -> bytes:
        """The belief without its past, which a paused copy has no use for."""
        if not self.past_bytes:
            return belief
        return belief[: self.record_start + 8 * self.groups(self.codes(belief))[1]]

    def whole(self, belief: bytes) -> bytes:
        """The belief with an empty past, if it is bare."""
        if len(self.bare(belief)) < len(belief):
            return belief
        return belief + np.full(self.past_bytes // 8, np.nan).tobytes()

    @cached_property
    def most_bytes(self) -> int:
        """Of a belief without its past, whatever was observed."""
        return self.record_start + 8 * self._record_for(*self._indexes)[1]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and the greatest code of each column."""
        plan = self.plan
        bounds = np.full((plan.code_size, 2), ABSENT, np.int32)
        for variable, family in enumerate(plan.structure.families):
            bounds[variable] = SOFT, family.size - 1
        for variable, column in plan.memos.items():
            bounds[column + np.array([SEEN, FIRST_SEEN, PINNED]), 1] = bounds[variable, 1]
            bounds[column + CORRECTIONS, 1] = np.iinfo(np.int32).max
        for (variable, _), column in plan.pins.items():
            bounds[column, 1] = bounds[variable, 1]
        bounds[list(plan.clocks.values()), 1] = MOST_STEPS
        for column in plan.forced.values():
            bounds[column, 1] = _FORCED_BITS
        return bounds

    @cached_property
    def _bounds_listed(self) -> list[list[int]]:
        return list(self.bounds.T.tolist())

    def check(self, belief: bytes, bare: bool = False) -> None:
        """Refuse bytes with this tag whose codes or length no step could have left."""
        row, length = belief[CODES : CODES + 4 * self.plan.code_size], len(belief)
        if length < self.record_start or length + bare * self.past_bytes != self._length_for(row):
            raise damaged()

    def _checked_length(self, row: bytes) -> int:
        codes, (least, greatest) = memoryview(row).cast("i").tolist(), self._bounds_listed
        if not (all(map(le, least, codes)) and all(map(le, codes, greatest))):
            raise damaged()
        if any(codes[variable] < 0 for variable in self._indexes):
            raise damaged()
        if any(max(codes[column], 0) & ~_FORCED_BITS for column in self.plan.forced.values()):
            raise damaged()
        return self.record_start + 8 * self.groups(codes)[1] + self.past_bytes

    def groups(self, codes: np.ndarray | list[int]) -> tuple[list[GroupRecord], int]:
        """The record that goes with these codes: the groups that hold anything, and its length."""
        return self._record_for(*[v for v in self._switching if codes[v] >= 0])

    def _record(self, *observed: int) -> tuple[list[GroupRecord], int]:
        parts, size = self.plan.record(set(range(len(self.plan.patterns))).difference(observed))
        return [held for held in parts if held.variables], size

    def blank(self, time: float, mode: int, codes: np.ndarray, size: int) -> bytearray:
        """A belief with an output of zeros, and a record of `size` zeros."""
        belief = bytearray(self.record_start + 8 * size)
        _HEADER.pack_into(belief, 0, time, 0.0, mode, FORMAT_VERSION, self.tag)
        self.codes(belief)[:] = codes
        return belief

    def many(
        self,
        times: np.ndarray,
        mode: int,
        codes: np.ndarray,
        outputs: np.ndarray,
        records: np.ndarray,
    ) -> list[bytes]:
        """A belief for each row of these arrays."""
        blank = np.frombuffer(self.blank(0.0, mode, codes[0], records.shape[1]))
        beliefs = np.tile(blank, (len(times), 1))
        beliefs[:, TIME // 8], beliefs[:, self.record_start // 8 :] = times, records
        beliefs.view(np.int32)[:, CODES // 4 :][:, : codes.shape[1]] = codes
        beliefs[:, self.output_start // 8 :][:, : outputs.shape[1]] = outputs
        return list(beliefs.view(f"V{blank.nbytes}").ravel().tolist())

    def part(
        self, belief: Buffer, held: GroupRecord, offset: int, over: tuple[int, ...]
    ) -> np.ndarray:
        """A part of the record, with an axis for each of the group's variables."""
        shape = [self.plan.structure.families[v].size if v in over else 1 for v in held.variables]
        size = volume(map(self.plan.structure.axis, over))
        return self.record(belief)[offset : offset + size].reshape(shape)

    def _joints(self, belief: bytearray) -> Iterator[np.ndarray]:
        for held in self.groups(self.codes(belief))[0]:
            yield self.part(belief, held, held.belief, held.variables)

    def in_logs(self, belief: bytes) -> bytes:
        if not belief or belief[MODE] == LOG_SUM_EXP:
            return belief
        changed = bytearray(belief)
        with np.errstate(divide="ignore"):
            for joint in self._joints(changed):
                np.log(joint, out=joint)
        changed[MODE] = LOG_SUM_EXP
        return bytes(changed)

    def plain_if_safe(self, belief: bytes) -> bytes:
        """A belief in logs, back in plain numbers unless that would lose a state."""
        changed = bytearray(belief)
        for joint in self._joints(changed):
            if joint.min(initial=0.0, where=joint > -np.inf) < _ROOMY:
                return belief
            np.exp(joint, out=joint)
        changed[MODE] = SUM_PRODUCT
        return bytes(changed)
