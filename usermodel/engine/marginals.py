"""Beliefs at every event, handed over a block of events at a time so that none need be kept."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.runtime.passes import BlockResult, Passes
from usermodel.model.network import Network

Target = str | tuple[str, ...]  # a tuple is a joint belief
Given = Literal["predict", "filter", "smooth"]  # the events before each, up to it, or all


class Beliefs(NamedTuple):
    """Some `rows` of the evidence. The arrays are reused once their consumer returns.

    `probabilities` holds an array (event, joint state) for each target, in the order asked.
    """

    rows: np.ndarray
    log_likelihood: np.ndarray
    probabilities: list[np.ndarray]


class Marginals:
    """One log, planned once, to be run with any numbers for the network's structure."""

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        given: Given,
        targets: Sequence[Target],
        threads: int | None = None,
    ) -> None:
        joints = [network.named(target) for target in targets]
        self._passes = Passes(
            network, evidence, given, [*filter(None, dict.fromkeys(joints))], threads
        )
        slabs = self._passes.plan.marginals
        self._slabs = [slabs.get(tuple(network.numbers[name] for name in each)) for each in joints]

    def visit(
        self,
        network: Network,
        consume: Callable[[Beliefs], None],
        advance: Callable[[float], None] | None = None,
        again: bool = False,
    ) -> None:
        """Show every event to `consume`, on several threads. Raises `Impossible` if any is.

        An event may be shown twice, and then the second stands. `advance` hears of each share of
        the work done, and `again` keeps the batches for another visit.
        """

        def take(result: BlockResult) -> None:
            rows, output = result.answers()
            certain = np.broadcast_to(1.0, (len(rows), 1))
            found = [output[:, slab.span] if slab else certain for slab in self._slabs]
            consume(Beliefs(rows, output[:, 0], found))

        self._passes.visit(network, take, advance, again)
