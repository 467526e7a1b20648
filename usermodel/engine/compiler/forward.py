"""The forward step: from old beliefs and an event to new beliefs and its log-likelihood."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from usermodel.engine.compiler.gradient import Gradient
from usermodel.engine.compiler.graph import Graph, Tensor, stored
from usermodel.engine.compiler.plan import WAIT_COLUMN, GroupRecord
from usermodel.engine.compiler.step import Step
from usermodel.engine.compiler.variable_elimination import (
    Bucket,
    Factor,
    eliminate,
    product,
    sum_out,
)
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, MAX_SUM, RECORD, SUM_PRODUCT
from usermodel.model.elimination import NOW, Axis, elimination_order, volume

_MOST_APPROXIMATE = 2**16  # numbers that summing out an input may leave, under `approximate`


@dataclass
class Updated:
    """One cluster after the event. `joint` times `scale` is `belief`; blocks have `share`."""

    held: GroupRecord | None
    joint: Tensor
    belief: Tensor
    scale: Tensor
    log_total: Tensor
    share: Tensor | None = None
    log_share: Tensor | None = None


@dataclass
class Group:
    """Variables that are independent of the others, and the factors that they meet in.

    `whole` is the product of the `factors`, over the carried variables. If the group is `projected`
    it is over none, and each cluster keeps only its own marginal (Boyen and Koller, 1998). The
    clusters are `waiting` until they have been multiplied by the `waits`, and then `closed`.
    """

    factors: list[Factor]
    waits: list[Tensor]
    projected: bool
    whole: Tensor
    buckets: list[Bucket]
    waiting: list[Updated]
    closed: list[Updated]


class Forward:
    """A step's graph up to the new beliefs. Factors with no hidden axis form a last group."""

    def __init__(self, step: Step) -> None:
        self.step, self.graph = step, step.graph
        plan = step.plan
        step.inherit(plan.structure.carried)
        for variable in sorted(plan.structure.inner):
            step.draw(variable)
        step.observe()
        self.summed: set[Axis] = set()  # the empty inputs, on a path
        self.of_summed: list[Factor] = []  # the factors that had them
        if self.graph.mode == MAX_SUM:
            self._sum_out_inputs()
        group_of = {v: number for number, group in enumerate(plan.groups) for v in group}
        members: dict[int, list[Factor]] = {}
        for factor in (*step.factors, *step.waits):
            group = next((group_of[axis.variable] for axis in factor.axes), len(plan.groups))
            members.setdefault(group, []).append(factor)
        records: dict[int, list[GroupRecord]] = {number: [] for number in members}
        for held in (each for each in step.record()[0] if each.variables):
            records[group_of[held.variables[0]]].append(held)
        self.groups = [self._update(records[number], members[number]) for number in sorted(members)]

    def _sum_out_inputs(self) -> None:
        """A path chooses no value for an empty input, so that sum comes before every maximum."""
        step, structure = self.step, self.step.structure
        factors = [*step.factors, *step.waits]
        scopes = [factor.axes for factor in factors]
        axes = set[Axis]().union(*scopes)
        self.summed = {a for a in axes if a.age == NOW and structure.families[a.variable].input}
        if structure.approximate:
            order = elimination_order(scopes, axes - self.summed)
            self.summed = {axis for axis, left in order if volume(left) <= _MOST_APPROXIMATE}
        self.of_summed = [each for each in factors if not self.summed.isdisjoint(each.axes)]
        sums, _ = sum_out(Graph(structure, LOG_SUM_EXP), self.of_summed, axes - self.summed)
        # The parent of a wait has an axis in the record, along which nothing now varies.
        sums += [
            self.graph.one([a]) for a in sorted(self.summed) if a.variable in structure.carried
        ]
        step.factors = [each for each in step.factors if each not in self.of_summed] + sums
        step.waits = [each for each in step.waits if each not in self.of_summed]

    def _axes(self, variables: tuple[int, ...]) -> list[Axis]:
        return [self.step.structure.axis(variable) for variable in variables]

    def _update(self, records: list[GroupRecord], members: list[Factor]) -> Group:
        graph = self.graph
        waits = [each for each in self.step.waits if each in members]
        factors = [each for each in members if each not in waits] or [graph.one(lanes=True)]
        projected = bool(records) and records[0].variables[0] in self.step.plan.projected
        if projected:  # the derivative by a factor of ones is the marginal over its axes
            handles = [graph.one(self._axes(held.variables), lanes=True) for held in records]
            whole, buckets = eliminate(graph, [*factors, *handles], ())
            whole = graph.dense(whole, lanes=True)
            gradient = Gradient(graph, {whole: graph.one(lanes=True)})
            waiting = [
                self._normalised(held, graph.dense(gradient[handle], handle.axes, lanes=True))
                for held, handle in zip(records, handles, strict=True)
            ]
        else:
            only = records[0] if records else None
            whole, buckets = eliminate(graph, factors, self._axes(only.variables if only else ()))
            whole = graph.dense(whole, lanes=True)
            waiting = [self._normalised(only, whole)]
        closed = list(waiting)
        for wait in waits:  # its parents are all in one cluster
            at = next(n for n, each in enumerate(closed) if {*wait.axes} <= {*each.joint.axes})
            closed[at] = self._normalised(closed[at].held, product(graph, [closed[at].joint, wait]))
        return Group(factors, waits, projected, whole, buckets, waiting, closed)

    def _normalised(self, held: GroupRecord | None, joint: Tensor) -> Updated:
        graph, blocks = self.graph, held.blocks if held else ()
        mass = graph.total(joint, self._axes(blocks))
        scale, logs = graph.inverse(mass), graph.to_logs(mass)
        if blocks in self.step.log_shares:
            logs = graph.multiply(logs, self.step.log_shares[blocks], mode=LOG_SUM_EXP)
        log_total = graph.total(logs, mode=MAX_SUM if graph.mode == MAX_SUM else LOG_SUM_EXP)
        updated = Updated(held, joint, graph.multiply(joint, scale), scale, log_total)
        if blocks:
            updated.log_share = graph.less(logs, log_total)
            plain = graph.mode == SUM_PRODUCT
            updated.share = graph.apply(code.EXP, updated.log_share) if plain else updated.log_share
        return updated

    def write(self, defers: bool) -> None:
        """Have the program write the event's record and log-likelihood, and check for underflow.

        If it `defers`, the log-likelihood of its waits has a column of its own.
        """
        graph, step = self.graph, self.step
        logs, later = list(step.log_scales), list(step.wait_scales)
        for group in self.groups:
            unbounded = _among_sources([group.whole, *group.waits], step.unbounded)
            if group.projected:  # which leaves room for the later events' messages
                graph.guard(graph.multiply(group.whole, group.whole), unbounded * 2)
            logs.append(group.waiting[0].log_total)
            for waiting, closed in zip(group.waiting, group.closed, strict=True):
                graph.guard(closed.joint, unbounded)
                self._keep(closed)
                if closed is not waiting:
                    later.append(graph.less(closed.log_total, waiting.log_total))
        self._add_up(logs, 0)
        self._add_up(later, WAIT_COLUMN * defers)

    def _keep(self, cluster: Updated) -> None:
        if held := cluster.held:
            self.graph.keep(cluster.scale, RECORD, held.scale)
            self.graph.keep(cluster.belief, RECORD, held.belief)
            if cluster.share and cluster.log_share:
                self.graph.keep(cluster.log_share, RECORD, held.log_share)
                self.graph.keep(cluster.share, RECORD, held.share)

    def _add_up(self, logs: list[Tensor], column: int) -> None:
        if logs:
            total = reduce(lambda x, y: self.graph.multiply(x, y, mode=LOG_SUM_EXP), logs)
            self.graph.add_to(stored(code.OUTPUT, column, ()), total)

    def read(self) -> None:
        """Take the new beliefs from the record that `write` left, so as not to make them again."""
        for cluster in (each for group in self.groups for each in group.closed):
            if held := cluster.held:
                axes, blocks = self._axes(held.variables), self._axes(held.blocks)
                cluster.belief = stored(RECORD, held.belief, axes, True)
                cluster.scale = stored(RECORD, held.scale, blocks, True)
                if blocks:
                    cluster.share = stored(RECORD, held.share, blocks, True)
                    cluster.log_share = stored(RECORD, held.log_share, blocks, True)


def _among_sources(tensors: Iterable[Tensor], candidates: list[Tensor]) -> list[Tensor]:
    waiting = list(tensors)
    seen = set(waiting)
    while waiting:
        fresh = [source for source in waiting.pop().inputs if source not in seen]
        seen.update(fresh)
        waiting += fresh
    return [candidate for candidate in candidates if candidate in seen]
