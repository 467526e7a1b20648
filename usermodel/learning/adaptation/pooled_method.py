"""The default way to adapt a network whose recipe has a pool: weigh its experts, guard, evolve."""

import numpy as np

from usermodel.learning.adaptation import default_method as guard
from usermodel.learning.adaptation.default_method import REBALANCED, RECALIBRATED, RELEARNT, Chosen
from usermodel.learning.adaptation.evolution import Evolved, evolve
from usermodel.learning.adaptation.experts import (
    EXPERTS,
    LABEL_SHARES,
    LABELLED,
    SCORES,
    SELF_TRAINED,
    TABLES,
    USUAL_SHARES,
    as_candidate,
    at_events,
    general_experts,
    own_experts,
    share_ratios,
)
from usermodel.learning.adaptation.measures import losses
from usermodel.learning.adaptation.population import pooled_likelihoods
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning
from usermodel.model.schema import Pool

FRAGMENT = 0.4  # the share of a usual recording under which a log is only a part of one
_GENERATIONS = 12
_BUNCHED_TO_SPREAD = (0.6, 0.8)  # in coverage
_UNFINISHED_TO_WHOLE = (0.85, 1.0)  # in usual recordings
_TELLING_LEAD = 0.1  # of the general model's recall over a guess's, from which the pool can mend it
_TEMPERS, _AS_GOOD = 0.5 ** np.arange(6), 0.05  # of what is relearnt; and in nats
_RARE = 1.0  # labels added to each state's, so that a lone one cannot outweigh the rest
_PENALTY = 6.0  # in labels, on the square of a step
_SHARE_STEPS = (0.5, 0.3)  # of the two biases towards shares; the second for weights that sum to 1
_BIAS_STEP = 0.1  # nats an event, likewise
_MOST_SCORES = 200_000  # events times states, over which a context is not worth evolving
_LEANS = np.linspace(0.05, 0.75, 8)  # towards a few labels, as shares of the cues' weight
_PICKED = 0.05  # the chance of agreeing, under which labels say nothing of the states' shares
_CONTENT, _LEANING_COST = 0.95, 2.0  # the belief in a label that asks for no more; and in labels


def stepped(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Weights (candidate, weight) after steps in which 1 is a large change of any of them.

    A weight on evidence is multiplied, so that it stays above 0, and the others are added to.
    """
    scale = start[:USUAL_SHARES].sum()
    sizes = np.full(len(start), _BIAS_STEP * scale)
    sizes[[USUAL_SHARES, LABEL_SHARES]] = _SHARE_STEPS[0], _SHARE_STEPS[1] * scale
    found = start + sizes * steps
    found[:, :USUAL_SHARES] = start[:USUAL_SHARES] * np.exp(steps[:, :USUAL_SHARES])
    return found


def general_weights(pool: Pool) -> np.ndarray:
    return np.insert(np.array(pool.general), 2, np.zeros(EXPERTS - 2))


def shows_change(labels: np.ndarray) -> bool:
    """Whether there are labels enough, of more than one state, to learn a context's tables from."""
    labels = labels[labels >= 0]
    return len(labels) >= guard.LEAST_LABELS and labels.min() < labels.max()


def prevailing(beliefs: np.ndarray, pool: Pool) -> int | None:
    """The state, if any, that beliefs (event, state) favour far more often than is usual."""
    shares = np.bincount(beliefs.argmax(axis=1), minlength=beliefs.shape[1]) / len(beliefs)
    excess = shares - (1 + np.array(pool.shares)) / 2
    return int(excess.argmax()) if excess.max() > 0 else None


def cautious(tuning: Tuning, pool: Pool) -> Candidates:
    """The general tables, leaning to the labels' states only as far as they had missed them.

    People may report only their calm moments, so labels that the model already has right say
    little of the other rows. Those in one tenth of the log count as one. If the model finds their
    state at most of them, and yet too seldom for times at random to agree so, they were picked.
    """
    experts, weights = general_experts(tuning, pool), general_weights(pool)
    if len(tuning.labelled):
        truth, witnesses = tuning.labels[tuning.labelled], np.zeros((10, tuning.states))
        witnesses[tuning.tenths, truth] = 1
        experts[LABEL_SHARES, -1] = share_ratios(witnesses.sum(axis=0), np.array(pool.shares))
        leaning = np.tile(weights, (len(_LEANS), 1))
        leaning[:, LABEL_SHARES] = _LEANS * sum(pool.general[:2])
        beliefs = tuning.given_at_labels(pooled_likelihoods(at_events(tuning, experts), leaning))
        missed = np.maximum(_CONTENT - beliefs[np.arange(len(truth)), :, truth], 0)
        counted = 1 / np.bincount(tuning.tenths)[tuning.tenths]
        lean = int(np.argmin(counted @ missed + _LEANING_COST * _LEANS**2))
        unleaned = tuning.smooth(pooled_likelihoods(at_events(tuning, experts), weights[None]))
        if (truth == prevailing(unleaned[:, 0], pool)).all():  # cues and labels tell one story
            lean = max(lean, len(_LEANS) // 2)
        weights = leaning[lean]
        leaned = tuning.smooth(pooled_likelihoods(at_events(tuning, experts), weights[None]))
        found = unleaned[tuning.labelled, 0, truth].mean() > 0.5
        chance = np.prod(leaned[:, 0].mean(axis=0) ** witnesses.sum(axis=0))
        if found and truth.min() == truth.max() and chance < _PICKED:
            weights = general_weights(pool)
    return as_candidate(tuning, experts, weights)


def _coverage(tuning: Tuning, pool: Pool) -> float:
    """The share of the recording's tenths that have labels; and less if it is a fragment."""
    whole = min(len(tuning.evidence) / (FRAGMENT * pool.length), 1.0)
    return len(set(tuning.tenths)) / 10 * whole


def _adapted_weights(tuning: Tuning, pool: Pool) -> np.ndarray:
    """Labels from a part of a recording may say little of the rest, and have their own weights.

    All were evolved on whole recordings, so an unfinished one goes only halfway from the general.
    """
    spread = np.interp(_coverage(tuning, pool), _BUNCHED_TO_SPREAD, (0.0, 1.0))
    own = spread * np.array(pool.adapted) + (1 - spread) * np.array(pool.bunched or pool.adapted)
    share = np.interp(len(tuning.evidence) / pool.length, _UNFINISHED_TO_WHOLE, (0.5, 1.0))
    return share * own + (1 - share) * general_weights(pool)


def from_every_label(tuning: Tuning, pool: Pool) -> Candidates:
    """The recipe's own pool, with no guard and no evolution."""
    if not shows_change(tuning.labels):
        return cautious(tuning, pool)
    experts = own_experts(tuning, pool, np.ones((len(tuning.labelled), 1), bool))
    return as_candidate(tuning, experts[0], _adapted_weights(tuning, pool))


def _rebalanced(adapted: np.ndarray) -> np.ndarray:
    """Weights that take the states' shares from the labels, and not from the known contexts."""
    weights = adapted.copy()
    weights[LABEL_SHARES] = weights[[TABLES, SCORES, LABELLED]].sum()
    weights[[SELF_TRAINED, USUAL_SHARES]] = 0
    return weights


def _tempered(tuning: Tuning, relearnt: Candidates, folds: np.ndarray) -> Candidates:
    """The last candidate, weighed as lightly as labels allow that the others had not seen."""
    truth, labels = tuning.labels[tuning.labelled], np.arange(len(folds))
    tried = [relearnt._replace(weights=relearnt.weights * temper) for temper in _TEMPERS]
    fits = [-np.log(tuning.at_labels(each)[labels, folds, truth] + 1e-9).mean() for each in tried]
    lightest = np.flatnonzero(np.array(fits) <= min(fits) + _AS_GOOD)[-1]
    return tried[lightest].take([guard.FOLDS])


def adapt_by_pool(tuning: Tuning, unadapted: np.ndarray, random: np.random.Generator) -> Chosen:
    """`unadapted` holds the general model's beliefs (event, state) from the cues alone."""
    recipe, count = tuning.network.recipe, len(tuning.labelled)
    pool, general = recipe.pool, tuning.candidate_of(tuning.network)
    assert pool
    if not shows_change(tuning.labels):
        return Chosen(REBALANCED if count else RECALIBRATED, Evolved(cautious(tuning, pool)), {})

    folds, truth = guard.folds_of(count), tuning.labels[tuning.labelled]
    clamped = folds[:, None] != np.arange(guard.FOLDS + 1)  # the last column heeds every label
    experts = own_experts(tuning, pool, clamped)
    scores = [at_events(tuning, each) for each in experts[:-1]]

    def held_out(weights: np.ndarray) -> np.ndarray:
        """Beliefs (label, candidate, state), each by experts that have not seen that label."""
        found = np.empty((count, len(weights), tuning.states))
        for fold, each in enumerate(scores):
            beliefs = tuning.given_at_labels(pooled_likelihoods(each, weights))
            found[folds == fold] = beliefs[folds == fold]
        return found

    usual = _adapted_weights(tuning, pool)
    starts = {RECALIBRATED: usual, REBALANCED: _rebalanced(usual)}
    beliefs = dict(zip(starts, held_out(np.array([*starts.values()])).swapaxes(0, 1), strict=True))
    relearnt = guard.relearnt(tuning, general, recipe, clamped)
    beliefs[RELEARNT] = tuning.at_labels(relearnt)[np.arange(count), folds]
    beliefs["general"] = unadapted[tuning.labelled]
    one_hot = np.eye(tuning.states)[truth]
    name, errors = guard.best(beliefs, one_hot, tuning.tenths, RECALIBRATED, _TELLING_LEAD)
    if name == "general":
        return Chosen(name, Evolved(general), errors)
    if name == RELEARNT:
        return Chosen(name, Evolved(_tempered(tuning, relearnt, folds)), errors)

    # Labels bunch in time, so their shares are no guide, unless the guard has just found them one.
    worth = np.ones(count)
    if name == RECALIBRATED:
        worth = np.array(pool.shares)[truth] / (np.bincount(truth)[truth] + _RARE)

    penalty = _PENALTY / min(count, 100) * _coverage(tuning, pool) ** -3

    def loss(steps: np.ndarray) -> np.ndarray:
        found = held_out(stepped(starts[name], steps))
        fit = losses(found, truth, worth / worth.sum(), pool.measure)
        return fit + penalty * (steps**2).sum(axis=1)

    best, progress = np.zeros(len(pool.adapted)), tuple[float, ...]()
    if len(tuning.evidence) * tuning.states <= _MOST_SCORES:
        best, progress = evolve(loss, np.full(len(best), 0.1), _GENERATIONS, random)
    weights = stepped(starts[name], best[None])[0]
    return Chosen(name, Evolved(as_candidate(tuning, experts[-1], weights), progress), errors)
