"""Filtering one event at a time, with the programs that a whole log would use."""

from collections.abc import Callable

import numpy as np

from usermodel.engine.frames import Frames, time_of
from usermodel.engine.kernels.advance import DOUBTFUL, STREAM, UNPLANNED, advance
from usermodel.engine.kernels.instructions import LINKS, LOGS, PLAIN
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.lowering import Program
from usermodel.engine.machine import Machine
from usermodel.engine.parameters import Parameters
from usermodel.engine.plan import Plan
from usermodel.engine.programs import Job, Task, outline
from usermodel.model.elimination import SESSION
from usermodel.model.network import Network


class _Runner:
    """The compiled state of a stream in one mode. It plans a program on meeting a new key."""

    def __init__(self, job: Job, network: Network, frames: Frames, hold: bool) -> None:
        self.job, self.frames, plan = job, frames, job.plan
        self.parameters, self.machine = Parameters(plan, network, job.mode), Machine()
        self.machine.use(self.parameters)
        self.machine.rows("evidence", 1, plan.evidence_size)
        self.machine.room("addresses", 2)
        self.machine.set(
            codes=np.zeros(3 * plan.code_size, np.int32),
            code_bytes=4 * plan.code_size,
            links=np.arange(LINKS, dtype=np.int32),
            events=np.zeros(1, np.int32),
            aligned=np.zeros(LINKS, np.int64),
            doubtful=np.zeros(1, np.bool_),
            output_bytes=8 * frames.output_size,
            active=1,
            lanes=1,
        )
        self.key, self.state = np.zeros(len(plan.ruled) + 1, np.uint8), np.zeros(1, STREAM)
        fields = ["run", "rules", "rule_count", "key", "record_start", "mode", "hold"]
        self.state[fields] = (
            self.machine.address,
            self.parameters.rules,
            len(plan.ruled),
            address_of(self.key),
            frames.record_start,
            job.mode,
            hold,
        )
        self.address = address_of(self.state)
        self.planned: dict[int, tuple[Program, int]] = {}
        self.frame = memoryview(b"")

    def plan(self) -> None:
        """Plan the key that the kernel last failed to find."""
        found, start = outline(self.job, self.key.tobytes()), self.frames.record_start
        program, length = found.programs(1)[0], start + 8 * found.record_size
        self.machine.room("work", program.work)
        if length > len(self.frame):
            frame = aligned_floats(length // 8)
            frame.fill(0.0)
            self.frame, self.state["frame"] = frame.data.cast("B"), address_of(frame)
            self.machine.set(
                output=frame[self.frames.output_start // 8 :], record=frame[start // 8 :]
            )
        self.planned[int(self.state["digest"][0])] = program, length
        rows = [(digest, each.address, size) for digest, (each, size) in self.planned.items()]
        self._table = np.array(sorted(rows), np.int64)
        self.state[["programs", "program_count"]] = address_of(self._table), len(rows)


class Stream:
    """Turns an event and the frames before it into a new frame. One thread at a time may use it.

    With `hold`, time passes but no variable steps.
    """

    def __init__(
        self, plan: Plan, network: Network, task: Task = "filter", hold: bool = False
    ) -> None:
        self.plan, self.network, self.frames = plan, network, Frames(plan)
        self._start: Callable[[int], _Runner] = lambda mode: _Runner(
            Job(plan, task, mode), network, self.frames, hold
        )
        self._plain, self._logs = self._start(PLAIN), None
        self.parameters = self._plain.parameters
        self._apart = plan.structure.sessions_apart
        self._sessions = any(family.looks_back == SESSION for family in plan.structure.families)

    def sources(self, user: bytes, session: bytes, time: float) -> tuple[bytes, bytes]:
        """The frames that an event follows, given the last ones of its user and of its session."""
        if session and time - time_of(session) > self.network.session_gap:
            session = b""
        return (session, session) if self._apart else (user, session if self._sessions else user)

    def step(
        self, codes: bytes, evidence: bytes, time: float, user: bytes, session: bytes
    ) -> bytes:
        """The event's frame, which is empty if the event is impossible.

        `user` and `session` are what `sources` gave: one object if they are one event.
        """
        runner = self._plain
        while (length := advance(runner.address, codes, evidence, time, user, session)) < 0:
            if length == UNPLANNED:
                runner.plan()
            elif length == DOUBTFUL:
                runner = self._logs = self._logs or self._start(LOGS)  # type: ignore[assignment]
                same, user = user is session, self.frames.in_logs(user)
                session = user if same else self.frames.in_logs(session)
        frame = runner.frame[:length].tobytes()
        return frame if runner is self._plain or not frame else self.frames.plain_if_safe(frame)
