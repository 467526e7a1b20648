"""Shrinking each copy's rows towards those that all copies share.

A table that has a `per` key among its parents, and no numbers, is first learnt with one set of rows
for all the key's values. Those rows then become the prior of each value's own. So a rare skill is
like the usual one, and a latent state means the same in every skill.
"""

from contextlib import suppress
from copy import copy

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence, Impossible
from usermodel.learning import weights
from usermodel.learning.em import Learner, Run
from usermodel.learning.folds import folds_of
from usermodel.learning.priors import Priors
from usermodel.model.network import Network
from usermodel.model.variable import REPORTED_ROLES

_STRENGTHS = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0)  # events that shared rows may be worth
_USUAL = 30.0  # where held-out events cannot tell
_ENOUGH = 20_000  # held-out events, with which no further fold is tried
_MOST = 500_000  # events that the search looks at
_TOLERANCE = 3e-5  # enough to rank strengths


def unpooled(learner: Learner, run: Run, sample: Evidence) -> Run:
    """`run`, after each value of a key has learnt its own rows from the shared ones."""
    priors, shared = learner.priors, run.network
    if not priors.pooled:
        return run
    strength = _USUAL
    if any(shared[name].strength is None for name, _ in priors.pooled):
        with suppress(Impossible):  # a part of the log may be impossible by itself
            strength = _best_strength(learner, shared, sample)
    # More EM on the other tables would undo what was done to keep a target to its labels.
    labelled = shared.target and shared[shared.target].role in REPORTED_ROLES
    learner = copy(learner)
    learner.priors = (priors.only_pooled() if labelled else priors).about(shared, strength)
    return learner.run(shared)


def _best_strength(learner: Learner, shared: Network, sample: Evidence) -> float:
    """Strengths are tried from the greatest down, for as long as the held-out loss falls."""
    folds = folds_of(shared, sample, weights.FOLDS, weights.ENOUGH, _MOST)
    tried = int(np.searchsorted(np.cumsum(np.bincount(folds[folds >= 0])), _ENOUGH)) + 1
    trials = [
        _Trial(learner, shared, sample[np.flatnonzero(seen)], sample[np.flatnonzero(held)])
        for fold in range(min(tried, weights.FOLDS))
        if (held := folds == fold).any() and (seen := (folds >= 0) & ~held).any()
    ]
    if not trials:
        return _USUAL
    best, lowest = _USUAL, np.inf
    for strength in _STRENGTHS:
        priors = learner.priors.only_pooled().about(shared, strength)
        if (loss := sum(trial.loss(priors) for trial in trials)) >= lowest:
            break
        best, lowest = strength, loss
    return best


class _Trial:
    """One fold. Each fit goes on from the one before."""

    def __init__(self, whole: Learner, shared: Network, seen: Evidence, held: Evidence) -> None:
        effort = whole.effort._replace(iterations=weights.ITERATIONS, tolerance=_TOLERANCE)
        self._learner = Learner(whole.priors, seen, effort)
        self._network, self._held = shared, held

    def loss(self, priors: Priors) -> float:
        """Minus the held-out log-likelihood of the target's labels, or else of the events."""
        self._learner.priors = priors
        self._network = network = self._learner.run(self._network).network
        held, threads = self._held, self._learner.effort.threads
        target = network[network.target] if network.target else None
        if target and target.discrete and held.present(target).any():
            truths = {target.name: held.values[target.name]}
            return weights.label_loss(network, held, truths, threads)({})
        return float(-engine.filter(network, held, (), threads).log_likelihood.sum())
