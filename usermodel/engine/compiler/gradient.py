"""Backward messages, as derivatives of the forward graph.

A step is linear in each of its factors. So a factor times the derivative of the likelihood by that
factor is the posterior over its axes, and the derivative by the old belief is the backward message.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce

from usermodel.engine.compiler.graph import Graph, Tensor


class Gradient:
    """Derivatives by any tensor that leads to the seeded ones. Each is built when first asked for.

    A derivative may lack axes along which it is constant.
    """

    def __init__(self, graph: Graph, seeds: Mapping[Tensor, Tensor]) -> None:
        self.graph, self.known = graph, dict(seeds)
        self.users: dict[Tensor, list[tuple[Tensor, int]]] = defaultdict(list)
        waiting = list(seeds)
        while waiting:
            tensor = waiting.pop()
            if tensor.op in ("contract", "add", "rename"):
                for side, source in enumerate(tensor.inputs):
                    if source not in self.users:
                        waiting.append(source)
                    self.users[source].append((tensor, side))

    def __getitem__(self, wanted: Tensor) -> Tensor:
        waiting = [wanted]  # a stack of its own, since a long chain of cues would pass Python's
        while wanted not in self.known:
            tensor = waiting[-1]
            unknown = [user for user, _ in self.users[tensor] if user not in self.known]
            if unknown:
                waiting.append(unknown[0])
                continue
            shares = [self._through(user, side) for user, side in self.users[waiting.pop()]]
            self.known[tensor] = reduce(self.graph.add, shares)
        return self.known[wanted]

    def _through(self, user: Tensor, side: int) -> Tensor:
        outer, source = self.known[user], user.inputs[side]
        if user.op == "add":
            return outer
        if user.op == "rename":
            (old,), (new,) = source.axes - user.axes, user.axes - source.axes  # type: ignore[operator]
            return self.graph.rename(outer, new, old)
        return self.graph.multiply(outer, user.inputs[1 - side], source.axes, lanes=source.lanes)
