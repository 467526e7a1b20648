"""Smoothing one log under many candidate likelihoods at once, in the engine's lanes."""

from dataclasses import replace

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.delivery import put_rows
from usermodel.engine.passes import Passes, Swept, plan_for
from usermodel.model.network import Network


class Population:
    """`size` copies of a log, each with its own log-likelihood over the variables in `scope`."""

    def __init__(
        self, network: Network, evidence: Evidence, scope: tuple[str, ...], size: int
    ) -> None:
        self.network = network
        copies = evidence[np.repeat(np.arange(len(evidence)), size)]
        users = copies.users * np.int32(size) + np.tile(
            np.arange(size, dtype=np.int32), len(evidence)
        )
        plan = plan_for(network, evidence, [scope])
        plan = replace(plan, supplied=plan.targets[0])
        self._passes = Passes(network, replace(copies, users=users), "smooth", plan)

    def smooth(self, logs: np.ndarray) -> np.ndarray:
        """Posteriors from log-likelihoods, both with axes (event, candidate, joint state)."""
        flat = logs.reshape(-1, logs.shape[-1])
        posterior = np.empty(flat.shape)

        def take(swept: Swept) -> None:
            put_rows(swept.output, swept.block.rows, posterior)

        list(self._passes.run(self.network, take, again=True, supplied=flat))
        return posterior.reshape(logs.shape)
