"""The factors of one event: old beliefs, tables and evidence."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.graph import Graph, Pick, Tensor, indexed, stored, view
from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import GroupRecord, Plan, Slab
from usermodel.engine.compiler.relinking import Relinked
from usermodel.engine.compiler.variable_elimination import Factor, Mixture
from usermodel.engine.kernels import event_key
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.event_key import CONTINUES, FIRST, HIDDEN_NOW, OPENS, RESUMES
from usermodel.engine.kernels.instructions import (
    EVIDENCE,
    LOG_SUM_EXP,
    MAX_SUM,
    SUM_PRODUCT,
    TABLES,
)
from usermodel.engine.runtime.parameters import one_hot_offset
from usermodel.model.elimination import NOW, SESSION, USER, Axis


class Inherited(NamedTuple):
    """One cluster's belief at a previous event."""

    age: int
    held: GroupRecord
    belief: Tensor
    relinked: Relinked | None = None


class FactorUse(NamedTuple):
    """A slice of a table or of the evidence, and the tensor by which it enters the step."""

    place: Tensor
    factor: Tensor
    whole: bool = True  # False within a mixture, where it has only its branch's share


def usual_key(plan: Plan) -> bytes:
    """The key of an event that goes on from its user's last one, with nothing missing."""
    follows = sum(CONTINUES << 2 * (age - SESSION) for age in plan.structure.ages[1:])
    return np.array([follows] + [0] * len(plan.ruled), np.uint16).tobytes()


class Step:
    """The factors for events with one key. A `blank` step is before its event, but for inputs."""

    def __init__(self, plan: Plan, key: bytes, mode: int, blank: bool = False) -> None:
        self.plan, self.structure, self.blank = plan, plan.structure, blank
        self.graph = Graph(plan.structure, mode)
        first, *words = np.frombuffer(key, np.uint16).tolist()
        self.bits = dict(zip(plan.ruled, words, strict=True))
        self.follows = {USER: RESUMES if first else FIRST}
        self.follows |= {age: first >> 2 * (age - SESSION) & 3 for age in plan.structure.ages[1:]}
        self.previous_events = [age for age, follows in self.follows.items() if follows == RESUMES]
        self.factors: list[Factor] = []
        self.waits: list[Tensor] = []  # factors that only the record and later events have
        self.wait_scales: list[Tensor] = []
        self.inherited: list[Inherited] = []
        self.log_shares: dict[tuple[int, ...], Tensor] = {}  # of the blocks that carry on
        self.unbounded: list[Tensor] = []  # factors whose least entry the tables do not bound
        self.log_scales: list[Tensor] = []
        self.table_uses: list[FactorUse] = []
        self.evidence_uses: list[FactorUse] = []
        self.handles: dict[frozenset[Axis], Tensor] = {}  # factors of ones, to ask posteriors of
        self.open_leaves: dict[
            int, tuple[FactorUse, Tensor]
        ] = {}  # with P(value | parents, evidence)

    def hidden(self, variable: int, age: int = NOW) -> bool:
        pattern = self.plan.patterns[variable]
        unseen = self.blank and age == NOW and not self.structure.families[variable].input
        if pattern == ObservationPattern.SWITCHES and not (unseen or variable in self.plan.general):
            return bool(self.bits[variable] & HIDDEN_NOW << age)
        return pattern != ObservationPattern.ALWAYS or unseen

    def record(self, age: int = NOW) -> tuple[list[GroupRecord], int]:
        return self.plan.record(v for v in self.structure.carried if self.hidden(v, age))

    def _looks_back(self, variable: int) -> int:
        """The previous event that a variable follows; that of one that lasts an event if held."""
        age = self.structure.families[variable].looks_back
        if age == NOW and self.bits.get(variable, 0) & event_key.HELD:
            return self.structure.held_from(variable)
        return age

    def _fresh(self, variable: int) -> bool:
        """Whether the variable is drawn from its table alone."""
        age = self._looks_back(variable)
        if age == NOW or self.follows[age] in (FIRST, OPENS):
            return True
        return bool(
            self.bits[variable] & (event_key.FRESH | event_key.CORRECTED * (not self.blank))
        )

    def _holds(self, variable: int) -> bool:
        """Whether the variable's transition is the identity."""
        previous = self.structure.families[variable].previous
        return not previous or bool(self.bits[variable] & event_key.HELD)

    def _shares_axis(self, variable: int) -> bool:
        """Whether the old and the new value are one axis, with no factor between them."""
        if self._fresh(variable) or self.plan.patterns[variable] > ObservationPattern.SOMETIMES:
            return False
        return self._holds(variable) and not self.structure.families[variable].forgets

    def source(self, age: int) -> int:
        """The age under which the previous event of an age is read: the user's, if it is that."""
        return USER if self.follows.get(age) == CONTINUES else age

    def old(self, variable: int, age: int) -> Axis:
        """The axis of a variable at the previous event of an age."""
        age, own_age = self.source(age), self.source(self._looks_back(variable))
        if age != USER and variable in self.structure.lifelong and self.hidden(variable, age):
            stale = self.bits[variable] & event_key.STALE << age - SESSION
            age = age if stale else USER
        shared = age == own_age and self._shares_axis(variable)
        return self.structure.axis(variable, NOW if shared else age)

    def _observed(self, tensor: Tensor, but: Collection[Axis] = ()) -> Tensor:
        """The tensor with each observed axis made an index."""
        axes = [a for a in tensor.axes if a.variable >= 0 and a not in but]
        return indexed(tensor, {a: (a.age, a.variable) for a in axes if not self.hidden(*a[1:])})

    def _slab(self, space: int, slab: Slab, age: int = USER) -> Tensor:
        strides: dict[Axis, int] = {}
        whole = stored(space, slab.offset, slab.axes)
        for axis, stride in whole.strides.items():
            axis = self.old(axis.variable, age) if axis.age else axis
            strides[axis] = strides.get(axis, 0) + stride
        return view(whole, strides)

    def one_hot(self, axis: Axis, link: int, column: int, lenient: bool = False) -> Tensor:
        """1 at the state that a code gives and 0 elsewhere; all 1 if there is no code."""
        middle, ones = one_hot_offset(self.plan, lenient)
        strip = Tensor("stored", {axis: 1}, False, space=code.CONSTANTS, offset=middle)
        return self.graph.fetch(view(strip, strip.strides, [Pick(link, column, -1, ones - middle)]))

    def _likelihood(self, logs: Tensor, of_wait: bool = False) -> Tensor:
        """A factor from its logs. In SUM_PRODUCT its largest entry is set aside, to leave 1."""
        graph = self.graph
        if graph.mode != SUM_PRODUCT:
            return view(logs, logs.strides)  # a view is where derivatives stop
        largest = graph.total(logs, mode=MAX_SUM)
        (self.wait_scales if of_wait else self.log_scales).append(largest)
        self.unbounded.append(graph.apply(code.POSITIVE_EXP, graph.less(logs, largest)))
        return self.unbounded[-1]

    def inherit(self, wanted: Collection[int]) -> None:
        """Add the old beliefs of the clusters that have any of these variables."""
        for age in self.previous_events:
            for cluster, held in zip(self.plan.clusters, self.record(age)[0], strict=True):
                if not any(variable in wanted for variable in cluster):
                    continue
                if age == USER and held.variables:
                    self._go_on(held)
                elif self.pauses(held, age):
                    self._resume(held, age)

    def pauses(self, held: GroupRecord, age: int) -> bool:
        """Whether a later event of this age needs a part of a record, whatever came between."""
        return not self.structure.remembered(age).isdisjoint(held.variables)

    def _load(self, held: GroupRecord, age: int) -> Tensor:
        return self.graph.load(age, held.belief, [self.old(v, age) for v in held.variables])

    def _go_on(self, held: GroupRecord) -> None:
        belief = self._load(held, USER)
        self.inherited.append(Inherited(USER, held, belief))
        self.factors.append(belief)
        self.unbounded.append(belief)
        if blocks := [self.old(variable, USER) for variable in held.blocks]:
            log_share = self.graph.load(USER, held.log_share, blocks)
            whole = not self.blank and held.variables[0] not in self.plan.projected
            if whole and all(axis.age == NOW for axis in blocks):
                self.log_shares[held.blocks] = log_share
            else:
                self.factors.append(self._likelihood(log_share))

    def _resume(self, held: GroupRecord, age: int) -> None:
        """Add a paused belief, as a conditional given the user's variables."""
        factor = belief = self._load(held, age)
        blocks, relinked = [self.old(variable, age) for variable in held.blocks], None
        drifting = [variable for variable in held.variables if variable in self.plan.drifting]
        if drifting:
            own = self.structure.remembered(age).intersection(held.variables) - {*held.blocks}
            drifts = {self.old(v, age): self._drift(v, age) for v in drifting}
            axes = [self.old(variable, age) for variable in own]
            relinked = Relinked(self.graph, belief, axes, blocks, drifts)
            factor = relinked.factor
        self.inherited.append(Inherited(age, held, belief, relinked))
        self.factors.append(factor)
        self.unbounded.append(factor)
        for axis in (axis for axis in blocks if axis.age == age):
            self.factors.append(self.one_hot(axis, NOW, self.plan.pins[axis.variable, age]))

    def _drift(self, variable: int, age: int) -> Mixture:
        """From the variable at the previous event of an age to its value at the user's."""
        graph, plan = self.graph, self.plan
        then, last = self.old(variable, age), self.old(variable, USER)
        both = graph.fetch(stored(EVIDENCE, *plan.evidence["drift", (variable, age)]))
        both = graph.apply(code.EXP, both) if graph.mode == SUM_PRODUCT else both
        kept, redrawn = (view(both, {}, shift=branch) for branch in range(2))
        goes = self._observed(stored(TABLES, plan.tables[variable, "drift"].offset, [last]))
        ends = (then, last) if goes.axes else None
        return Mixture(kept, redrawn, self._identity(then, last), graph.fetch(goes), ends)

    def _identity(self, old: Axis, new: Axis) -> Tensor:
        middle, _ = one_hot_offset(self.plan)
        eye = Tensor("stored", {old: -1, new: 1}, False, (), 0, code.CONSTANTS, middle)
        return self.graph.fetch(self._observed(eye))

    def _table(self, variable: int, part: str, whole: bool = True) -> Tensor:
        place, graph = self._observed(self._place(variable, part)), self.graph
        factor = graph.fetch(place)
        in_logs = place.space == EVIDENCE and variable in self.structure.inner
        if in_logs and graph.mode == SUM_PRODUCT:
            factor = graph.apply(code.POSITIVE_EXP, factor)
            self.unbounded.append(factor)
        self.table_uses.append(FactorUse(place, factor, whole))
        return factor

    def _place(self, variable: int, part: str) -> Tensor:
        """Where a table is: among the tables, or in logs among the event's evidence."""
        family, plan = self.structure.families[variable], self.plan
        if family.conditional:
            return self._slab(EVIDENCE, plan.evidence[part, variable], family.looks_back)
        return self._slab(TABLES, plan.tables[variable, part], family.looks_back)

    def draw(self, variable: int) -> None:
        """Add the variable's distribution: the one rule of keeping and redrawing."""
        family, graph = self.structure.families[variable], self.graph
        if family.input and not self.hidden(variable):
            return
        if variable not in self.structure.carried and self.bits.get(variable, 0) & event_key.HELD:
            return  # it repeats an observation that has already been counted
        if self._fresh(variable):
            self.factors.append(self._table(variable, "table"))
            return
        if self._shares_axis(variable):
            return
        ends = None
        if self._holds(variable):
            ends = self.old(variable, self._looks_back(variable)), self.structure.axis(variable)
            transition = self._identity(*ends)
        else:
            whole = not (family.forgets or variable in self.plan.blended)
            transition = self._table(variable, "transition", whole)
        if variable in self.plan.blended and not ends:
            old, new = self.old(variable, family.looks_back), self.structure.axis(variable)
            transition = self._if_stepped(variable, transition, self._identity(old, new))
        if not family.forgets:
            self.factors.append(transition)
            return
        slab = self.plan.evidence["forgetting", variable]
        both = self._likelihood(graph.fetch(stored(EVIDENCE, *slab)))
        kept, redrawn = (view(both, {}, shift=branch) for branch in range(2))
        for branch, weight in enumerate((kept, redrawn)):
            self.evidence_uses.append(
                FactorUse(stored(EVIDENCE, slab.offset + branch, ()), weight, False)
            )
        mixture = Mixture(kept, redrawn, transition, self._table(variable, "table", False), ends)
        self.factors.append(mixture.multiplied_out(graph) if transition.lanes else mixture)

    def _if_stepped(self, variable: int, then: Tensor, otherwise: Tensor) -> Tensor:
        """One factor at the events where a blended variable steps, and another where it holds."""
        graph = self.graph
        both = graph.fetch(stored(EVIDENCE, *self.plan.evidence["stepping", variable]))
        both = graph.apply(code.EXP, both) if graph.mode == SUM_PRODUCT else both
        steps, holds = (view(both, {}, shift=branch) for branch in range(2))
        return graph.add(graph.multiply(steps, then), graph.multiply(holds, otherwise))

    def draw_leaf(self, leaf: int) -> None:
        """Add the distribution of an open leaf that has no evidence."""
        logs = self._table(leaf, "table")
        self.factors.append(
            self.graph.apply(code.EXP, logs) if self.graph.mode == SUM_PRODUCT else logs
        )

    def scopes(self, target: Collection[int]) -> list[frozenset[Axis]]:
        """The hidden axes that a target's joint belief rests on, in independent sets."""
        families = self.structure.families
        inner = {
            v
            for each in target
            for v in (families[each].parents if families[each].leaf else [each])
        }
        hidden = [[v for v in group if v in inner and self.hidden(v)] for group in self.plan.groups]
        parts = [
            part
            for some in filter(None, hidden)
            for part in (
                self.structure.clusters(some) if self.structure.carried >= {*some} else [some]
            )
        ]
        return [frozenset(map(self.structure.axis, part)) for part in parts]

    def observe(self) -> None:
        """Add all the event's evidence."""
        plan, graph = self.plan, self.graph
        for variable in sorted(v for v in self.structure.inner if self.hidden(v)):
            if plan.patterns[variable] == ObservationPattern.SOMETIMES or variable in plan.general:
                self.factors.append(self.one_hot(self.structure.axis(variable), NOW, variable))
            if variable in plan.soft:
                self.factors.append(self._likelihood(self._soft(variable)))
        for axes in (axes for target in plan.targets for axes in self.scopes(target)):
            if axes not in self.handles and any(
                a.variable not in self.structure.carried for a in axes
            ):
                self.handles[axes] = graph.one(axes, lanes=True)
                self.factors.append(self.handles[axes])
        for variable in sorted(plan.biased):
            if not self.bits.get(variable, 0) & event_key.HELD:
                bias = graph.fetch(self._observed(stored(TABLES, *plan.tables[variable, "bias"])))
                if variable in plan.blended:
                    bias = self._if_stepped(variable, bias, graph.one())
                self.factors.append(bias)
        for leaf in plan.looked_up:
            rows = self._slab(TABLES, plan.tables[leaf, "lookup"])
            (own, stride), *parents = rows.strides.items()
            pick = Pick(NOW, leaf, stride, (own.size - 1) * stride)
            place = self._observed(view(rows, dict(parents), [pick]))
            self.table_uses.append(FactorUse(place, graph.fetch(place)))
            waits = self.structure.families[leaf].waits
            (self.waits if waits else self.factors).append(self.table_uses[-1].factor)
        if plan.supplied:
            given = graph.fetch(self._observed(stored(EVIDENCE, *plan.evidence["supplied", None])))
            self.unbounded.append(
                given if graph.mode == SUM_PRODUCT else graph.apply(code.LOG, given)
            )
            self.factors.append(self.unbounded[-1])
        for scope in dict.fromkeys(plan.computed.values()):
            place = self._observed(stored(EVIDENCE, *plan.evidence["leaves", scope]))
            self.evidence_uses.append(FactorUse(place, self._likelihood(graph.fetch(place))))
            self.factors.append(self.evidence_uses[-1].factor)
        for leaf in sorted(plan.open_leaves):
            self._observe_open(leaf)

    def _soft(self, variable: int) -> Tensor:
        return self.graph.fetch(stored(EVIDENCE, *self.plan.evidence["soft", variable]))

    def _observe_open(self, leaf: int) -> None:
        """Sum a leaf's row against its evidence in logs, then raise the sum to its weight."""
        plan, graph, axis = self.plan, self.graph, self.structure.axis(leaf)
        place = self._observed(self._place(leaf, "table"), but=[axis])
        seen = graph.to_logs(self.one_hot(axis, NOW, leaf))
        if leaf in plan.soft:
            seen = graph.multiply(seen, self._soft(leaf), mode=LOG_SUM_EXP)
        joint = graph.multiply(graph.fetch(place), seen, mode=LOG_SUM_EXP)
        logs = graph.total(joint, set(place.axes) - {axis}, LOG_SUM_EXP)
        weight = stored(TABLES, *plan.tables[leaf, "weight"])
        waits = self.structure.families[leaf].waits
        factor = self._likelihood(graph.multiply(logs, weight, mode=SUM_PRODUCT), waits)
        (self.waits if waits else self.factors).append(factor)
        self.open_leaves[leaf] = (
            FactorUse(place, factor),
            graph.apply(code.EXP, graph.less(joint, logs)),
        )
