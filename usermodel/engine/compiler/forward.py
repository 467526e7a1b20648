"""The forward step: from old beliefs and an event to new beliefs and its log-likelihood."""

from dataclasses import dataclass, field
from functools import reduce

from usermodel.engine.compiler.graph import Tensor, stored
from usermodel.engine.compiler.plan import GroupRecord
from usermodel.engine.compiler.step import Step
from usermodel.engine.compiler.variable_elimination import Bucket, Factor, eliminate
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, MAX_SUM, RECORD, SUM_PRODUCT
from usermodel.model.elimination import Axis


@dataclass
class Updated:
    """One group after the event. `joint` times `scale` is `belief`; blocks have `share`."""

    held: GroupRecord | None
    joint: Tensor
    belief: Tensor
    scale: Tensor
    share: Tensor | None = None
    log_share: Tensor | None = None
    buckets: list[Bucket] = field(default_factory=list)
    unbounded: list[Tensor] = field(default_factory=list)


class Forward:
    """A step's graph up to the new beliefs. Factors with no hidden axis form a last group."""

    def __init__(self, step: Step) -> None:
        self.step, self.graph = step, step.graph
        plan = step.plan
        step.inherit(range(len(plan.groups)))
        for variable in sorted(plan.structure.inner):
            step.draw(variable)
        step.observe()
        group_of = {v: number for number, group in enumerate(plan.groups) for v in group}
        members: dict[int, list[Factor]] = {}
        for factor in step.factors:
            group = next((group_of[axis.variable] for axis in factor.axes), len(plan.groups))
            members.setdefault(group, []).append(factor)
        self.log_scales = list(step.log_scales)
        parts: list[GroupRecord | None] = [*step.record()[0], None]
        self.groups = [self._update(g, parts[g], factors) for g, factors in sorted(members.items())]

    def _axes(self, variables: tuple[int, ...]) -> list[Axis]:
        return [self.step.structure.axis(variable) for variable in variables]

    def _update(self, group: int, held: GroupRecord | None, factors: list[Factor]) -> Updated:
        graph = self.graph
        held = held if held and held.variables else None
        joint, buckets = eliminate(graph, factors, self._axes(held.variables if held else ()))
        joint = graph.dense(joint, lanes=True)
        mass = graph.total(joint, self._axes(held.blocks if held else ()))
        scale, logs = graph.inverse(mass), graph.to_logs(mass)
        updated = Updated(held, joint, graph.multiply(joint, scale), scale, buckets=buckets)
        if group in self.step.log_shares:
            logs = graph.multiply(logs, self.step.log_shares[group], mode=LOG_SUM_EXP)
        self.log_scales.append(
            graph.total(logs, mode=MAX_SUM if graph.mode == MAX_SUM else LOG_SUM_EXP)
        )
        if held and held.blocks:
            updated.log_share = graph.less(logs, self.log_scales[-1])
            plain = graph.mode == SUM_PRODUCT
            updated.share = graph.apply(code.EXP, updated.log_share) if plain else updated.log_share
        updated.unbounded = _among_sources(joint, self.step.unbounded)
        return updated

    def write(self) -> None:
        """Have the program write the event's record and log-likelihood, and check for underflow."""
        graph = self.graph
        for group in self.groups:
            graph.guard(group.joint, group.unbounded)
            if held := group.held:
                graph.keep(group.scale, RECORD, held.scale)
                graph.keep(group.belief, RECORD, held.belief)
                if group.share and group.log_share:
                    graph.keep(group.log_share, RECORD, held.log_share)
                    graph.keep(group.share, RECORD, held.share)
        if self.log_scales:
            total = reduce(lambda x, y: graph.multiply(x, y, mode=LOG_SUM_EXP), self.log_scales)
            graph.add_to(stored(code.OUTPUT, 0, ()), total)

    def read(self) -> None:
        """Take the new beliefs from the record that `write` left, so as not to make them again."""
        for group in self.groups:
            if held := group.held:
                axes, blocks = self._axes(held.variables), self._axes(held.blocks)
                group.belief = stored(RECORD, held.belief, axes, True)
                group.scale = stored(RECORD, held.scale, blocks, True)
                if blocks:
                    group.share = stored(RECORD, held.share, blocks, True)
                    group.log_share = stored(RECORD, held.log_share, blocks, True)


def _among_sources(tensor: Tensor, candidates: list[Tensor]) -> list[Tensor]:
    seen, waiting = {tensor}, [tensor]
    while waiting:
        fresh = [source for source in waiting.pop().inputs if source not in seen]
        seen.update(fresh)
        waiting += fresh
    return [candidate for candidate in candidates if candidate in seen]
