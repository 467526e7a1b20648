"""Observation probabilities as a log-linear pool of experts, each a table of log-likelihoods.

Two experts come from the known contexts, and five from the context at hand. Given them, any
weighting is scored in one pass, which is what lets evolution search the weights.
"""

from functools import cache

import numpy as np

from usermodel.learning.adaptation.corrections import corrections
from usermodel.learning.adaptation.population import FLOOR
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning
from usermodel.model.schema import Pool

# The general tables; the scores of trees or a classifier; the labels' corrections to those two;
# tables counted at the labels; tables counted at every event, by EM; a bias towards the usual
# shares; and one towards the labels'.
EXPERTS = 7
TABLES, SCORES, CORRECTIONS, LABELLED, SELF_TRAINED, USUAL_SHARES, LABEL_SHARES = range(EXPERTS)

_LABELLED_PRIOR, _SELF_TRAINED_PRIOR, _SHARES_PRIOR = 5.0, 20.0, 8.0  # in events
_SMOOTHNESS = 1 / 12  # the share of a number's bins over which a count is spread
_WORKING_WEIGHT = 0.2  # of a counted expert, while the later ones are being found
_BALANCING_ROUNDS, _BALANCING_GAIN, _EM_ROUNDS = 5, 0.15, 2


def general_experts(tuning: Tuning, pool: Pool) -> np.ndarray:
    """Logs (expert, value, state) of the general network. The last value stands for the bias."""
    logs = tuning.candidate_of(tuning.network).logs[0]
    logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -100)
    scored = np.isin(tuning.leaves, pool.scores)[tuning.leaf_of]
    experts = np.zeros((EXPERTS, len(logs) + 1, tuning.states))
    experts[TABLES, :-1][~scored], experts[SCORES, :-1][scored] = logs[~scored], logs[scored]
    experts[[TABLES, SCORES], -1] = pool.offsets
    return experts


def own_experts(tuning: Tuning, pool: Pool, clamped: np.ndarray) -> np.ndarray:
    """All the experts (variant, expert, value, state), for each column of `clamped` labels."""
    experts = np.repeat(general_experts(tuning, pool)[None], clamped.shape[1], axis=0)
    usual, truth = np.array(pool.shares), np.eye(tuning.states)[tuning.labels[tuning.labelled]]
    at_labels = np.zeros((len(tuning.evidence), clamped.shape[1], tuning.states))
    at_labels[tuning.labelled] = clamped[:, :, None] * truth[:, None]
    experts[:, LABELLED, :-1] = _counted(tuning, pool, at_labels, _LABELLED_PRIOR)
    experts[:, LABEL_SHARES, -1] = share_ratios(clamped.T @ truth, usual)
    general = np.average(experts[0, [TABLES, SCORES]], 0, np.add(pool.general[:2], 1e-9))
    log_odds = tuning.one_hot[tuning.labelled] @ general + np.log(usual)
    cues = ~np.isin(tuning.leaves, pool.scores)
    experts[:, CORRECTIONS, :-1] = corrections(tuning, cues, log_odds, clamped)

    weights = np.zeros(EXPERTS)
    weights[[TABLES, SCORES]] = pool.general[:2]
    weights[[LABELLED, SELF_TRAINED, USUAL_SHARES]] = [_WORKING_WEIGHT * pool.scale] * 2 + [1.0]

    def posterior() -> np.ndarray:
        pooled = np.tensordot(experts, weights, (1, 0))
        return tuning.smooth(likelihoods_of(at_events(tuning, pooled)), clamped)

    gain = _BALANCING_GAIN * pool.scale / np.sqrt(usual * (1 - usual) + 0.01)
    for _ in range(_BALANCING_ROUNDS):
        experts[:, USUAL_SHARES, -1] += gain * (usual - posterior().mean(axis=0))
    for _ in range(_EM_ROUNDS):
        experts[:, SELF_TRAINED, :-1] = _counted(tuning, pool, posterior(), _SELF_TRAINED_PRIOR)
    # Part of a recording need not have the shares of a whole one.
    experts[:, USUAL_SHARES] *= min(len(tuning.evidence) / pool.length, 1.0)
    return experts


def share_ratios(counts: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The log of each state's share of these counts of labels, over its usual share."""
    shares = (counts + _SHARES_PRIOR * usual) / (counts.sum(axis=-1, keepdims=True) + _SHARES_PRIOR)
    return np.log(shares / usual)


def _counted(tuning: Tuning, pool: Pool, posterior: np.ndarray, prior: float) -> np.ndarray:
    """Log-ratios (variant, value, state) of each cue's counted table to its overall shares.

    Cues repeat each other, so their sum is divided by the root of their number.
    """
    counts = tuning.expected_counts(posterior)
    cues = ~np.isin(tuning.leaves, pool.scores)
    for name, start in zip(tuning.leaves, tuning.starts, strict=True):
        if (edges := tuning.network[name].bins) is not None:
            bins = counts[:, start : start + np.size(edges) + 1]
            bins[...] = _spreading(bins.shape[1]) @ bins
    overall = tuning.map_estimate(counts.sum(axis=-1, keepdims=True), 1e-3)
    ratios = tuning.map_estimate(counts, prior * np.exp(overall)) - overall
    return ratios * cues[tuning.leaf_of, None] / np.sqrt(max(cues.sum(), 1))


@cache
def _spreading(bins: int) -> np.ndarray:
    places = np.arange(bins)
    near = np.exp(-0.5 * ((places[:, None] - places) / (_SMOOTHNESS * bins)) ** 2)
    return near / near.sum(axis=0)


def at_events(tuning: Tuning, logs: np.ndarray) -> np.ndarray:
    """Log-likelihoods (event, ..., state) from logs (..., value, state)."""
    by_value = np.moveaxis(logs, -2, 0)
    return (tuning.one_hot @ by_value.reshape(len(by_value), -1)).reshape(-1, *by_value.shape[1:])


def likelihoods_of(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), FLOOR))


def as_candidate(tuning: Tuning, experts: np.ndarray, weights: np.ndarray) -> Candidates:
    """One pool as normalised tables, with what normalising takes from each state in its bias."""
    pooled = np.tensordot(weights[:EXPERTS], experts, 1)
    logs, bias = pooled[:-1], pooled[-1] + weights[EXPERTS:]
    overall = tuning.map_estimate(tuning.one_hot.sum(axis=0)[None, :-1, None], 0.5)
    logs, log_totals = tuning.normalised(overall + logs - logs.max(axis=1, keepdims=True))
    taken = tuning.presence @ log_totals[0]
    return Candidates(logs, np.ones((1, len(tuning.leaves))), (bias + taken)[None])
