"""The backward step of the most probable path: choosing states in the reverse of their sums."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from usermodel.engine.compiler.forward import Forward
from usermodel.engine.compiler.graph import Graph, Tensor, indexed
from usermodel.engine.compiler.variable_elimination import Factor, Mixture, eliminate, product
from usermodel.engine.kernels.instructions import LOG, LOG_SUM_EXP
from usermodel.model.elimination import NOW, USER, Axis


def backtrack(forward: Forward) -> None:
    """Have the program decide the event's hidden states, and those it took from earlier ones.

    A leaf that is a target takes its most probable state given those, whatever inputs are empty.
    """
    step, graph = forward.step, forward.graph
    structure, column = step.structure, step.plan.decoded_column

    def decide(factors: Iterable[Factor], axes: Iterable[Axis]) -> None:
        graph.choose(product(graph, factors), NOW, {axis: column(axis) for axis in axes})

    def along(factor: Factor, axes: Collection[Axis]) -> Tensor:
        if isinstance(factor, Mixture):
            parts = {
                "transition": along(factor.transition, axes),
                "table": along(factor.table, axes),
            }
            return replace(factor, **parts).multiplied_out(graph)  # type: ignore[arg-type]
        chosen = {axis: (NOW, column(axis)) for axis in factor.axes if axis not in axes}
        return graph.fetch(indexed(factor, chosen))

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
            decide([along(factor, [axis]) for factor in bucket], [axis])

    for (leaf,) in step.plan.targets:
        axis, table = structure.axis(leaf), graph.apply(LOG, step.open_leaves[leaf][1])
        given = [along(each, {axis, *forward.summed}) for each in (table, *forward.of_summed)]
        decide([eliminate(Graph(structure, LOG_SUM_EXP), given, [axis])[0]], [axis])

    for age, held, *_ in step.inherited:
        read_there = (each for each in structure.ages if step.source(each) == age)
        ours = set[int]().union(*map(structure.remembered, read_there))
        for variable in ours.intersection(held.variables):
            if age == USER or variable not in structure.lifelong:
                axis = step.old(variable, age)
                then = {axis: column(structure.axis(variable))}
                graph.choose(step.one_hot(axis, NOW, column(axis)), age, then)
