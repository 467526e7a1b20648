"""The default way to adapt: re-estimate, balance, let held-out labels choose, and then evolve."""

from typing import NamedTuple

import numpy as np

from usermodel.learning.adaptation.evolution import Evolved, evolve_weights
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning
from usermodel.model.schema import Recipe

# The usual candidate; one that takes the states' shares from the labels; and one that also takes
# what the cues mean from them.
NAMES = ("recalibrated", "rebalanced", "relearnt")
_ROUNDS, _RELEARNING_ROUNDS, _BALANCING_ROUNDS = 3, 8, 30
_VAGUE = 3.0  # events a row, in the prior of what is relearnt
_BALANCING_GAIN = 0.16
_FOLDS = 4
_LEAST_LABELS = 4
_MARGIN = 0.05  # a challenger's least sure gain in Brier score
_SURE = 1.0  # standard errors
# Labels are few and alike, so evolution may move the usual candidate only a little. A challenger
# has shown that the labels know better.
_PENALTIES = dict(zip(NAMES, (200.0, 20.0, 20.0), strict=True))


class Chosen(NamedTuple):
    name: str
    evolved: Evolved
    held_out: dict[str, float]


def reestimated(
    tuning: Tuning, general: Candidates, recipe: Recipe, heeded: np.ndarray
) -> Candidates:
    """A few rounds of EM from the general model, for each column of heeded labels."""
    candidates = old = general.take([0] * heeded.shape[1])
    kept = recipe.trust * old.weights
    added = (1 - recipe.trust) * (old.weights if recipe.power is None else recipe.power)
    share = (kept / (kept + added))[:, tuning.leaf_of, None]
    for _ in range(_ROUNDS):
        counts = tuning.counts(tuning.smooth(tuning.likelihoods(candidates), heeded))
        logs = tuning.reestimated(counts, recipe.strength * np.exp(old.logs))
        if not recipe.trust:
            candidates = old._replace(logs=logs, weights=kept + added)
            continue
        logs, totals = tuning.normalised(share * np.maximum(old.logs, -700) + (1 - share) * logs)
        # What normalising took from each state goes into its bias.
        taken = np.einsum("cl,l,cls->cs", kept + added, tuning.presence, totals)
        taken = tuning.of_target(taken) * tuning.states / taken.shape[-1]
        bias = recipe.trust * old.bias + taken if tuning.biased else old.bias
        candidates = Candidates(logs, kept + added, bias)
    return candidates


def relearnt(tuning: Tuning, general: Candidates, recipe: Recipe, heeded: np.ndarray) -> Candidates:
    """EM from the labels alone, for a context in which the cues mean something else."""
    old = general.take([0] * heeded.shape[1])
    prior = (old.logs > -np.inf) * _VAGUE / tuning.sizes[tuning.leaf_of, None]
    weights = old.weights if recipe.power is None else np.full_like(old.weights, recipe.power)
    candidates = Candidates(
        tuning.reestimated(0 * prior, prior), weights, old.bias * (not tuning.biased)
    )
    labelled = np.isin(np.arange(len(tuning.labels)), tuning.labelled)
    for turn in range(_RELEARNING_ROUNDS):
        posterior = tuning.smooth(tuning.likelihoods(candidates), heeded)
        if turn == 0:  # the first tables come from the labelled events themselves
            posterior[~labelled] = 0
            posterior[tuning.labelled] *= heeded[:, :, None]
        candidates = candidates._replace(logs=tuning.reestimated(tuning.counts(posterior), prior))
    return candidates


def balanced(
    tuning: Tuning, candidates: Candidates, shares: np.ndarray, heeded: np.ndarray
) -> Candidates:
    """Move each bias, by a bounded amount, towards giving the states these shares of the events."""
    given = tuning.likelihoods(candidates)
    bias, repeats = np.zeros_like(candidates.bias), given.shape[-1] // tuning.states
    gain = _BALANCING_GAIN * 2 * candidates.weights.mean(axis=1, keepdims=True)
    for _ in range(_BALANCING_ROUNDS):
        factors = np.exp(bias - bias.max(axis=1, keepdims=True))
        posterior = tuning.smooth(given * np.repeat(factors, repeats, axis=1), heeded)
        found = tuning.of_target(posterior.mean(axis=0))
        bias += gain * (shares - found) / np.sqrt(shares * (1 - shares) + 1e-3)
    return candidates._replace(bias=candidates.bias + bias)


def usual(tuning: Tuning, general: Candidates, recipe: Recipe, heeded: np.ndarray) -> Candidates:
    """The candidate that stands unless held-out labels speak clearly for another."""
    candidates = reestimated(tuning, general, recipe, heeded)
    if not (recipe.shares and tuning.biased and len(recipe.shares) == tuning.states):
        return candidates
    return balanced(tuning, candidates, np.array(recipe.shares), heeded)


def _sure_gain(gains: np.ndarray, tenths: np.ndarray) -> float:
    """A cautious estimate of a gain over the whole log, from its value at each label.

    Labels in one tenth of the log count as one witness, and a tenth with none gains nothing.
    """
    means = np.bincount(tenths, gains, 10) / np.maximum(np.bincount(tenths, minlength=10), 1)
    return float(means.mean() - _SURE * means.std() / 3)


def adapt_by_default(tuning: Tuning, unadapted: np.ndarray, random: np.random.Generator) -> Chosen:
    """`unadapted` holds the general model's beliefs (event, state) from the cues alone."""
    general, recipe = tuning.candidate_of(tuning.network), tuning.network.recipe
    count = len(tuning.labelled)
    if count < _LEAST_LABELS:
        return Chosen(
            NAMES[0], Evolved(usual(tuning, general, recipe, np.ones((count, 1), bool))), {}
        )

    # Folds are stretches of time, since a label's neighbours would give it away. The last column
    # heeds every label.
    folds = np.arange(count) * _FOLDS // count
    heeded = folds[:, None] != np.arange(_FOLDS + 1)
    truth = np.eye(tuning.states)[tuning.labels[tuning.labelled]]
    found = {NAMES[0]: usual(tuning, general, recipe, heeded)}
    if tuning.biased:
        shares = (heeded.T @ truth + 0.2) / (heeded.sum(axis=0)[:, None] + 0.2 * tuning.states)
        found[NAMES[1]] = balanced(
            tuning, reestimated(tuning, general, recipe, heeded), shares, heeded
        )
    found[NAMES[2]] = relearnt(tuning, general, recipe, heeded)
    beliefs = {
        name: tuning.at_labels(each)[np.arange(count), folds] for name, each in found.items()
    }
    beliefs["general"] = unadapted[tuning.labelled]

    scores = {name: ((each - truth) ** 2).sum(axis=1) / 2 for name, each in beliefs.items()}
    gains = {
        name: _sure_gain(scores[NAMES[0]] - each, tuning.tenths) for name, each in scores.items()
    }
    name = max(gains, key=gains.__getitem__) if max(gains.values()) > _MARGIN else NAMES[0]
    errors = {
        k: float((each.argmax(axis=1) != truth.argmax(axis=1)).mean())
        for k, each in beliefs.items()
    }
    if name == "general":
        return Chosen(name, Evolved(general), errors)
    return Chosen(
        name, evolve_weights(tuning, found[name].take([_FOLDS]), _PENALTIES[name], random), errors
    )
