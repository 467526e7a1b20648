"""The backward step of the most probable path: choosing states in the reverse of their sums."""

from collections.abc import Iterable
from dataclasses import replace

from usermodel.engine.compiler.forward import Forward
from usermodel.engine.compiler.graph import Tensor, indexed
from usermodel.engine.compiler.variable_elimination import Factor, Mixture, eliminate, product
from usermodel.model.elimination import NOW, USER, Axis


def backtrack(forward: Forward) -> None:
    """Have the program decide the event's hidden states, and those it took from earlier ones."""
    step, graph = forward.step, forward.graph
    structure, column = step.structure, step.plan.decoded_column

    def decide(factors: Iterable[Factor], axes: Iterable[Axis]) -> None:
        graph.choose(product(graph, factors), NOW, {axis: column(axis) for axis in axes})

    def along(factor: Factor, axis: Axis) -> Tensor:
        if isinstance(factor, Mixture):
            parts = {
                "transition": along(factor.transition, axis),
                "table": along(factor.table, axis),
            }
            return replace(factor, **parts).multiplied_out(graph)  # type: ignore[arg-type]
        return graph.fetch(indexed(factor, {a: (NOW, column(a)) for a in factor.axes if a != axis}))

    for group in forward.groups:
        # Later events have decided some of the carried variables. Where inference is approximate
        # they may disagree, so their word is a heavy penalty and not a zero.
        axes = [axis for cluster in group.closed for axis in cluster.belief.axes]
        decided = [step.one_hot(axis, NOW, column(axis), lenient=True) for axis in axes]
        buckets = group.buckets
        if group.projected:
            _, buckets = eliminate(graph, [*group.factors, *group.waits, *decided], ())
        elif axes:
            (cluster,) = group.closed
            decide([cluster.belief, *decided, *filter(None, [cluster.log_share])], axes)
        for axis, bucket in reversed(buckets):
            decide([along(factor, axis) for factor in bucket], [axis])

    for age, held, *_ in step.inherited:
        read_there = (each for each in structure.ages if step.source(each) == age)
        ours = set[int]().union(*map(structure.remembered, read_there))
        for variable in ours.intersection(held.variables):
            if age == USER or variable not in structure.lifelong:
                axis = step.old(variable, age)
                then = {axis: column(structure.axis(variable))}
                graph.choose(step.one_hot(axis, NOW, column(axis)), age, then)
