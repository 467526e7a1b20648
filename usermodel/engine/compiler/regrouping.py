"""Regrouping chains of products, so that a large tensor is passed over fewer times."""

from collections import Counter
from collections.abc import Sequence

from usermodel.engine.compiler.graph import Graph, Tensor
from usermodel.engine.compiler.lowering import needed
from usermodel.engine.kernels.instructions import SUM_PRODUCT, WORK
from usermodel.model.elimination import volume

_SMALL = 4  # times fewer numbers than the product, for a factor's own cost not to matter


def _is_product(tensor: Tensor) -> bool:
    """Whether it multiplies plain numbers, and sums none."""
    if tensor.op != "contract" or tensor.mode != SUM_PRODUCT:
        return False
    x, y = tensor.inputs
    return len(tensor.axes) == len({*x.axes, *y.axes}) and tensor.lanes == (x.lanes or y.lanes)


def regrouped(graph: Graph, effects: Sequence[Tensor]) -> list[Tensor]:
    """The operations that the effects need. Small factors meet each other before a large one."""
    operations = needed(effects)
    uses = Counter(source for each in operations for source in each.inputs)
    uses.update(
        s.inputs[0] for each in operations for s in each.inputs if s.op in ("view", "rename")
    )
    absorbed: set[Tensor] = set()
    changed = False
    for product in reversed(operations):
        if product in absorbed or volume(product.axes) < 2 * _SMALL or not _is_product(product):
            continue
        most, factors, waiting = volume(product.axes) // _SMALL, [], list(product.inputs)
        while waiting:
            each = waiting.pop()
            alone = uses[each] == 1 and each.space == WORK and volume(each.axes) > most
            if alone and _is_product(each):
                absorbed.add(each)
                waiting += each.inputs
            else:
                factors.append(each)
        large = [each for each in factors if len(each.axes) == len(product.axes) and each.lanes]
        if len(factors) > 2 and large:
            *firsts, last = _merged(graph, [each for each in factors if each is not large[0]], most)
            whole = large[0]
            for each in firsts:
                whole = graph.new("contract", product.axes, True, (whole, each), SUM_PRODUCT)
            product.inputs, changed = (whole, last), True
    return needed(effects) if changed else operations


def _merged(graph: Graph, factors: list[Tensor], most: int) -> list[Tensor]:
    merged: list[Tensor] = []
    for factor in sorted(factors, key=lambda each: volume(each.axes)):
        for place, other in enumerate(merged):
            if volume(axes := {*factor.axes, *other.axes}) <= most:
                lanes = factor.lanes or other.lanes
                merged[place] = graph.new("contract", axes, lanes, (factor, other), SUM_PRODUCT)
                break
        else:
            merged.append(factor)
    return merged
