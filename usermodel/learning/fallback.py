"""Falling back on a target's plain shares, where its few labels cannot show that cues do better."""

from collections.abc import Callable

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence, Impossible
from usermodel.learning import weights
from usermodel.learning.em import Learner, Run
from usermodel.learning.folds import GROUPS, clear_gain, folds_of
from usermodel.model.network import Network

_MANY_LABELS = 5000  # from which the search for weights needs no guard


def or_shares(
    learner: Learner, run: Run, fitted: Callable[[Evidence], Network], evidence: Evidence
) -> Run:
    """`run`; or a fit that heeds no cue, if what is `fitted` in its way gains nothing clear.

    Cues that were written, or that an earlier log showed to be of use, are never silenced.
    """
    start, given = learner.priors.start, learner.priors.given
    name = str(start.target)
    cues = [each for each in given.variables.values() if name in each.parents]
    silent = all(each.weight == 0 for each in cues if "weight" in each.auto)
    if any(each.has_numbers for each in cues) and not (silent and given.training):
        return run
    if not 0 < evidence.present(start[name]).sum() < _MANY_LABELS:
        return run
    try:
        if clear_gain(*_gains(start, fitted, evidence, learner.effort.threads)):
            return run
    except Impossible:  # a part of the log may be impossible by itself
        return run
    untempered = [each.name for each in cues if "weight" not in each.auto]
    muted = weights.weighted(start, {each.name: 0.0 for each in cues if "weight" in each.auto})
    return Learner(learner.priors.holding(untempered), evidence, learner.effort).run(muted)


def _gains(
    start: Network, fitted: Callable[[Evidence], Network], evidence: Evidence, threads: int | None
) -> np.ndarray:
    """By group of held-out users: the log-likelihood gained over the shares, and the labels."""
    name, found = str(start.target), np.zeros((2, GROUPS))
    groups, labels = folds_of(start, evidence, GROUPS, weights.ENOUGH), evidence.values[name]
    for fold in range(weights.FOLDS):
        out = groups % weights.FOLDS == fold
        if not (known := labels[out] >= 0).any():
            continue
        counts = np.bincount(labels[~out & (labels >= 0)], minlength=start[name].size) + 1.0
        held = evidence[np.flatnonzero(out)].without([name, *start.hindsight])
        network, truth = fitted(evidence[np.flatnonzero(~out)]), np.maximum(labels[out], 0)
        chances = engine.judge(network, held, "filter", name, truth, threads).probability
        gains = np.log(np.maximum(chances, 1e-15) * counts.sum() / counts[truth])
        found += [np.bincount(groups[out], each * known, GROUPS) for each in (gains, 1.0)]
    return found
