"""Guessing each event's state from the descriptions, and learning from those guesses in turn.

Plain EM would drift from the described goals to whatever best explains the words, such as the
stages of a dialogue. So the descriptions keep their say in every round, and a text never learns
from its own earlier guess.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from usermodel.engine import Beliefs, Evidence, Marginals
from usermodel.learning.described.left_out import log
from usermodel.learning.described.shares import balance_of, under_own_shares
from usermodel.learning.described.texts import Learnt, TextCue
from usermodel.learning.em import Effort, Learner
from usermodel.learning.priors import Priors
from usermodel.model.descriptions import catch_all_of
from usermodel.model.network import Network
from usermodel.model.text import ScoredTexts

ROUNDS = 15
_FEW_ROUNDS = 4  # where guesses have little to bear them out, and soon drift
_LITTLE = 0.1  # how far other events must speak for an event, on average, to be its company
_STRAY = 0.6  # of a guess, is what the catch-all's counts, or it would adopt part of some goal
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


class Guesser:
    """Smooths a sample again and again, under new scores of its texts."""

    def __init__(
        self,
        priors: Priors,
        start: Network,
        name: str,
        sample: Scored,
        described: Sequence[np.ndarray],
        threads: int | None,
    ) -> None:
        evidence = sample.evidence
        sample.set(described)
        self.network = _moving(priors, start, name, evidence, threads)
        self.sample, self.labelled = sample, evidence.present(start[name])
        self.labels = evidence.values.get(name, np.full(len(evidence), -1))
        self.prior = np.full(start[name].size, 1 / start[name].size)
        self._priors, self._name, self._described = priors, name, described
        self._shares = Learner(priors.only(name, ["table"]), evidence, Effort(1, 0.0, threads))
        self._smoother = Marginals(self.network, evidence, "smooth", [name], threads)

    def posterior(self, scores: Sequence[np.ndarray], learn_shares: bool = True) -> np.ndarray:
        found = np.empty((len(self.labelled), self.network[self._name].size))

        def keep(beliefs: Beliefs) -> None:
            found[beliefs.rows] = beliefs.probabilities[0]

        self.sample.set(scores)
        if learn_shares:
            self.network = _evened(self._shares.run(self.network).network, self._priors, self._name)
        self._smoother.visit(self.network, keep, again=True)
        return found

    def expect(self, prior: np.ndarray) -> None:
        """Take these shares of the states, unless the user or an earlier fit gave some."""
        self.prior, variable = prior, self.network[self._name]
        if variable.table is not None and self._priors.given[self._name].table is None:
            table = np.full(variable.table.shape, prior)
            self.network = self.network.with_variables([replace(variable, table=table)])

    def has_company(self) -> bool:
        """Whether other events say anything of the unlabelled ones, by the descriptions."""
        own = self.sample.by_event(self.network, self._described)
        informed = _informed(self.posterior(self._described, learn_shares=False), own)
        return bool(self.labelled.all() or informed[~self.labelled].mean() > _LITTLE)


def described_scores(cues: Sequence[TextCue], labels: np.ndarray) -> list[np.ndarray]:
    return [cue.described_scores(cue.anchored(labels)) for cue in cues]


def by_other_events(
    guesser: Guesser,
    cues: Sequence[TextCue],
    advance: Callable[[float], None],
) -> np.ndarray:
    """Each event's share (event, state) in each state, by what the events around it say.

    This is for a state that changes, where small talk would otherwise stick to some one state.
    """
    sample, labelled = guesser.sample, guesser.labelled
    ones = np.ones(len(labelled))
    described = _balanced(guesser, cues, _plain_guess(guesser, cues), ones)
    learnt: list[np.ndarray] = [np.zeros_like(each) for each in described]
    for turn in range(1 if labelled.all() else ROUNDS):
        posterior = guesser.posterior([*map(np.add, described, learnt)])
        own = sample.by_event(guesser.network, learnt)
        informed = _informed(posterior, own + sample.by_event(guesser.network, described))
        guesses = softmax(log(posterior) - informed * own, axis=1) * (posterior > 0)
        guesses *= informed + (1 - informed) * _credit(*posterior.shape)
        guesses[labelled] = posterior[labelled]
        described = _balanced(guesser, cues, posterior, ones)
        learnt = [_learnt_scores(cue, cue.learn(guesses, labelled)) for cue in cues]
        advance(1 / ROUNDS)
        if turn + 1 >= _FEW_ROUNDS and informed.mean() < 0.3:
            break
    return guesses


def by_other_texts(
    guesser: Guesser,
    cues: Sequence[TextCue],
    advance: Callable[[float], None],
) -> np.ndarray:
    """The same, with each text scored by what the other texts teach, and by its neighbours.

    Unless other events bear it out, a repeated text is no likelier to have been guessed rightly,
    so it counts once.
    """
    labelled = guesser.labelled
    _, texts, counts = np.unique(
        [cue.rows for cue in cues], axis=1, return_inverse=True, return_counts=True
    )
    repeats, credit = counts[texts.ravel(), None], _credit(len(counts), cues[0].parent.size)
    once = 1 / repeats[:, 0]
    scores = _balanced(guesser, cues, under_own_shares(_plain_guess(guesser, cues), once), once)
    for turn in range(_FEW_ROUNDS):
        scores = [
            cue.recipe.sharpness * cue.with_neighbours(each)
            for cue, each in zip(cues, scores, strict=True)
        ]
        posterior = guesser.posterior(scores, learn_shares=False)
        informed = _informed(posterior, guesser.sample.by_event(guesser.network, scores))
        described = _balanced(guesser, cues, posterior, once + informed[:, 0] * (1 - once))
        informed[labelled] = 1
        if (catch_all := catch_all_of(cues[0].parent)) is not None:
            posterior[~labelled, catch_all] *= _STRAY
        alone = (1 - informed) * credit / repeats
        guesses = posterior * (informed + alone)
        advance(1 / _FEW_ROUNDS)
        if turn + 1 == _FEW_ROUNDS or labelled.all():
            break
        own = posterior * (informed / repeats + alone)
        left_out = [cue.left_out_scores(guesses, labelled, own) for cue in cues]
        scores = [*map(np.add, described, left_out)]
    return guesses


def _plain_guess(guesser: Guesser, cues: Sequence[TextCue]) -> np.ndarray:
    """A posterior that does not assume an even log."""
    return guesser.posterior([cue.plain_scores() for cue in cues], learn_shares=False)


def _balanced(
    guesser: Guesser, cues: Sequence[TextCue], posterior: np.ndarray, counts: np.ndarray
) -> list[np.ndarray]:
    """The descriptions' scores, once the common states have their prior and weigh no more."""
    prior, weights = balance_of(posterior, counts, guesser.labelled, cues[0].recipe)
    if (catch_all := catch_all_of(cues[0].parent)) is not None:
        # It has to outbid the best goal, which is mostly a common one.
        prior[catch_all] = max(prior[catch_all], np.sqrt(prior.min() * (prior @ prior)))
    guesser.expect(prior / prior.sum())
    # Where one state has nearly all the texts, only their descriptions can stand for the others.
    imagined = (1 - weights.sum() / max(counts.sum(), 1e-9)) ** 6
    for cue in cues:
        cue.weigh(weights, imagined)
    return described_scores(cues, guesser.labels)


def _credit(texts: int, states: int) -> float:
    """What a guess counts for that nothing else bears out."""
    return texts / (texts + _FEW * states)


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


def _informed(posterior: np.ndarray, own: np.ndarray) -> np.ndarray:
    """How far (event, 1) other events speak for each, from 0 to 1, given its `own` scores."""
    context = softmax(log(posterior) - own, axis=1)
    return np.minimum(abs(context - context.mean(axis=0)).sum(axis=1, keepdims=True), 1)
