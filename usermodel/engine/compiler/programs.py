"""The programs that a task needs for events with one key. They are planned once, and kept."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from usermodel.engine.compiler.forward import Forward
from usermodel.engine.compiler.graph import Graph, Tensor, stored
from usermodel.engine.compiler.lowering import Program
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.compiler.posterior import Posterior
from usermodel.engine.compiler.prediction import predict
from usermodel.engine.compiler.regrouping import regrouped
from usermodel.engine.compiler.step import Step
from usermodel.engine.compiler.viterbi import backtrack
from usermodel.engine.kernels.instructions import OUTPUT, RECORD
from usermodel.model.elimination import volume

# "predict" filters, but reports beliefs from before each event; "predict_only" only reports those.
# "smooth_step" is a step of smoothing in one program, for a stream.
Task = Literal[
    "filter", "predict", "predict_only", "smooth", "smooth_step", "expected_counts", "viterbi"
]
MOST_OPERATIONS = 20_000  # in the programs that one holder keeps, at about 3 KB each
ONE_WAY = ("filter", "predict", "predict_only")


class ProgramSpec(NamedTuple):
    plan: Plan
    task: Task
    mode: int
    resumed: tuple[int, ...] = ()  # the ages whose later events may send messages of their own
    muted: bool = False  # it passes beliefs and messages on, but gives no output or counts

    @property
    def defers(self) -> bool:
        """Whether the log-likelihood of waits is output apart. Counting needs only the total."""
        return self.plan.defers and self.task != "expected_counts"


class StepGraph:
    """A step's operations in each direction, with the measures that scheduling goes by."""

    def __init__(self, spec: ProgramSpec, key: bytes) -> None:
        graph = Graph(spec.plan.structure, spec.mode)
        self.directions = [regrouped(graph, _heard(spec, _forward(spec, key)))]
        if spec.task not in ONE_WAY:
            self.directions.append(regrouped(graph, _heard(spec, _backward(spec, key))))
        if spec.task == "smooth_step":
            self.directions = [self.directions[0] + self.directions[1]]
        step = Step(spec.plan, key, spec.mode)
        self.record_size = 0 if spec.task == "predict_only" else step.record()[1]
        # The sizes of the records at the previous event of each age, if it is read.
        self.source_sizes = [
            step.record(age)[1] if age in step.previous_events else None
            for age in spec.plan.structure.ages
        ]
        operations = [each for direction in self.directions for each in direction]
        self.operations = len(operations)
        self.largest = max((volume(each.axes) for each in operations if each.lanes), default=1)
        self.moved = sum(volume(each.axes) for each in operations if each.op == "gather")
        self.work = sum(volume({a for x in each.inputs for a in x.axes}) for each in operations)
        self._programs: dict[int, list[Program]] = {}

    @cached_property
    def padding(self) -> np.ndarray:
        """How many of the record's numbers belong to no tensor, and then their places."""
        unused = np.ones(self.record_size, bool)
        for tensor in self.directions[0]:
            if tensor.space == RECORD:
                unused[tensor.offset :][: volume(tensor.axes)] = False
        return np.append(unused.sum(), np.flatnonzero(unused))

    def programs(self, lanes: int) -> list[Program]:
        if lanes not in self._programs:
            self._programs.setdefault(lanes, [Program(each, lanes) for each in self.directions])
        return self._programs[lanes]


class _Kept:
    """Step graphs, of which the least lately used go once they have too many operations in all."""

    def __init__(self) -> None:
        self._graphs: dict[tuple[ProgramSpec, bytes], StepGraph] = {}
        self._unswept = 0

    def __call__(self, spec: ProgramSpec, key: bytes) -> StepGraph:
        if (found := self._graphs.pop((spec, key), None)) is None:
            found = StepGraph(spec, key)
            self._unswept += found.operations
        self._graphs[spec, key] = found
        if self._unswept > MOST_OPERATIONS // 4:
            self._unswept = held = 0
            for known, graph in reversed(self._graphs.copy().items()):
                if (held := held + graph.operations) > MOST_OPERATIONS and graph is not found:
                    self._graphs.pop(known, None)
        return found


step_graph = _Kept()


def _heard(spec: ProgramSpec, effects: list[Tensor]) -> list[Tensor]:
    return [effect for effect in effects if not (spec.muted and effect.op == "scatter")]


def _forward(spec: ProgramSpec, key: bytes) -> list[Tensor]:
    effects = []
    if spec.task != "predict_only":
        forward = Forward(Step(spec.plan, key, spec.mode))
        forward.write(spec.defers)
        if spec.task == "filter":
            Posterior(forward, looks_ahead=False).report()
        effects = forward.graph.effects
    for target, slab in (
        spec.plan.marginals.items() if spec.task in ("predict", "predict_only") else ()
    ):
        step = Step(spec.plan, key, spec.mode, blank=True)
        step.graph.add_to(stored(OUTPUT, *slab), predict(step, target))
        effects += step.graph.effects
    return effects


def _backward(spec: ProgramSpec, key: bytes) -> list[Tensor]:
    forward = Forward(Step(spec.plan, key, spec.mode))
    forward.read()
    if spec.task == "viterbi":
        backtrack(forward)
    else:
        posterior = Posterior(forward, looks_ahead=True, resumed=spec.resumed)
        (posterior.count if spec.task == "expected_counts" else posterior.report)()
        posterior.send()
    return forward.graph.effects
