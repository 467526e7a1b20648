"""Posteriors within a step, given the past alone or the future too, and what is read from them."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

from usermodel.engine.compiler.forward import Forward, Updated
from usermodel.engine.compiler.gradient import Gradient
from usermodel.engine.compiler.graph import Tensor, stored, view
from usermodel.engine.compiler.step import FactorUse
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import COUNTS, OUTPUT, SUM_PRODUCT
from usermodel.engine.runtime.parameters import FAINT
from usermodel.model.elimination import NOW, USER, Axis, volume


class Posterior:
    """`looks_ahead` reads the messages of later events; `overlapping`, those of sessions too."""

    def __init__(self, forward: Forward, looks_ahead: bool, overlapping: bool = False) -> None:
        self.step, self.graph = forward.step, forward.graph
        graph, seeds = self.graph, {}
        self.counted = graph.close() if looks_ahead else graph.one(lanes=True)
        self.joints: list[Tensor] = []  # posteriors over carried variables, and sums of them
        for group in forward.groups:
            future = group.share or self.counted
            if looks_ahead and group.held:
                future = self._future(group, overlapping)
            seeds[group.joint] = graph.multiply(future, group.scale)
            if group.held:
                plain = future is self.counted
                joint = group.belief if plain else graph.multiply(group.belief, future)
                self.joints.append(graph.to_plain(joint))
        self.gradient = Gradient(graph, seeds)

    def _future(self, group: Updated, overlapping: bool) -> Tensor:
        """What the belief must be multiplied by to give the posterior."""
        assert group.held
        graph, belief, blocks = self.graph, group.belief, group.scale.axes
        future = graph.load(code.NEXT_OF_USER, group.held.belief, belief.axes)
        if group.share:
            future = graph.multiply(future, graph.close(group.share))
        if not overlapping:
            return future

        # The session's later events speak only of its own variables within each block; the
        # blocks' shares come by way of the user. FAINT keeps the two from ruling everything out.
        session = graph.load(code.NEXT_OF_SESSION, group.held.belief, belief.axes)
        session = graph.multiply(session, graph.inverse(graph.multiply(belief, session, blocks)))
        session = graph.add(session, stored(code.CONSTANTS, FAINT, ()))
        by_user = graph.multiply(belief, future)
        both = graph.multiply(by_user, session)
        both = graph.multiply(both, graph.inverse(graph.total(both, blocks)))
        both = graph.multiply(both, graph.total(by_user, blocks))
        return graph.multiply(both, graph.inverse(belief))

    def _carried(self, axes: Collection[Axis]) -> Tensor | None:
        """The posterior over axes that are all in one belief, from the smallest sum so far."""
        if not axes:
            return self.graph.to_plain(self.counted)
        holding = [joint for joint in self.joints if all(axis in joint.axes for axis in axes)]
        if not holding:
            return None
        joint = min(holding, key=lambda each: volume(each.axes))
        while extra := [axis for axis in joint.axes if axis not in axes]:
            joint = self.graph.total(joint, set(joint.axes) - {max(extra)}, SUM_PRODUCT)
            self.joints.append(joint)
        return joint

    def of(self, factor: Tensor, whole: bool = True) -> Tensor:
        """The posterior over a factor's axes; summed over the lanes if they share the factor."""
        if whole and factor.lanes and (found := self._carried(factor.axes)):
            return found
        return self.graph.to_plain(self.graph.multiply(factor, self.gradient[factor]))

    def report(self) -> None:
        """Have the program write each target's probabilities to the output."""
        step, graph = self.step, self.graph
        for target, slab in step.plan.marginals.items():
            parts = [
                self._carried(axes) or self.of(step.handles[axes]) for axes in step.scopes(target)
            ]
            for variable, axis in zip(target, slab.axes, strict=True):
                if variable in step.open_leaves:
                    parts.append(step.open_leaves[variable][1])
                elif not step.hidden(variable):
                    parts.append(graph.to_plain(step.one_hot(axis, NOW, variable)))
            joint = reduce(lambda x, y: graph.multiply(x, y, mode=SUM_PRODUCT), parts)
            graph.add_to(stored(OUTPUT, *slab), graph.total(joint, slab.axes, SUM_PRODUCT))

    def count(self) -> None:
        """Have the program add to the tables' expected counts, and output the evidence's."""
        for use in (*self.step.table_uses, *self.step.evidence_uses):
            self._add(use, self.of(use.factor, use.whole))
        for use, given_parents in self.step.open_leaves.values():
            self._add(
                use, self.graph.multiply(self.of(use.factor), given_parents, mode=SUM_PRODUCT)
            )

    def _add(self, use: FactorUse, amounts: Tensor) -> None:
        """What lay among the evidence goes to the same place in the output, one number on."""
        of_event = use.place.space == code.EVIDENCE
        place = view(use.place, use.place.strides, shift=int(of_event))
        self.graph.add_to(replace(place, space=OUTPUT if of_event else COUNTS), amounts)

    def send(self) -> None:
        """Have the program leave its messages for the previous events."""
        for age, held, belief in self.step.inherited:
            space = code.USER_MESSAGE if age == USER else code.SESSION_MESSAGE
            self.graph.keep(self.gradient[belief], space, held.belief, belief.axes)
