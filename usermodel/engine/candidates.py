"""Smoothing one log under many candidate likelihoods at once, in the engine's lanes."""

from dataclasses import replace
from typing import Literal

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.delivery import put_rows
from usermodel.engine.runtime.passes import BlockResult, Passes, plan_for
from usermodel.model.forgetting import with_redrawing
from usermodel.model.network import Network


def _with_keep_folded(network: Network) -> Network:
    """The same model with each `keep` mixed into its transition, which spares every step that."""
    return network.with_variables(
        replace(each, keep=1.0, transition=with_redrawing(each.transition, each.table, each.keep))
        for each in network.variables.values()
        if each.transition is not None and each.table is not None and each.keep is not None
    )


class CandidateSmoother:
    """`size` copies of a log, each with its own likelihood over the variables in `scope`.

    If only some `events` matter, posteriors are worked out for those alone, in that order. With
    the `task` "filter", each is given only the events up to its own.
    """

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        scope: tuple[str, ...],
        size: int,
        events: np.ndarray | None = None,
        task: Literal["smooth", "filter"] = "smooth",
    ) -> None:
        self._network = network = _with_keep_folded(network)
        self._count, self._places, asked = len(evidence), None, None
        if events is not None:
            self._count, self._places = len(events), np.full((len(evidence), size), -1)
            self._places[events] = np.arange(len(events) * size).reshape(-1, size)
            asked = self._places.ravel() >= 0
        copies = evidence[np.repeat(np.arange(len(evidence)), size)]
        users = copies.users * np.int32(size) + np.tile(
            np.arange(size, dtype=np.int32), len(evidence)
        )
        plan = plan_for(network, evidence, [scope])
        plan = replace(plan, supplied=plan.targets[0])
        self._passes = Passes(network, replace(copies, users=users), task, plan, asked=asked)

    def use(self, network: Network) -> None:
        """Go on with other numbers for the same structure."""
        self._network = _with_keep_folded(network)

    def smooth(self, likelihoods: np.ndarray) -> np.ndarray:
        """Posteriors from likelihoods, both with axes (event, candidate, joint state)."""
        flat = likelihoods.reshape(-1, likelihoods.shape[-1])
        posterior = np.empty((self._count, *likelihoods.shape[1:]))

        def take(result: BlockResult) -> None:
            rows, output = result.answers()
            places = rows if self._places is None else self._places.ravel()[rows]
            put_rows(places, output, posterior.reshape(-1, flat.shape[1]))

        self._passes.run(self._network, take, again=True, supplied=flat)
        return posterior
