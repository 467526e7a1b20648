"""The belief about each copy that an event names, where other calls give the mean of a list's."""

from typing import Literal, NamedTuple

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.inference import on_path
from usermodel.engine.runtime.passes import BlockResult, Passes
from usermodel.model.network import Network


class CopyBeliefs(NamedTuple):
    """An entry for each copy of each event: its row, its label, and one state's probability."""

    rows: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray


def each_copy(
    network: Network,
    evidence: Evidence,
    mode: Literal["filter", "smooth", "path"],
    name: str,
    state: int,
    threads: int | None = None,
) -> CopyBeliefs:
    """On a path, a probability is 0 or 1. No event may be impossible."""
    key = str(network[name].per)
    if mode == "path":
        passes = Passes(network, evidence, "viterbi", (), threads)
    else:
        passes = Passes(network, evidence, mode, [name], threads)

    def take(result: BlockResult) -> CopyBeliefs:
        block, branches = result.block, result.block.branches
        assert branches
        if mode == "path":
            found = (on_path(network, result, name) == state).astype(float)
        else:
            (slab,) = passes.plan.marginals.values()
            found = result.output[:, slab.span][:, state].copy()
            # A main branch's row has its event's mean, so its own is what the sides leave.
            sides = np.bincount(branches.events, np.where(branches.main, 0.0, found))
            found[branches.main] = found[branches.main] * np.bincount(branches.events) - sides
        own = branches.leaves[key] & (branches.labels[key] >= 0)
        own &= ~np.repeat(result.void, block.lengths)
        return CopyBeliefs(block.rows[own], branches.labels[key][own], found[own].clip(0, 1))

    nothing = CopyBeliefs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    return CopyBeliefs(*map(np.concatenate, zip(nothing, *passes.run(network, take), strict=True)))
