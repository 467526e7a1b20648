"""Posteriors within a step, given the past alone or the future too, and what is read from them."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

from usermodel.engine.compiler.forward import Forward, Updated
from usermodel.engine.compiler.gradient import Gradient
from usermodel.engine.compiler.graph import Tensor, stored, view
from usermodel.engine.compiler.step import FactorUse
from usermodel.engine.compiler.variable_elimination import eliminate
from usermodel.engine.kernels import instructions as code
from usermodel.engine.kernels.instructions import COUNTS, OUTPUT, SUM_PRODUCT
from usermodel.engine.runtime.parameters import FAINT
from usermodel.model.elimination import NOW, USER, Axis, volume


class Posterior:
    """`looks_ahead` reads the messages of the user's later events, and of the ages in `resumed`."""

    def __init__(self, forward: Forward, looks_ahead: bool, resumed: Collection[int] = ()) -> None:
        self.step, self.graph, self._resumed = forward.step, forward.graph, resumed
        self._waiting = self.step.plan.defers and not looks_ahead
        graph, seeds, futures = self.graph, {}, list[Tensor]()
        self.counted = graph.close() if looks_ahead else graph.one(lanes=True)
        self.joints: list[Tensor] = []  # posteriors over carried variables, and sums of them
        self._unmultiplied: dict[Tensor, tuple[Updated, Tensor]] = {}
        self._factors: dict[Tensor, tuple[Tensor, Tensor]] = {}  # a message, and blocks' shares
        for group in forward.groups:
            if group.projected and looks_ahead:
                own = [self._future_alone(cluster) for cluster in group.closed]
                whole, _ = eliminate(graph, [*group.factors, *group.waits, *own], ())
                seeds[whole] = graph.multiply(self.counted, graph.inverse(whole))
                futures += own
                continue
            if group.projected:
                seeds[group.whole] = graph.inverse(group.whole)
            for cluster in group.waiting if self._waiting else group.closed:
                future = cluster.share or self.counted
                if looks_ahead and cluster.held:
                    future = self._future(cluster)
                if cluster.held and future is not self.counted and graph.mode == SUM_PRODUCT:
                    self._unmultiplied[graph.multiply(cluster.belief, future)] = cluster, future
                if not group.projected:
                    seeds[cluster.joint] = graph.multiply(future, cluster.scale)
                if cluster.held:
                    plain = future is self.counted
                    joint = cluster.belief if plain else graph.multiply(cluster.belief, future)
                    self.joints.append(graph.to_plain(joint))
        self.gradient = Gradient(graph, seeds)
        self.joints += [self.of(future, whole=False) for future in futures]

    def _future(self, cluster: Updated) -> Tensor:
        """What the belief must be multiplied by to give the posterior."""
        held = cluster.held
        assert held
        graph, belief, blocks = self.graph, cluster.belief, cluster.scale.axes
        future = graph.receive(USER, held.belief, belief.axes)
        if cluster.share:
            factors = future, graph.close(cluster.share)
            self._factors[future := graph.multiply(*factors)] = factors
        ages = [age for age in self._resumed if self.step.pauses(held, age)]
        if not ages:
            return future

        # The later events of a session or a copy speak only of its own variables within each
        # block; the blocks' shares come by way of the user.
        joint = by_user = graph.multiply(belief, future)
        for age in ages:
            later = graph.receive(age, held.belief, belief.axes)
            later = graph.multiply(later, graph.inverse(graph.multiply(belief, later, blocks)))
            joint = graph.multiply(joint, self._never_zero(later))
            joint = graph.multiply(joint, graph.inverse(graph.total(joint, blocks)))
        joint = graph.multiply(joint, graph.total(by_user, blocks))
        return graph.multiply(joint, graph.inverse(belief))

    def _future_alone(self, cluster: Updated) -> Tensor:
        """The likelihood of the later events, as a factor over one cluster of several."""
        future = self._future(cluster)
        if cluster.share:
            future = self.graph.multiply(future, self.graph.inverse(cluster.share))
        future = self._never_zero(future)
        return view(future, future.strides)

    def _never_zero(self, message: Tensor) -> Tensor:
        """So that messages which were worked out apart cannot together rule everything out."""
        return self.graph.add(message, stored(code.CONSTANTS, FAINT, ()))

    def _carried(self, axes: Collection[Axis]) -> Tensor | None:
        """The posterior over axes that are all in one belief, from the smallest sum so far."""
        if not axes:
            return self.graph.to_plain(self.counted)
        holding = [joint for joint in self.joints if all(axis in joint.axes for axis in axes)]
        if not holding:
            return None
        joint = min(holding, key=lambda each: volume(each.axes))
        while extra := [axis for axis in joint.axes if axis not in axes]:
            self.joints.append(joint := self._summed(joint, extra))
        return joint

    def _summed(self, joint: Tensor, extra: list[Axis]) -> Tensor:
        """A posterior without one of these axes. A belief's own is summed as it is multiplied."""
        graph, kept = self.graph, set(joint.axes) - {max(extra)}
        if joint not in self._unmultiplied:
            return graph.total(joint, kept, SUM_PRODUCT)
        cluster, future = self._unmultiplied[joint]
        if not (changing := [axis for axis in extra if axis not in cluster.scale.axes]):
            return graph.multiply(cluster.belief, future, kept)
        kept = set(joint.axes) - {max(changing)}
        if future is cluster.share:
            return graph.multiply(graph.total(cluster.belief, kept), future)
        message, *shares = self._factors.get(future, [future])
        return reduce(graph.multiply, shares, graph.multiply(cluster.belief, message, kept))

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
                if self._waiting and variable in step.structure.waits:
                    logs = graph.fetch(step.open_leaves[variable][0].place)
                    parts.append(graph.apply(code.EXP, logs))
                elif variable in step.open_leaves:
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
        for age, held, belief, relinked in self.step.inherited:
            message = self.gradient[relinked.factor if relinked else belief]
            message = relinked.message(message) if relinked else message
            self.graph.keep(message, code.USER_MESSAGE + age - USER, held.belief, belief.axes)
