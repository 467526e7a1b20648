"""The published ways to adapt an HMM's observation probabilities over shared transitions.

They follow sections 4.2.1 and 4.2.2 of "Lightweight Adaptation of Classifiers to Users and
Contexts: Trends of the Emerging Domain".
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from usermodel.engine import independent_runs
from usermodel.errors import UserModelError
from usermodel.extras import need
from usermodel.learning.adaptation.evolution import Evolved, evolve_tables
from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning
from usermodel.learning.em import run_em
from usermodel.model.forgetting import with_redrawing

_ITERATIONS = 20
_SMOOTHING = 1e-3  # of the general tables, so that Baum-Welch rules out no unseen value

Random = np.random.Generator


def _em(
    tuning: Tuning, start: Candidates, e_step: Callable[[Candidates], np.ndarray], strength: float
) -> Evolved:
    """EM on the tables, with those of `start` as a prior worth `strength` events a row."""
    m_step = partial(tuning.m_step, pseudo_counts=strength * np.exp(start.logs))
    return Evolved(run_em(start, e_step, m_step, _ITERATIONS))


def _conventional(start: Candidates) -> Candidates:
    return Candidates(start.logs, np.ones_like(start.weights), np.zeros_like(start.bias))


def baum_welch(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Conventional Baum-Welch, which uses no labels."""
    no_labels = np.zeros((len(tuning.labelled), 1), bool)
    return _em(tuning, _conventional(start), partial(tuning.e_step, clamped=no_labels), _SMOOTHING)


def through_hmmlearn(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """The same, with hmmlearn's forward-backward pass, as an independent baseline."""
    smooth = hmmlearn_smoother(tuning)

    def e_step(candidate: Candidates) -> np.ndarray:
        likelihoods = np.maximum(tuning.likelihoods(candidate)[:, 0], 1e-300)
        return tuning.expected_counts(smooth(np.log(likelihoods))[:, None])

    return _em(tuning, _conventional(start), e_step, _SMOOTHING)


def hmmlearn_smoother(
    tuning: Tuning, implementation: str = "log"
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from log-likelihoods to posteriors, both (event, state)."""
    state = tuning.network[tuning.target]
    has_extras = state.parents or state.effects or state.half_life != np.inf or state.steps_on
    plain_chain = state.previous == (state.name,) and not has_extras
    shown = [
        v for v in tuning.network.variables.values() if v.past or v.name in tuning.evidence.values
    ]
    other_evidence = {v.name for v in shown if not v.is_input} - {state.name, *tuning.leaves}
    if not plain_chain or other_evidence or len(tuning.scope) > 1:
        raise UserModelError("hmmlearn takes only a plain HMM whose cues are all being adapted.")
    runs = independent_runs(tuning.network, tuning.evidence)
    peer: Any = need("hmmlearn.base", "hmmlearn").BaseHMM(state.size, implementation=implementation)
    peer.startprob_ = state.table
    peer.transmat_ = with_redrawing(state.transition, state.table, state.keep or 0)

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
    if tuning.biased:
        start = start._replace(bias=np.zeros_like(start.bias))
    e_step = partial(tuning.e_step, clamped=np.ones((len(tuning.labelled), 1), bool))
    return _em(tuning, start, e_step, tuning.network.recipe.strength)


def _alone(tuning: Tuning, start: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The belief (value, state) from each value alone, and its count (value, state) at labels."""
    beliefs = tuning.target_marginal(np.exp(start.logs[0]))
    truth = np.eye(tuning.states)[tuning.labels[tuning.labelled]]
    totals = np.maximum(beliefs.sum(axis=1, keepdims=True), 1e-300)
    return beliefs / totals, (tuning.one_hot[tuning.labelled].T @ truth)[:-1]


def _reweighted(start: Candidates, merits: np.ndarray) -> Evolved:
    return Evolved(start._replace(weights=start.weights * merits / merits.mean()))


def by_accuracy(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Weigh each cue by its own accuracy on the labels."""
    beliefs, counts = _alone(tuning, start)
    hits = np.add.reduceat(counts[np.arange(len(counts)), beliefs.argmax(axis=1)], tuning.starts)
    tries = np.add.reduceat(counts.sum(axis=1), tuning.starts)
    return _reweighted(start, (hits + 1) / (tries + 2))


def by_entropy(tuning: Tuning, start: Candidates, random: Random) -> Evolved:
    """Weigh each cue by the inverse of its own belief's mean entropy, which needs no labels."""
    beliefs, uses = _alone(tuning, start)[0], tuning.one_hot.sum(axis=0)[:-1] + 1e-9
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
