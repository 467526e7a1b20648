"""Expectation-maximisation, for any mix of labelled and unlabelled events."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from usermodel.engine.counting import count
from usermodel.engine.evidence import Evidence
from usermodel.engine.passes import Passes
from usermodel.engine.sight import Sight
from usermodel.learning.priors import Priors
from usermodel.model.elimination import USER
from usermodel.model.network import Network


class Effort(NamedTuple):
    """`tolerance` is the gain in the objective, an event, below which a run has converged."""

    iterations: int
    tolerance: float
    threads: int | None


class Run(NamedTuple):
    network: Network
    curve: tuple[float, ...]
    converged: bool


class Learner:
    """EM on one log. The log is planned and batched once, however many runs follow."""

    def __init__(self, priors: Priors, evidence: Evidence, effort: Effort) -> None:
        self.priors, self.effort, self.events = priors, effort, len(evidence)
        self.passes = Passes(priors.start, evidence, "count", threads=effort.threads)
        plan = self.passes.plan
        families = plan.structure.families
        labelled = all(plan.sights[variable] == Sight.ALWAYS for variable in plan.structure.inner)
        self.one_pass = labelled and not plan.soft and not any(f.forgets for f in families)
        changing = any(f.looks_back == USER and not f.unchanging for f in families)
        self.approximate = changing and self.passes.overlapping

    def run(self, network: Network, advance: Callable[[float], None] = lambda share: None) -> Run:
        """Climb from this start. Where the E-step is approximate, return the best iterate."""
        iterations, tolerance, _ = self.effort
        curve, best, converged = list[float](), None, False
        while len(curve) < iterations and not converged:
            statistics = count(self.passes, network)
            curve.append(statistics.log_likelihood + self.priors.log_density(network))
            if self.approximate and len(curve) > 1 and curve[-1] >= max(curve[1:]):
                best = network
            network = self.priors.maximise(network, statistics)
            gain = abs(curve[-1] - curve[-2]) if len(curve) > 1 else np.inf
            converged = (self.one_pass and tolerance > 0) or bool(gain < tolerance * self.events)
            advance(1 / iterations)
        advance(1 - len(curve) / iterations)
        return Run(best or network, tuple(curve), converged)
