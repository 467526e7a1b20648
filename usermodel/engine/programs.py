"""The programs that a task needs for events with one key. Each is planned once and kept."""

from functools import lru_cache
from typing import Literal, NamedTuple

from usermodel.engine.backtrace import backtrace
from usermodel.engine.forward import Forward
from usermodel.engine.graph import Tensor, stored
from usermodel.engine.kernels.instructions import OUTPUT
from usermodel.engine.lowering import Program, needed
from usermodel.engine.plan import Plan
from usermodel.engine.posterior import Posterior
from usermodel.engine.prediction import predict
from usermodel.engine.step import Step
from usermodel.model.elimination import SESSION, USER, volume

# "predict" filters, but reports beliefs from before each event; "foresee" only reports those.
# "review" is a step of smoothing in one program, for a stream.
Task = Literal["filter", "predict", "foresee", "smooth", "review", "count", "path"]
ONE_WAY = ("filter", "predict", "foresee")


class Job(NamedTuple):
    plan: Plan
    task: Task
    mode: int
    overlapping: bool = False
    muted: bool = False  # it passes beliefs and messages on, but gives no output or counts


class Outline:
    """A step's operations in each direction, with the measures that scheduling goes by."""

    def __init__(self, job: Job, key: bytes) -> None:
        self.directions = [needed(_heard(job, _forward(job, key)))]
        if job.task not in ONE_WAY:
            self.directions.append(needed(_heard(job, _backward(job, key))))
        if job.task == "review":
            self.directions = [self.directions[0] + self.directions[1]]
        step = Step(job.plan, key, job.mode)
        self.record_size = 0 if job.task == "foresee" else step.record()[1]
        # The sizes of the records at the user's and the session's previous events, if read.
        self.source_sizes = [
            step.record(age)[1] if age in step.previous_events else None for age in (USER, SESSION)
        ]
        operations = [each for direction in self.directions for each in direction]
        self.operations = len(operations)
        self.largest = max((volume(each.axes) for each in operations if each.lanes), default=1)
        self.moved = sum(volume(each.axes) for each in operations if each.op == "gather")
        self.work = sum(volume({a for x in each.inputs for a in x.axes}) for each in operations)
        self._programs: dict[int, list[Program]] = {}

    def programs(self, lanes: int) -> list[Program]:
        if lanes not in self._programs:
            self._programs.setdefault(lanes, [Program(each, lanes) for each in self.directions])
        return self._programs[lanes]


outline = lru_cache(maxsize=2048)(Outline)


def _heard(job: Job, effects: list[Tensor]) -> list[Tensor]:
    return [effect for effect in effects if not (job.muted and effect.op == "scatter")]


def _forward(job: Job, key: bytes) -> list[Tensor]:
    effects = []
    if job.task != "foresee":
        forward = Forward(Step(job.plan, key, job.mode))
        forward.write()
        if job.task == "filter":
            Posterior(forward, looks_ahead=False).report()
        effects = forward.graph.effects
    for target, slab in job.plan.marginals.items() if job.task in ("predict", "foresee") else ():
        step = Step(job.plan, key, job.mode, blank=True)
        step.graph.add_to(stored(OUTPUT, *slab), predict(step, target))
        effects += step.graph.effects
    return effects


def _backward(job: Job, key: bytes) -> list[Tensor]:
    forward = Forward(Step(job.plan, key, job.mode))
    forward.read()
    if job.task == "path":
        backtrace(forward)
    else:
        posterior = Posterior(forward, looks_ahead=True, overlapping=job.overlapping)
        (posterior.count if job.task == "count" else posterior.report)()
        posterior.send()
    return forward.graph.effects
