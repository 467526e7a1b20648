"""Giving a learner the shrinkage that suits its log."""

from copy import copy
from dataclasses import replace

import numpy as np

from usermodel.engine import Evidence, ExpectedCounts
from usermodel.learning.em import Learner
from usermodel.learning.folds import GROUPS, folds_of
from usermodel.learning.terms.shrinkage import FOLDS, search
from usermodel.model.network import Network

_MOST = 500_000  # events that the search looks at


def with_shrinkage(learner: Learner, network: Network, sample: Evidence) -> tuple[Learner, Network]:
    """The learner with each open shrinkage found, and `network` with weights to go on from.

    Hidden variables have the posterior that `network` gives them.
    """
    priors = {name: each for name, each in learner.priors.effects.items() if each.open}
    if not priors:
        return learner, network
    groups, threads = folds_of(network, sample, GROUPS, FOLDS, _MOST), learner.effort.threads
    if groups.min() < 0:
        sample, groups = sample[np.flatnonzero(groups >= 0)], groups[groups >= 0]
    parts = ExpectedCounts(network, sample, threads).under(network, again=False).parts
    for name, prior in priors.items():
        variable, current = network[name], network[name].coefficients
        if current and (examples := parts.get((name, "effects"))):
            must_gain = name == network.target and learner.summary.complete
            priors[name], weights = search(
                prior, current.weights, examples, groups, must_gain, threads
            )
            found = replace(current, weights=weights, shrinkage=priors[name].start.shrinkage)
            network = network.with_variables([replace(variable, coefficients=found)])
    learner = copy(learner)
    learner.priors = learner.priors.with_effects(priors)
    return learner, network
