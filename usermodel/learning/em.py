"""Expectation-maximisation, for any mix of labelled and unlabelled events."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from usermodel.engine import Evidence
from usermodel.learning.corpus import InMemory, OnDisk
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

    @property
    def objective(self) -> float:
        return max(self.curve[1:] or self.curve)


class Learner:
    """EM on one log."""

    def __init__(self, priors: Priors, log: Evidence | OnDisk, effort: Effort) -> None:
        self.priors, self.effort = priors, effort
        self.corpus = (
            log if isinstance(log, OnDisk) else InMemory(priors.start, log, effort.threads)
        )
        self.summary, families = self.corpus.summary, priors.start.structure.families
        self.one_pass = self.summary.complete and not any(family.forgets for family in families)
        changing = any(family.looks_back == USER and not family.unchanging for family in families)
        self.approximate = changing and self.summary.overlapping

    def run(
        self,
        network: Network,
        advance: Callable[[float], None] = lambda share: None,
        effort: Effort | None = None,
    ) -> Run:
        """Climb from this start. Where the E-step is approximate, return the best iterate."""
        iterations, tolerance, _ = effort or self.effort
        curve, best, converged = list[float](), None, False
        while len(curve) < iterations and not converged:
            statistics = self.corpus.count(network)
            curve.append(statistics.log_likelihood + self.priors.log_density(network))
            if self.approximate and len(curve) > 1 and curve[-1] >= max(curve[1:]):
                best = network
            before, network = network, self.priors.maximise(network, statistics)
            gain = abs(curve[-1] - curve[-2]) if len(curve) > 1 else np.inf
            solved = self.one_pass and not self.priors.lost_precision(before, network)
            converged = (solved and tolerance > 0) or bool(gain < tolerance * self.summary.events)
            advance(1 / iterations)
        advance(1 - len(curve) / iterations)
        return Run(best or network, tuple(curve), converged)
