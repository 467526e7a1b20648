"""Linking a paused belief to a user who may have changed since.

A paused session or copy was left with a joint belief about its own variables and the user's. Each
of the user's has since kept its value, or else drifted to another. Carrying the joint through that
drift, and conditioning on the user's present values, gives what the paused variables are now given
the user. With no drift that is exact, and with full drift it cuts the link.
"""

from collections.abc import Collection, Mapping

from usermodel.engine.compiler.gradient import Gradient
from usermodel.engine.compiler.graph import Graph, Tensor, view
from usermodel.engine.compiler.variable_elimination import Mixture
from usermodel.model.elimination import Axis


class Relinked:
    """`factor` is the belief about the `own` axes, given the `blocks` and the user's present axes.

    `drifts` lead from each of the user's axes in the paused belief to its present one.
    """

    def __init__(
        self,
        graph: Graph,
        belief: Tensor,
        own: Collection[Axis],
        blocks: Collection[Axis],
        drifts: Mapping[Axis, Mixture],
    ) -> None:
        self.graph, self.belief = graph, belief
        moved = graph.total(belief, {*own, *blocks, *drifts})
        for old, drift in drifts.items():
            moved = drift.applied(graph, moved, {*moved.axes, *drift.axes} - {old})
        self._moved = moved
        self._scale = graph.inverse(graph.total(moved, {*moved.axes} - {*own}))
        conditional = graph.multiply(moved, self._scale)
        self.factor = view(conditional, conditional.strides)  # a view is where derivatives stop

    def message(self, later: Tensor) -> Tensor:
        """The message for the paused belief, from the derivative by `factor`.

        What later events say of the user reaches that belief by way of the user's own events too,
        so it is divided out here.
        """
        graph = self.graph

        def carried_back(seed: Tensor) -> Tensor:
            return Gradient(graph, {self._moved: graph.multiply(seed, self._scale)})[self.belief]

        of_user = graph.multiply(later, self.factor, self._scale.axes)
        return graph.multiply(carried_back(later), graph.inverse(carried_back(of_user)))
