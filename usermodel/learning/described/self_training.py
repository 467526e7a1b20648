"""Guessing each event's state from the descriptions, and learning from those guesses in turn.

Plain EM would drift from the described goals to whatever best explains the words, such as the
stages of a dialogue. So the descriptions keep their say in every round, and a text learns from
what the other events of its goal say of it, not from its own earlier guess.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from usermodel.engine import Beliefs, Evidence, Marginals
from usermodel.learning.described.texts import Learnt, TextCue
from usermodel.learning.em import Effort, Learner
from usermodel.learning.priors import Priors
from usermodel.model.network import Network
from usermodel.model.text import ScoredTexts

ROUNDS = 15
_LONE_ROUNDS = 4  # where texts have only their own guesses to learn from, and soon drift
_FEW = 15  # events for each state, at which such guesses count half
_EVENING = 0.65
_STEPS = 20  # of EM on how long the variable lasts


class Scored:
    """A sample in which some texts are only their scores, which may be set again and again.

    `rows` has, by cue, the number of each event's text, or -1.
    """

    def __init__(self, evidence: Evidence, rows: Mapping[str, np.ndarray], states: int) -> None:
        nowhere, self._states = np.zeros(len(evidence), np.int64), states
        self._texts = {
            name: ScoredTexts(
                nowhere,
                nowhere,
                np.zeros(0, np.int32),
                each.astype(np.int32),
                np.zeros((each.max(initial=-1) + 1, states)),
            )
            for name, each in rows.items()
        }
        self.evidence = replace(evidence, values={**evidence.values, **self._texts})

    def set(self, scores: Sequence[np.ndarray]) -> None:
        for texts, new in zip(self._texts.values(), scores, strict=True):
            texts.scores[...] = new

    def by_event(self, network: Network, scores: Sequence[np.ndarray]) -> np.ndarray:
        """The weighted sum (event, state) of the cues' scores."""
        total = np.zeros((len(self.evidence), self._states))
        for (name, texts), each in zip(self._texts.items(), scores, strict=True):
            padded = np.vstack([each, np.zeros(self._states)])
            total += (float(network[name].weight or 0) * padded)[texts.rows]
        return total

    def part(self, events: np.ndarray) -> "tuple[Scored, list[np.ndarray]]":
        """Some events with their texts numbered afresh, and by cue the texts' numbers here."""
        rows, used = {}, []
        for name, texts in self._texts.items():
            own = texts.rows[events]
            used.append(np.unique(own[own >= 0]))
            rows[name] = np.where(own >= 0, np.searchsorted(used[-1], own), -1)
        return Scored(self.evidence[events], rows, self._states), used


def self_trained(
    priors: Priors,
    start: Network,
    name: str,
    sample: Scored,
    cues: Sequence[TextCue],
    described: Sequence[np.ndarray],
    threads: int | None,
    advance: Callable[[float], None],
) -> tuple[Network, np.ndarray]:
    """The network with how the variable moves, and each event's share (event, state) in each."""
    evidence, size = sample.evidence, start[name].size
    sample.set(described)
    network = _moving(priors, start, name, evidence, threads)
    shares = Learner(priors.only(name, ["table"]), evidence, Effort(1, 0.0, threads))
    smoother = Marginals(network, evidence, "smooth", [name], threads)
    posterior, labelled = np.empty((len(evidence), size)), evidence.present(start[name])
    learnt: list[np.ndarray] = [np.zeros_like(each) for each in described]
    anchored = sample.by_event(network, described)

    def keep(beliefs: Beliefs) -> None:
        posterior[beliefs.rows] = beliefs.probabilities[0]

    for turn in range(1 if labelled.all() else ROUNDS):
        sample.set([one + other for one, other in zip(described, learnt, strict=True)])
        network = _evened(shares.run(network).network, priors, name)
        smoother.visit(network, keep, again=True)
        own = sample.by_event(network, learnt)
        guesses, informed = _cavity(posterior, own, own + anchored)
        guesses *= informed + (1 - informed) * len(evidence) / (len(evidence) + _FEW * size)
        guesses[labelled] = posterior[labelled]
        learnt = [_learnt_scores(cue, cue.learn(guesses)) for cue in cues]
        advance(1 / ROUNDS)
        if turn + 1 >= _LONE_ROUNDS and informed.mean() < 0.3:
            break
    return network, guesses


def _learnt_scores(cue: TextCue, learnt: Learnt) -> np.ndarray:
    return cue.word_scores(learnt) + cue.linear_scores(learnt)


def _moving(
    priors: Priors, start: Network, name: str, evidence: Evidence, threads: int | None
) -> Network:
    """With how long a state lasts, by the descriptions alone.

    Words that were learnt under a guess of that would only confirm it.
    """
    learner = Learner(priors.only(name, ["forgetting"]), evidence, Effort(_STEPS, 1e-4, threads))
    return learner.run(start).network if learner.priors.outcomes else start


def _evened(network: Network, priors: Priors, name: str) -> Network:
    """With a root of the shares so far, or the common states would swallow the rare ones."""
    variable = network[name]
    if variable.table is None or priors.given[name].table is not None:
        return network
    roots = (variable.table * variable.counts["table"][..., None] + 5) ** _EVENING
    return network.with_variables([replace(variable, table=roots / roots.sum(-1, keepdims=True))])


def _cavity(
    posterior: np.ndarray, learnt: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior without an event's own learnt scores, as far as other events speak for it.

    How far that is, from 0 to 1, comes second.
    """
    logs = np.log(np.maximum(posterior, 1e-300))
    context = softmax(logs - own, axis=1)
    informed = np.minimum(abs(context - context.mean(axis=0)).sum(axis=1, keepdims=True), 1)
    return softmax(logs - informed * learnt, axis=1) * (posterior > 0), informed
