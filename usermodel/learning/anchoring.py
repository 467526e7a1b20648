"""Keeping a partly labelled target to what its labels mean.

Unlabelled events pull a hidden variable towards whatever best explains its cues, which may be some
other cause than the labelled one. An anchored fit learns the cues' tables at labelled events alone,
and only the rest of the network from all events.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from usermodel.engine import Evidence, Impossible
from usermodel.learning import weights
from usermodel.learning.em import Learner, Run
from usermodel.learning.fallback import or_shares
from usermodel.model.network import Network
from usermodel.model.variable import REPORTED_ROLES

_LEAST_LABELS = 4
_CAUTIOUS = 0.15  # the weight that a cue keeps until the labels speak for more

Fitter = Callable[[Evidence], Network]


def true_to_labels(learner: Learner, run: Run, evidence: Evidence) -> Run:
    """`run`, unless anchored fits, or the plain shares, predict held-out labels better."""
    start = learner.priors.start
    if not (start.target and start[start.target].role in REPORTED_ROLES):
        return run
    target, guesses = start[start.target], weights.first_guesses(learner, evidence)
    if not (guesses and target.discrete) or target.name in evidence.soft:
        return run
    brief = learner.effort._replace(iterations=weights.ITERATIONS)
    again = weights.weighted(start, {name: run.network[name].weight or 0 for name in guesses})

    def plainly(seen: Evidence) -> Network:
        return Learner(learner.priors, seen, brief).run(again).network

    return or_shares(learner, *_better(learner, run, plainly, guesses, evidence), evidence)


def _better(
    learner: Learner, run: Run, plainly: Fitter, guesses: dict[str, float], evidence: Evidence
) -> tuple[Run, Fitter]:
    """`run` or an anchored fit, with the way to fit part of the log likewise."""
    start, effort = weights.weighted(learner.priors.start, guesses), learner.effort
    target, brief = start[str(start.target)], effort._replace(iterations=weights.ITERATIONS)
    known, keys = evidence.present(target), start.copy_keys
    cues = [name for name in evidence.values if {*start[name].parents} - keys == {target.name}]
    cues = [name for name in cues if (name, "table") in learner.priors.tables]
    if not cues or known.sum() < _LEAST_LABELS or known.mean() > weights.MOSTLY:
        return run, plainly

    def anchored(events: Evidence, trust: dict[str, float]) -> Run:
        at_labels = events[np.arange(len(events))]
        for name in cues:
            start[name].value_type.blank(at_labels.values[name], ~events.present(target))
        tables = Learner(learner.priors, at_labels, brief).run(start).network
        return Learner(learner.priors.holding(cues), events, brief).run(
            weights.weighted(tables, trust)
        )

    def trial(trust: dict[str, float]) -> tuple[float, dict[str, float], dict[str, float]]:
        """The held-out loss and the best weights, where EM gave the cues the weights `trust`."""
        loss = weights.across_folds(
            start,
            evidence,
            [target.name],
            lambda seen: anchored(seen, trust).network,
            effort.threads,
        )
        found = weights.best_weights(loss, dict.fromkeys(guesses, _CAUTIOUS), weights.RANGE[0])
        return loss(found), found, trust

    with suppress(Impossible):  # a part of the log may be impossible by itself
        trials = map(trial, (guesses, dict.fromkeys(guesses, weights.RANGE[0])))
        lowest, found, trust = min(trials, key=lambda each: each[0])
        truths = {target.name: evidence.values[target.name]}
        own = weights.label_loss(run.network, evidence, truths, effort.threads)  # shows any drift
        held_out = weights.across_folds(start, evidence, [target.name], plainly, effort.threads)
        used = {name: run.network[name].weight or guesses[name] for name in guesses}
        tempered = weights.best_weights(held_out, used, weights.RANGE[0])
        if lowest < max(own(tempered), held_out(tempered)):
            return _tempered(
                anchored(evidence, trust), lambda seen: anchored(seen, trust).network, found
            )
        return _tempered(run, plainly, tempered)
    return run, plainly


def _tempered(run: Run, fitted: Fitter, found: dict[str, float]) -> tuple[Run, Fitter]:
    """The tables stay as EM left them, under the weights that suit held-out labels."""
    network = weights.weighted(run.network, found)
    return run._replace(network=network), lambda seen: weights.weighted(fitted(seen), found)
