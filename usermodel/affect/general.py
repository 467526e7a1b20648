"""The general model: shared transitions, and cue tables trained to tell the states apart.

Counted tables would take correlated cues as independent witnesses. So the tables are those of a
penalised logistic regression, which the network can hold exactly: a normalised table for each cue,
and a bias for each state.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from usermodel.affect.frame import LABEL
from usermodel.engine import Evidence, median_gap, smooth
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning
from usermodel.learning.em import Effort, Learner
from usermodel.learning.priors import Priors
from usermodel.model.network import Network
from usermodel.model.variable import Variable

_PENALTY = 30.0  # on the tables' logs, at `_MANY` labelled events or more
_MANY, _MOST_EVENTS = 2000, 10_000
_SPARSE = 0.5  # the share of labelled periods under which the cues would outvote the labels
_SMOOTHNESS = 0.2  # the share of a number's bins over which its effect changes little


def with_transitions(network: Network, evidence: Evidence) -> Network:
    """The network with the label's transitions and start, and counted tables for its cues."""
    priors = Priors(network, evidence)
    counted = Learner(priors, evidence, Effort(20, 1e-4, None)).run(priors.start).network
    is_sparse = np.mean(evidence.values[LABEL] >= 0) < _SPARSE
    return _at_label_shares(counted, evidence) if is_sparse else counted


def _at_label_shares(network: Network, evidence: Evidence) -> Network:
    """The network with transitions that visit each state as often as the labels do.

    Between sparse labels, EM spends a rare state on whatever splits the cues best, and so makes it
    common. Scaling the moves to and from a state by opposite roots of a ratio scales its share by
    that ratio.
    """
    found = smooth(network, evidence, [LABEL]).targets[LABEL].probabilities.mean(axis=1)
    roots = np.sqrt(label_shares(network, evidence) / found)
    moves = np.asarray(network[LABEL].transition) * np.outer(1 / roots, roots)
    moves /= moves.sum(axis=1, keepdims=True)
    start = np.asarray(network[LABEL].table) * roots**2
    label = replace(network[LABEL], transition=moves, table=start / start.sum())
    return network.with_variables([label])


def label_shares(network: Network, evidence: Evidence) -> np.ndarray:
    labels = evidence.values[LABEL]
    counts = np.bincount(labels[labels >= 0], minlength=network[LABEL].size) + 0.5
    return counts / counts.sum()


def usual_stay(network: Network, shares: np.ndarray, longest: int) -> float:
    """The periods for which the label stays, by its transitions."""
    leaving = shares @ (1 - np.diagonal(np.asarray(network[LABEL].transition)))
    return float(np.clip(1 / max(leaving, 1e-9), 2, max(longest, 2)))


def usual_gap(network: Network, evidence: Evidence) -> float:
    """The median time between rows, or infinity if there is none."""
    return median_gap(replace(network, session_gap=np.inf), evidence) or np.inf


def _basis(cue: Variable) -> np.ndarray:
    """Maps independent parameters to effects, which are alike in neighbouring bins."""
    covariance = np.eye(cue.size)
    if cue.bins is not None:
        places = np.arange(bins := len(np.asarray(cue.bins)) + 1)
        near = np.exp(-0.5 * ((places[:, None] - places) / (_SMOOTHNESS * bins)) ** 2)
        covariance[:bins, :bins] = near + 0.01 * np.eye(bins)
    return np.linalg.cholesky(covariance * (1 if cue.bins else 4))


def discriminative(
    network: Network, evidence: Evidence, cues: Sequence[str], redundancy: float
) -> Network:
    """The network with each cue's table, and the label's bias, fitted to the labelled events.

    So many events as `redundancy` are worth one.
    """
    every = 1 + len(evidence) // _MOST_EVENTS
    evidence, redundancy = evidence[np.arange(0, len(evidence), every)], max(redundancy / every, 1)
    tuning = Tuning(network, evidence, cues, LABEL, biased=True)
    one_hot, states = tuning.one_hot[tuning.labelled][:, :-1], tuning.states
    by_value, truth = one_hot.T.tocsr(), np.eye(states)[tuning.labels[tuning.labelled]]
    basis = sparse.block_diag([_basis(network[name]) for name in cues], "csr")
    overall = tuning.map_estimate(by_value.sum(axis=1)[None, :, None], pseudo_counts=0.5)
    penalty = _PENALTY * redundancy * min(1.0, len(truth) / redundancy / _MANY) ** 0.5

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        effects = basis @ flat[states:].reshape(-1, states)
        return tuning.normalised(overall + effects)[0][0], flat[:states]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs, bias = unpacked(flat)
        found = log_softmax(one_hot @ logs + bias, axis=1)
        errors = np.exp(found) - truth
        slope = by_value @ errors
        slope -= np.exp(logs) * np.add.reduceat(slope, tuning.starts)[tuning.leaf_of]
        gradient = [errors.sum(axis=0) + bias, (basis.T @ slope).ravel() + penalty * flat[states:]]
        size = bias @ bias + penalty * flat[states:] @ flat[states:]
        return size / 2 - (truth * found).sum(), np.concatenate(gradient)

    start, options = np.zeros(states * (basis.shape[0] + 1)), {"maxiter": 100, "ftol": 1e-7}
    logs, bias = unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
    bias = bias - np.log(label_shares(network, evidence))  # the transitions already hold these
    return tuning.network_of(Candidates(logs[None], np.ones((1, len(cues))), bias[None]))
