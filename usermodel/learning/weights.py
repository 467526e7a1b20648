"""Finding each `weight: auto`, by the log-loss of labels that the tables were not fitted to."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from usermodel.engine import Beliefs, Evidence, Impossible, Marginals
from usermodel.learning.em import Learner
from usermodel.learning.folds import folds_of
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network
from usermodel.model.variable import EVIDENCE_ROLES

RANGE = 0.02, 2.0
_LEAST_FOR_EM = 0.15  # below this, unlabelled events blur the tables that the labels began
FOLDS = 4
ITERATIONS = 20
ENOUGH = 12  # users or sessions to split by
_LEAST_LABELS = 20
MOSTLY = 0.9  # the share of labelled events above which the others matter little

Loss = Callable[[dict[str, float]], float]  # of labels, given some leaves' weights


def search_weights(learner: Learner, start: Network, evidence: Evidence) -> Network:
    """`start` with its `auto` weights found. With no labels to go by, they stay."""
    guesses, labels = first_guesses(learner, evidence), _labelled(start, evidence)
    if not (guesses and labels):
        return start
    start = weighted(start, guesses)
    known = np.array([evidence.values[name] >= 0 for name in labels])
    if known.sum() < _LEAST_LABELS:
        return start
    effort = learner.effort._replace(iterations=ITERATIONS)

    def fitted(seen: Evidence) -> Network:
        return Learner(learner.priors, seen, effort).run(start).network

    loss = across_folds(start, evidence, labels, fitted, effort.threads)
    least = RANGE[0] if known.mean() > MOSTLY else _LEAST_FOR_EM
    return weighted(start, best_weights(loss, guesses, least))


def first_guesses(learner: Learner, evidence: Evidence) -> dict[str, float]:
    """Where the search starts, for each leaf with an `auto` weight that the log shows."""
    leaves = [v for v in learner.priors.start.variables.values() if "weight" in v.auto]
    leaves = [v for v in leaves if v.name in evidence.values or v.past]
    given = learner.priors.given
    return {v.name: given[v.name].weight or KINDS[v.kind].first_weight for v in leaves}


def across_folds(
    network: Network,
    evidence: Evidence,
    labels: list[str],
    fitted: Callable[[Evidence], Network],
    threads: int | None,
) -> Loss:
    """The loss of each fold's labels, under what is `fitted` to the other folds."""
    folds, losses = folds_of(network, evidence, FOLDS, ENOUGH), []
    for fold in range(FOLDS):
        seen, held = (evidence[np.flatnonzero((folds == fold) == side)] for side in (False, True))
        truths = {name: _learnable(seen.values[name], held.values[name]) for name in labels}
        losses.append(label_loss(fitted(seen), held, truths, threads))
    return lambda weights: sum(each(weights) for each in losses)


def best_weights(labels_loss: Loss, guesses: dict[str, float], least: float) -> dict[str, float]:
    from scipy.optimize import minimize_scalar

    bounds, weights = np.log([least, RANGE[1]]), dict(guesses)
    for name in list(guesses) * min(len(guesses), 2):

        def loss(log_weight: float, name: str = name) -> float:
            pull = (log_weight - np.log(guesses[name])) ** 2  # decides where the labels do not
            return labels_loss(weights | {name: np.exp(log_weight)}) + pull

        found = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.02})
        weights[name] = float(f"{np.exp(found.x):.3g}")
    return weights


def _learnable(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Held-out labels, without the states that the other folds have no label of."""
    return np.where(np.isin(held, seen), held, -1)


def weighted(network: Network, weights: dict[str, float]) -> Network:
    return network.with_variables(replace(network[name], weight=w) for name, w in weights.items())


def _labelled(network: Network, evidence: Evidence) -> list[str]:
    """The variables to score: the target; or those with labels, of the first role that has any."""
    if network.target:
        target = network[network.target]
        return [target.name] if target.discrete and evidence.present(target).any() else []
    for role in ("goal", "affect", "profile", "context"):
        names = [
            name
            for name in network.reported
            if network[name].role == role and name in evidence.values and not network[name].derive
            if (evidence.values[name] >= 0).any()
        ]
        if names:
            return names
    return []


def label_loss(
    fitted: Network, held: Evidence, truths: dict[str, np.ndarray], threads: int | None
) -> Loss:
    labels = list(truths)
    if fitted[labels[0]].role in EVIDENCE_ROLES:  # an action is predicted, and then seen
        marginals = Marginals(fitted, held.without(fitted.hindsight), "predict", labels, threads)
    else:
        unlabelled = held.without([*labels, *fitted.hindsight])
        marginals = Marginals(fitted, unlabelled, "filter", labels, threads)

    def loss(weights: dict[str, float]) -> float:
        given = np.ones((len(labels), len(held)))

        def consume(beliefs: Beliefs) -> None:
            for name, found, into in zip(labels, beliefs.probabilities, given, strict=True):
                truth = truths[name][beliefs.rows]
                into[beliefs.rows] = np.where(truth >= 0, found[np.arange(len(truth)), truth], 1.0)

        try:
            marginals.visit(weighted(fitted, weights), consume, again=True)
        except Impossible:  # under every weight alike, so this fold has nothing to say
            return 0.0
        return float(-np.log(np.maximum(given, 1e-15)).sum())

    return loss
