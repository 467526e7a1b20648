"""Expectation-maximisation, for any mix of labelled and unlabelled events."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from usermodel.engine import Evidence
from usermodel.learning.corpus import InMemory, OnDisk
from usermodel.learning.priors import Priors
from usermodel.learning.terms.momentum import Momentum, Start
from usermodel.model.elimination import USER
from usermodel.model.network import Network

_SOLVED = 30  # times the tolerance, as what is left to gain is some steps' worth
_BRIEF = 3  # passes of an M-step on effects, when the next E-step will move its goal
_PATIENCE = 10  # iterations with no new best, after which approximate EM has passed its peak

Model = TypeVar("Model")
Expected = TypeVar("Expected")  # the expected sufficient statistics, in any form


def em_steps(
    model: Model,
    e_step: Callable[[Model], Expected],
    m_step: Callable[[Model, Expected], Model],
    iterations: int,
) -> Iterator[tuple[Expected, Model]]:
    """For each iteration, the statistics under the model so far, and the model that they give.

    An iteration runs only when it is asked for, so a caller may stop at any point.
    """
    for _ in range(iterations):
        statistics = e_step(model)
        model = m_step(model, statistics)
        yield statistics, model


def run_em(
    start: Model,
    e_step: Callable[[Model], Expected],
    m_step: Callable[[Model, Expected], Model],
    iterations: int,
) -> Model:
    """The model after exactly this many iterations."""
    model = start
    for _, updated in em_steps(start, e_step, m_step, iterations):
        model = updated
    return model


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
        self.approximate = priors.start.structure.approximate or (
            changing and self.summary.overlapping
        )

    def run(
        self,
        network: Network,
        advance: Callable[[float], None] = lambda share: None,
        effort: Effort | None = None,
    ) -> Run:
        """Climb from this start. Where the E-step is approximate, return the best iterate."""
        iterations, tolerance, threads = effort or self.effort
        curve, best, converged = list[float](), None, False
        maximise = partial(self.priors.maximise, tolerance=tolerance, threads=threads)
        if self.one_pass and tolerance > 0:  # the one M-step does all the work
            maximise = partial(maximise, passes=iterations + 1, tolerance=_SOLVED * tolerance)
        moving = () if self.summary.complete else self.priors.effects
        if moving:
            maximise = partial(maximise, passes=_BRIEF)
        e_step = Momentum(self._start_at, moving).start_after
        steps = em_steps(
            network, e_step, lambda _, at: maximise(at.network, at.statistics), iterations
        )
        for start, updated in steps:
            curve.append(start.objective)
            if self.approximate and len(curve) > 1 and curve[-1] >= max(curve[1:]):
                best = start.network
            gain = abs(curve[-1] - curve[-2]) if len(curve) > 1 else np.inf
            solved = self.one_pass and not self.priors.lost_precision(network, updated)
            converged = (solved and tolerance > 0) or bool(gain < tolerance * self.summary.events)
            if self.approximate and tolerance > 0 and len(curve) > _PATIENCE + 1:
                lately = max(curve[-_PATIENCE:]) - max(curve[1:-_PATIENCE])
                converged |= lately < tolerance * self.summary.events
            network = updated
            advance(1 / iterations)
            if converged:
                break
        advance(1 - len(curve) / iterations)
        return Run(best or network, tuple(curve), converged)

    def _start_at(self, network: Network) -> Start:
        statistics = self.corpus.count(network)
        objective = statistics.log_likelihood + self.priors.log_density(network)
        return Start(network, statistics, objective)
