"""The published ways to adapt an HMM's observation probabilities over shared transitions.

They follow sections 4.2.1 and 4.2.2 of "Lightweight Adaptation of Classifiers to Users and
Contexts: Trends of the Emerging Domain".
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from usermodel.engine import independent_runs
from usermodel.errors import UserModelError
from usermodel.extras import need
from usermodel.learning.adaptation.evolution import Evolved, evolve_tables
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning

_ITERATIONS = 20
_SMOOTHING = 1e-3  # of the general tables, so that Baum-Welch rules out no unseen value

Random = np.random.Generator


def _em(tuning: Tuning, start: Candidates, strength: float, labelled: bool) -> Candidates:
    heeded, prior = np.full((len(tuning.labelled), 1), labelled), strength * np.exp(start.logs)
    for _ in range(_ITERATIONS):
        counts = tuning.counts(tuning.smooth(tuning.likelihoods(start), heeded))
        start = start._replace(logs=tuning.reestimated(counts, prior))
    return start


def _conventional(start: Candidates) -> Candidates:
    return Candidates(start.logs, np.ones_like(start.weights), np.zeros_like(start.bias))


def baum_welch(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Conventional Baum-Welch, which uses no labels."""
    return Evolved(_em(tuning, _conventional(start), _SMOOTHING, labelled=False))


def through_hmmlearn(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """The same, with hmmlearn's forward-backward pass, as an independent baseline."""
    candidate = _conventional(start)
    peer, prior = hmmlearn_smoother(tuning), _SMOOTHING * np.exp(start.logs)
    for _ in range(_ITERATIONS):
        posterior = peer(np.log(np.maximum(tuning.likelihoods(candidate)[:, 0], 1e-300)))[:, None]
        candidate = candidate._replace(logs=tuning.reestimated(tuning.counts(posterior), prior))
    return Evolved(candidate)


def hmmlearn_smoother(
    tuning: Tuning, implementation: str = "log"
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from log-likelihoods to posteriors, both (event, state)."""
    state = tuning.network[tuning.target]
    plain = state.previous == (state.name,) and not (
        state.parents or state.forgets or state.steps_on
    )
    if (
        not plain
        or set(tuning.evidence.values) - {state.name, *tuning.leaves}
        or len(tuning.scope) > 1
    ):
        raise UserModelError("hmmlearn takes only a plain HMM whose cues are all being adapted.")
    runs = independent_runs(tuning.network, tuning.evidence)
    peer: Any = need("hmmlearn.base", "hmmlearn").BaseHMM(state.size, implementation=implementation)
    peer.startprob_, peer.transmat_ = state.table, state.transition

    def smooth(logs: np.ndarray) -> np.ndarray:
        peer._compute_log_likelihood = lambda rows: logs[rows[:, 0]]  # its hook for emissions
        posterior = np.empty_like(logs)
        posterior[runs.rows] = peer.predict_proba(runs.rows[:, None], np.diff(runs.starts))
        return posterior

    return smooth


def cascaded(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Baum-Welch on the unlabelled rows, and then evolution against the errors on the labels."""
    return transfer(tuning, baum_welch(tuning, start, random).candidate, random)


def transfer(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Evolution of another model's probabilities against the errors on the labels."""
    return evolve_tables(tuning, start, random) if len(tuning.labelled) else Evolved(start)


def maximum_a_posteriori(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """EM with the labels clamped, and the general tables as its prior."""
    unbiased = start._replace(bias=start.bias * (not tuning.biased))
    return Evolved(_em(tuning, unbiased, tuning.network.recipe.strength, labelled=True))


def _alone(tuning: Tuning, start: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The belief (value, state) from each value alone, and its count (value, state) at labels."""
    beliefs = tuning.of_target(np.exp(start.logs[0]))
    truth = np.eye(tuning.states)[tuning.labels[tuning.labelled]]
    totals = np.maximum(beliefs.sum(axis=1, keepdims=True), 1e-300)
    return beliefs / totals, (tuning.seen[tuning.labelled].T @ truth)[:-1]


def _reweighted(start: Candidates, merits: np.ndarray) -> Evolved:
    return Evolved(start._replace(weights=start.weights * merits / merits.mean()))


def by_accuracy(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Weigh each cue by its own accuracy on the labels."""
    beliefs, counts = _alone(tuning, start)
    hits = np.add.reduceat(counts[np.arange(len(counts)), beliefs.argmax(axis=1)], tuning.starts)
    return _reweighted(start, (hits + 1) / (np.add.reduceat(counts.sum(axis=1), tuning.starts) + 2))


def by_entropy(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Weigh each cue by the inverse of its own belief's mean entropy, which needs no labels."""
    beliefs, uses = _alone(tuning, start)[0], tuning.seen.sum(axis=0)[:-1] + 1e-9
    entropies = -(beliefs * np.log(np.maximum(beliefs, 1e-300))).sum(axis=1)
    mean = np.add.reduceat(uses * entropies, tuning.starts) / np.add.reduceat(uses, tuning.starts)
    return _reweighted(start, 1 / np.maximum(mean, 0.01))


METHODS: dict[str, Callable[[Tuning, Candidates, Random], Evolved]] = {
    "baum_welch": baum_welch,
    "hmmlearn": through_hmmlearn,
    "cascaded": cascaded,
    "transfer": transfer,
    "map": maximum_a_posteriori,
    "accuracy": by_accuracy,
    "entropy": by_entropy,
}
