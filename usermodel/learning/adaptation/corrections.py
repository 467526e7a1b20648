"""What a context's labels add to the general model: a logistic regression on its mistakes.

Counted tables take each cue alone. This fits all the ordered cues together, with the general
model's log-odds as an offset, so it moves only where that model missed the labels.
"""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from usermodel.learning.adaptation.tunable_leaves import Tuning

_PRIOR_VARIANCE = 100.0  # of the correction to a typical event's log-odds
_MOST_LABELS, _STEPS = 100, 40


def _standard_ranks(tuning: Tuning, cues: np.ndarray) -> sparse.csr_array:
    """A map (value, leaf) from the values of numbers and flags to their standardised places."""
    places = np.arange(tuning.sizes.sum()) - tuning.starts[tuning.leaf_of]
    edges = (tuning.network[name].bins for name in tuning.leaves)
    ordered = np.array([0 if each is None else np.size(each) + 1 for each in edges])
    ordered = np.where(tuning.sizes == 2, 2, ordered) * cues
    counts = tuning.one_hot.sum(axis=0)[:-1] * (places < ordered[tuning.leaf_of])

    def mean(amounts: np.ndarray) -> np.ndarray:
        sums, totals = (np.add.reduceat(each, tuning.starts) for each in (counts * amounts, counts))
        return (sums / np.maximum(totals, 1))[tuning.leaf_of]

    centred = (places - mean(places)) * (places < ordered[tuning.leaf_of])
    standard = centred / np.sqrt(np.maximum(mean(centred**2), 0.1))
    return sparse.csr_array((standard, (np.arange(len(places)), tuning.leaf_of)))


def corrections(
    tuning: Tuning, cues: np.ndarray, log_odds: np.ndarray, clamped: np.ndarray
) -> np.ndarray:
    """Logs (variant, value, state), for each column of the labels (label, variant) that count.

    `cues` marks the leaves to use, and `log_odds` (label, state) are the general model's.
    """
    some = np.arange(0, len(clamped), 1 + len(clamped) // _MOST_LABELS)
    events, ranks = tuning.labelled[some], _standard_ranks(tuning, cues)
    features = (tuning.one_hot[events][:, :-1] @ ranks).toarray()
    variance = _PRIOR_VARIANCE / max(int(np.count_nonzero(abs(ranks).sum(axis=0))), 1)
    counted = clamped[some].T[:, :, None]
    gram = variance * (features @ features.T) * counted * counted.swapaxes(1, 2)
    # In the dual, with the curvature of the softmax bounded by a half, so each step gains.
    step = np.linalg.inv(np.eye(len(some)) + gram / 2)
    truth = np.eye(tuning.states)[tuning.labels[events]]
    duals = np.zeros((clamped.shape[1], *truth.shape))
    for _ in range(_STEPS):
        missed = counted * (truth - softmax(log_odds[some] + gram @ duals, axis=-1))
        duals += step @ (missed - duals)
    return np.array([ranks @ (variance * features.T @ each) for each in duals])
