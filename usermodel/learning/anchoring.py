"""Keeping a partly labelled target to what its labels mean.

Unlabelled events pull a hidden variable towards whatever best explains its cues, which may be some
other cause than the labelled one. An anchored fit learns the cues' tables at labelled events alone,
and only the rest of the network from all events.
"""

from contextlib import suppress

import numpy as np

from usermodel.engine import Evidence, Impossible
from usermodel.learning import weights
from usermodel.learning.em import Learner, Run
from usermodel.model.variable import REPORTED_ROLES


def true_to_labels(learner: Learner, run: Run, evidence: Evidence) -> Run:
    """`run`, unless its own labels are predicted better by anchored fits that did not see them."""
    start, effort = learner.priors.start, learner.effort
    if not (start.target and start[start.target].role in REPORTED_ROLES):
        return run
    target, guesses = start[start.target], weights.first_guesses(learner, evidence)
    known = evidence.present(target)
    if not (guesses and target.discrete) or target.name in evidence.soft:
        return run
    if known.sum() < weights.LEAST_LABELS or known.mean() > weights.MOSTLY:
        return run
    cues = [name for name in evidence.values if start[name].parents == (target.name,)]
    if not (cues := [name for name in cues if (name, "table") in learner.priors.tables]):
        return run
    start, brief = weights.weighted(start, guesses), effort._replace(iterations=weights.ITERATIONS)

    def anchored(events: Evidence) -> Run:
        at_labels = events[np.arange(len(events))]
        for name in cues:
            start[name].value_type.blank(at_labels.values[name], ~events.present(target))
        tables = Learner(learner.priors, at_labels, brief).run(start).network
        return Learner(learner.priors.holding(cues), events, brief).run(tables)

    with suppress(Impossible):  # a part of the log may be impossible by itself
        loss = weights.across_folds(
            start, evidence, [target.name], lambda seen: anchored(seen).network, effort.threads
        )
        found = weights.best_weights(loss, guesses, weights.RANGE[0])
        truths = {target.name: evidence.values[target.name]}
        if loss(found) < weights.label_loss(run.network, evidence, truths, effort.threads)({}):
            run = anchored(evidence)
            return run._replace(network=weights.weighted(run.network, found))
    return run
