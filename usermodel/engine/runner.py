"""The compiled state of a stream in one mode, which plans a program on meeting a new key."""

import numpy as np

from usermodel.engine.frames import Frames
from usermodel.engine.kernels.advance import STREAM
from usermodel.engine.kernels.instructions import LINKS
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.lowering import Program
from usermodel.engine.machine import Machine
from usermodel.engine.parameters import Parameters
from usermodel.engine.programs import Job, outline
from usermodel.model.network import Network


class Runner:
    """A job whose targets are not those of the frames writes to `output`, not into its frame."""

    def __init__(self, job: Job, network: Network, frames: Frames) -> None:
        self.job, self.frames, plan = job, frames, job.plan
        self.parameters, self.machine = Parameters(plan, network, job.mode), Machine()
        self.links, self.aligned = np.arange(LINKS, dtype=np.int32), np.zeros(LINKS, np.int64)
        self.machine.use(self.parameters)
        self.machine.rows("evidence", 1, plan.evidence_size)
        self.output = self.machine.rows("output", 1, plan.output_size)[0]
        self.machine.room("addresses", 2)
        self.machine.set(
            codes=np.zeros(3 * plan.code_size, np.int32),
            code_bytes=4 * plan.code_size,
            links=self.links,
            aligned=self.aligned,
            events=np.zeros(1, np.int32),
            message_places=np.zeros(1, np.int64),
            doubtful=np.zeros(1, np.bool_),
            active=1,
            lanes=1,
        )
        self._key, self._state = np.zeros(len(plan.ruled) + 1, np.uint8), np.zeros(1, STREAM)
        self._state[["run", "rules", "rule_count", "key", "record_start", "mode", "tag"]] = (
            self.machine.address,
            self.parameters.rules,
            len(plan.ruled),
            address_of(self._key),
            frames.record_start,
            job.mode,
            frames.tag,
        )
        self.address = address_of(self._state)
        self._planned: dict[int, tuple[Program, int]] = {}
        self.frame = memoryview(b"")

    def plan(self) -> None:
        """Plan the key that the kernel last failed to find."""
        found, start = outline(self.job, self._key.tobytes()), self.frames.record_start
        program, length = found.programs(1)[0], start + 8 * found.record_size
        self.machine.room("work", program.work)
        if length > len(self.frame):
            frame = aligned_floats(length // 8)
            frame.fill(0.0)
            self.frame, self._state["frame"] = frame.data.cast("B"), address_of(frame)
            self.machine.set(record=frame[start // 8 :])
            if self.job.plan.targets == self.frames.plan.targets:
                self.output = frame[self.frames.output_start // 8 :][: len(self.output)]
                self.machine.set(output=self.output)
        self._planned[int(self._state["digest"][0])] = program, length
        rows = [(digest, each.address, size) for digest, (each, size) in self._planned.items()]
        self._table = np.array(sorted(rows), np.int64)
        self._state[["programs", "program_count"]] = address_of(self._table), len(rows)
