"""The default way to adapt: re-estimate, balance, let held-out labels choose, and then evolve."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from usermodel import engine
from usermodel.engine import MOST_COLUMNS, Evidence
from usermodel.learning.adaptation.evolution import Evolved, evolve_weights
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning, labelled_events
from usermodel.learning.em import run_em
from usermodel.model.network import Network
from usermodel.model.schema import Recipe

# The usual candidate; one that takes the states' shares from the labels; and one that also takes
# what the cues mean from them.
RECALIBRATED, REBALANCED, RELEARNT = "recalibrated", "rebalanced", "relearnt"
_ITERATIONS, _RELEARNING_ITERATIONS, _BALANCING_ROUNDS = 3, 7, 30
_VAGUE_STRENGTH = 3.0  # events a row, in the prior of what is relearnt
_BALANCING_GAIN = 0.16
FOLDS = 4
LEAST_LABELS = 4
_MARGIN = 0.05  # a challenger's least sure gain in Brier score
_SURE = 1.0  # standard errors
_PLAINLY_WORSE = 0.75  # as a share of a guess's recall
# Labels are few and alike, so evolution may move the usual candidate only a little. A challenger
# has shown that the labels know better.
PENALTIES = {RECALIBRATED: 200.0, REBALANCED: 20.0, RELEARNT: 20.0}


class Chosen(NamedTuple):
    name: str
    evolved: Evolved
    held_out: dict[str, float]


def reestimated(
    tuning: Tuning, general: Candidates, recipe: Recipe, clamped: np.ndarray
) -> Candidates:
    """A few iterations of EM from the general model, for each column of `clamped`.

    The M-step's tables are pooled log-linearly with the general ones, which keep `recipe.trust`.
    """
    old = general.take([0] * clamped.shape[1])
    kept = recipe.trust * old.weights
    added = (1 - recipe.trust) * (old.weights if recipe.power is None else recipe.power)
    weights = kept + added
    old_share = (kept / weights)[:, tuning.leaf_of, None]
    pseudo_counts = recipe.strength * np.exp(old.logs)

    def m_step(_: Candidates, counts: np.ndarray) -> Candidates:
        logs = tuning.map_estimate(counts, pseudo_counts)
        if not recipe.trust:
            return Candidates(logs, weights, old.bias)
        mixed = old_share * np.maximum(old.logs, -700) + (1 - old_share) * logs
        logs, log_totals = tuning.normalised(mixed)
        # What normalising took from each state goes into its bias.
        taken = np.einsum("cl,l,cls->cs", weights, tuning.presence, log_totals)
        taken = tuning.target_marginal(taken) * tuning.states / taken.shape[-1]
        bias = recipe.trust * old.bias + taken if tuning.biased else old.bias
        return Candidates(logs, weights, bias)

    return run_em(old, partial(tuning.e_step, clamped=clamped), m_step, _ITERATIONS)


def relearnt(
    tuning: Tuning, general: Candidates, recipe: Recipe, clamped: np.ndarray
) -> Candidates:
    """EM from the labels alone, for a context in which the cues mean something else."""
    old = general.take([0] * clamped.shape[1])
    possible = old.logs > -np.inf
    pseudo_counts = possible * _VAGUE_STRENGTH / tuning.sizes[tuning.leaf_of, None]
    weights = old.weights if recipe.power is None else np.full_like(old.weights, recipe.power)
    bias = np.zeros_like(old.bias) if tuning.biased else old.bias
    uniform = Candidates(
        tuning.map_estimate(np.zeros(possible.shape), pseudo_counts), weights, bias
    )
    m_step = partial(tuning.m_step, pseudo_counts=pseudo_counts)

    # The first tables come from the labelled events themselves.
    posterior = tuning.smooth(tuning.likelihoods(uniform), clamped)
    counted = np.zeros(posterior.shape[:2], bool)  # (event, candidate)
    counted[tuning.labelled] = clamped
    posterior[~counted] = 0
    start = m_step(uniform, tuning.expected_counts(posterior))
    return run_em(start, partial(tuning.e_step, clamped=clamped), m_step, _RELEARNING_ITERATIONS)


def balanced(
    tuning: Tuning, candidates: Candidates, shares: np.ndarray, clamped: np.ndarray
) -> Candidates:
    """Move each bias, by a bounded amount, towards giving the states these shares of the events."""
    given = tuning.likelihoods(candidates)
    bias, repeats = np.zeros_like(candidates.bias), given.shape[-1] // tuning.states
    gain = _BALANCING_GAIN * 2 * candidates.weights.mean(axis=1, keepdims=True)
    for _ in range(_BALANCING_ROUNDS):
        factors = np.exp(bias - bias.max(axis=1, keepdims=True))
        posterior = tuning.smooth(given * np.repeat(factors, repeats, axis=1), clamped)
        found = tuning.target_marginal(posterior.mean(axis=0))
        bias += gain * (shares - found) / np.sqrt(shares * (1 - shares) + 1e-3)
    return candidates._replace(bias=candidates.bias + bias)


def usual(tuning: Tuning, general: Candidates, recipe: Recipe, clamped: np.ndarray) -> Candidates:
    """The candidate that stands unless held-out labels speak clearly for another."""
    candidates = reestimated(tuning, general, recipe, clamped)
    if not (recipe.shares and tuning.biased and len(recipe.shares) == tuning.states):
        return candidates
    if len(set(tuning.labels[tuning.labelled])) < 2:  # the context may well show one state alone
        return candidates
    return balanced(tuning, candidates, np.array(recipe.shares), clamped)


def _sure_gain(gains: np.ndarray, tenths: np.ndarray) -> float:
    """A cautious estimate of a gain over the whole log, from its value at each label.

    Labels in one tenth of the log count as one witness, and a tenth with none gains nothing.
    """
    means = np.bincount(tenths, gains, 10) / np.maximum(np.bincount(tenths, minlength=10), 1)
    return float(means.mean() - _SURE * means.std() / 3)


def folds_of(labels: int) -> np.ndarray:
    """Stretches of time, since a label's neighbours would give it away."""
    return np.arange(labels) * FOLDS // labels


def _may_relearn(general: np.ndarray, truth: np.ndarray, lead: float) -> bool:
    """Whether labels can show that the cues mean something else.

    Any cue that drifts tells a few stays apart. So the states must recur, unless the general
    model's beliefs are plainly worse than a guess. Nor may its recall `lead` a guess's by more.
    """
    labels, counts = truth.argmax(axis=1), truth.sum(axis=0)
    stays, hits = 1 + np.count_nonzero(np.diff(labels)), (general.argmax(axis=1) == labels) @ truth
    recall = np.mean(hits[counts > 0] / counts[counts > 0])
    recurs, guess = stays > 2 * np.count_nonzero(counts), 1 / len(counts)
    return bool(recall < (guess + lead if recurs else _PLAINLY_WORSE * guess))


def best(
    beliefs: Mapping[str, np.ndarray],
    truth: np.ndarray,
    tenths: np.ndarray,
    standing: str,
    lead: float = 1.0,
) -> tuple[str, dict[str, float]]:
    """The `standing` candidate, unless another is clearly better; and the error of each.

    Challengers come in the order of how much they change, and each must beat the best so far.
    """
    brier = {name: ((each - truth) ** 2).sum(axis=1) / 2 for name, each in beliefs.items()}
    for name in ("general", REBALANCED, RELEARNT):
        if name not in beliefs or (
            name == RELEARNT and not _may_relearn(beliefs["general"], truth, lead)
        ):
            continue
        if _sure_gain(brier[standing] - brier[name], tenths) > _MARGIN:
            standing = name
    errors = {
        name: float((each.argmax(axis=1) != truth.argmax(axis=1)).mean())
        for name, each in beliefs.items()
    }
    return standing, errors


def guarded(
    tune: Callable[[Evidence], Network], general: Network, evidence: Evidence, target: str
) -> tuple[Network, dict[str, float]]:
    """The tuned network, or `general` if held-out labels clearly prefer it; and their errors."""
    labels, size = evidence.values.get(target, np.full(len(evidence), -1)), general[target].size
    if target not in general.reported or size > MOST_COLUMNS or (labels >= 0).sum() < LEAST_LABELS:
        return tune(evidence), {}
    labelled, tenths = labelled_events(general, evidence, labels)
    folds, unlabelled = folds_of(len(labelled)), evidence.without([target])

    def at_labels(network: Network) -> np.ndarray:
        return (
            engine.smooth(network, unlabelled, [target]).targets[target].probabilities.T[labelled]
        )

    held_out = np.empty((len(labelled), size))
    for fold in range(FOLDS):
        others = labels.copy()
        others[labelled[folds == fold]] = -1
        tuned = tune(replace(evidence, values={**evidence.values, target: others}))
        held_out[folds == fold] = at_labels(tuned)[folds == fold]
    beliefs = {"map": held_out, "general": at_labels(general)}
    name, errors = best(beliefs, np.eye(size)[labels[labelled]], tenths, "map")
    return general if name == "general" else tune(evidence), errors


def adapt_by_default(tuning: Tuning, unadapted: np.ndarray, random: np.random.Generator) -> Chosen:
    """`unadapted` holds the general model's beliefs (event, state) from the cues alone."""
    general, recipe = tuning.candidate_of(tuning.network), tuning.network.recipe
    count = len(tuning.labelled)
    if count < LEAST_LABELS:
        every_label = np.ones((count, 1), bool)
        return Chosen(RECALIBRATED, Evolved(usual(tuning, general, recipe, every_label)), {})

    folds = folds_of(count)  # and a last column that heeds every label
    clamped = folds[:, None] != np.arange(FOLDS + 1)
    truth = np.eye(tuning.states)[tuning.labels[tuning.labelled]]
    found = {RECALIBRATED: usual(tuning, general, recipe, clamped)}
    if tuning.biased:
        shares = (clamped.T @ truth + 0.2) / (clamped.sum(axis=0)[:, None] + 0.2 * tuning.states)
        found[REBALANCED] = balanced(
            tuning, reestimated(tuning, general, recipe, clamped), shares, clamped
        )
    found[RELEARNT] = relearnt(tuning, general, recipe, clamped)
    beliefs = {
        name: tuning.at_labels(each)[np.arange(count), folds] for name, each in found.items()
    }
    beliefs["general"] = unadapted[tuning.labelled]

    name, errors = best(beliefs, truth, tuning.tenths, RECALIBRATED)
    if name == "general":
        return Chosen(name, Evolved(general), errors)
    from_every_label = found[name].take([FOLDS])
    return Chosen(name, evolve_weights(tuning, from_every_label, PENALTIES[name], random), errors)
