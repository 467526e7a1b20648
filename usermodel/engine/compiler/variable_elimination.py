"""Multiplying factors together and summing axes out of them, one axis at a time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations

from usermodel.engine.compiler.graph import Graph, Tensor
from usermodel.engine.kernels.instructions import LOG_SUM_EXP, MAX_SUM
from usermodel.model.elimination import Axis, elimination_order, volume


@dataclass(eq=False)
class Mixture:
    """`kept` * `transition` + `redrawn` * `table`, left unmultiplied so that lanes share tables.

    `identity` is (old axis, new axis) where the transition only keeps the value.
    """

    kept: Tensor
    redrawn: Tensor
    transition: Tensor
    table: Tensor
    identity: tuple[Axis, Axis] | None = None

    @property
    def axes(self) -> Collection[Axis]:
        return {*self.transition.axes, *self.table.axes}

    def multiplied_out(self, graph: Graph) -> Tensor:
        kept, redrawn = (self.kept, self.transition), (self.redrawn, self.table)
        mode = (
            LOG_SUM_EXP if graph.mode == MAX_SUM else None
        )  # a path does not choose whether it forgot
        return graph.add(graph.multiply(*kept), graph.multiply(*redrawn), mode)

    def applied(self, graph: Graph, x: Tensor, axes: Collection[Axis]) -> Tensor:
        """x times the mixture, summed over all but `axes`."""
        old, new = self.identity or (None, None)
        if old and new and old in x.axes and old not in axes and new not in x.axes:
            weight = self.kept
            if graph.mode == MAX_SUM:
                weight = graph.add(weight, graph.multiply(self.redrawn, self.table), LOG_SUM_EXP)
            kept = graph.multiply(graph.rename(x, old, new), weight, axes)
        elif graph.mode == MAX_SUM:
            return graph.multiply(x, self.multiplied_out(graph), axes)
        else:
            kept = graph.multiply(graph.multiply(x, self.transition, axes), self.kept)
        rest = graph.multiply(graph.total(x, {*axes, *self.table.axes}), self.redrawn)
        return graph.add(kept, graph.multiply(rest, self.table, axes))


Factor = Tensor | Mixture
Bucket = tuple[Axis, list[Factor]]


def product(graph: Graph, factors: Iterable[Factor], dropped: Axis | None = None) -> Tensor:
    """The product of the factors, smallest pairs first, summed over `dropped`."""
    factors = list(factors)
    axes = {axis for factor in factors for axis in factor.axes} - {dropped}
    mixtures = [factor for factor in factors if isinstance(factor, Mixture)]
    # The mixture whose old value is being dropped goes last, where it costs O(n).
    mixtures.sort(key=lambda mixture: bool(mixture.identity and mixture.identity[0] == dropped))
    alike: dict[object, list[Tensor]] = {}
    for tensor in (factor for factor in factors if isinstance(factor, Tensor)):
        alike.setdefault(frozenset(tensor.axes), []).append(tensor)
    tensors = []
    for first, *others in alike.values():
        for other in others:
            last = len(alike) == 1 and other is others[-1] and not mixtures
            first = graph.multiply(first, other, axes if last else None)
        tensors.append(first)
    while len(tensors) > 1:
        x, y = min(
            combinations(tensors, 2), key=lambda pair: volume({*pair[0].axes, *pair[1].axes})
        )
        last = len(tensors) == 2 and not mixtures
        tensors = [each for each in tensors if each not in (x, y)]
        tensors.append(graph.multiply(x, y, axes if last else None))
    result = tensors[0] if tensors else mixtures.pop(0).multiplied_out(graph)
    for mixture in mixtures:
        last = mixture is mixtures[-1]
        result = mixture.applied(graph, result, axes if last else {*result.axes, *mixture.axes})
    return graph.total(result, axes)


def sum_out(
    graph: Graph, factors: Iterable[Factor], keep: Collection[Axis]
) -> tuple[list[Factor], list[Bucket]]:
    """Factors over `keep`, and the factors from which each other axis was summed, in order."""
    factors, buckets = list(factors), []
    for axis, _ in elimination_order([factor.axes for factor in factors], keep):
        bucket = [factor for factor in factors if axis in factor.axes]
        factors = [factor for factor in factors if axis not in factor.axes]
        factors.append(product(graph, bucket, axis))
        buckets.append((axis, bucket))
    return factors, buckets


def eliminate(
    graph: Graph, factors: Iterable[Factor], keep: Collection[Axis]
) -> tuple[Tensor, list[Bucket]]:
    """`sum_out`, with the product of the factors that it leaves."""
    factors, buckets = sum_out(graph, factors, keep)
    return product(graph, factors), buckets
