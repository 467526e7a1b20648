"""The compiled state of a stream in one mode, which plans a program on meeting a new key."""

import numpy as np

from usermodel.engine.compiler.programs import MOST_OPERATIONS, ProgramSpec, StepGraph, step_graph
from usermodel.engine.kernels.advance import STREAM
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.online.belief_format import BeliefFormat
from usermodel.engine.runtime.parameters import Parameters
from usermodel.engine.runtime.workspace import Workspace
from usermodel.model.network import Network


class Runner:
    """A spec whose targets are not those of the beliefs writes to `output`, not into its belief."""

    def __init__(self, spec: ProgramSpec, network: Network, form: BeliefFormat) -> None:
        self.spec, self.form, plan = spec, form, spec.plan
        self.parameters, self.workspace = Parameters(plan, network, spec.mode), Workspace()
        ages = len(plan.structure.ages)
        self.links = np.arange(1 + 2 * ages, dtype=np.int32)
        self.aligned, self._scratch = np.zeros(1 + 2 * ages, np.int64), np.zeros((4, 1 + ages))
        self.workspace.use(self.parameters)
        self.workspace.rows("evidence", 1, plan.evidence_size)
        self.output = self.workspace.rows("output", 1, plan.output_size)[0]
        self.workspace.room("addresses", 2)
        self.workspace.set(
            codes=np.zeros((1 + ages) * plan.code_size, np.int32),
            code_bytes=4 * plan.code_size,
            links=self.links,
            ages=ages,
            aligned=self.aligned,
            events=np.zeros(1, np.int32),
            message_places=np.zeros(1, np.int64),
            doubtful=np.zeros(1, np.bool_),
            active=1,
            lanes=1,
        )
        self._key, self._state = np.zeros(len(plan.ruled) + 1, np.uint16), np.zeros(1, STREAM)
        self._state[["run", "rules", "rule_count", "key", "record_start", "mode", "tag"]] = (
            self.workspace.address,
            self.parameters.rules,
            len(plan.ruled),
            address_of(self._key),
            form.record_start,
            spec.mode,
            form.tag,
        )
        self._state["bounds"] = address_of(form.bounds)
        self._state[["beliefs", "lengths", "rows", "gaps"]] = tuple(map(address_of, self._scratch))
        self.address = address_of(self._state)
        self._planned: dict[int, tuple[StepGraph, list[int]]] = {}
        self._held = self.plans = 0  # operations in those; and keys that were ever planned
        self._buffer, self.belief = np.empty(0), memoryview(b"")

    @property
    def digest(self) -> int:
        """The hash of the key that the kernel last met."""
        return int(self._state["digest"][0])

    def plan(self) -> None:
        """Plan the key that the kernel last failed to find.

        The kernel finds no program until the last line, so an interrupt leaves no stale address.
        """
        self._state["program_count"], key = 0, self._key & self.spec.plan.key_mask
        found, start = step_graph(self.spec, key.tobytes()), self.form.record_start
        if (held := self._held + found.operations) > MOST_OPERATIONS:
            self._planned, held = {}, found.operations
        self._held, self.plans = held, self.plans + 1
        program = found.programs(1)[0]
        sizes = (found.record_size, *found.source_sizes)
        lengths = [0 if size is None else start + 8 * size for size in sizes]
        self._planned[self.digest] = found, [program.address, *lengths, address_of(found.padding)]
        self.workspace.room("work", program.work)
        if lengths[0] > self._buffer.nbytes:
            self._buffer = aligned_floats(lengths[0] // 8)
        self.belief, self._state["belief"] = self._buffer.data.cast("B"), address_of(self._buffer)
        self.workspace.set(record=self._buffer[start // 8 :])
        if self.spec.plan.targets == self.form.plan.targets:
            self.output = self._buffer[self.form.output_start // 8 :][: self.spec.plan.output_size]
            self.workspace.set(output=self.output)
        rows = [(digest, *row) for digest, (_, row) in self._planned.items()]
        self._table = np.array(sorted(rows), np.int64)
        self._state[["programs", "program_count"]] = address_of(self._table), len(rows)
