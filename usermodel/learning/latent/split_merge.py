"""Getting EM out of poor local optima: starts from clusters, and split-and-merge moves.

Both propose a state for each event. One EM step turns that into tables, so whatever is fixed,
written as zero or labelled is respected, for any kind and any parents.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.optimize import linear_sum_assignment

from usermodel import engine
from usermodel.engine import Evidence
from usermodel.learning.em import Learner, Run
from usermodel.learning.latent.clustering import cluster, split_merge_moves
from usermodel.learning.latent.features import Features
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.discrete import Proportions
from usermodel.model.network import Network

_MOST_STATES = 64
_UNLIKELY = 1e-100  # the likelihood of a state that was not proposed; zero might be impossible
_SMOOTHING = 0.05  # the share of the start in proposed proportions, as EM is slow to leave a zero
_TRIED = 3  # moves of each variable that must fail for the search to end
_MOST_MOVED = 8  # variables whose moves are tried in a round, as each trial runs the whole network
_TRIAL_ITERATIONS = 8
_GAIN = 2e-3  # nats an event that a move must gain
_LEAST_GAIN = 2.0  # nats in all

Labels = dict[str, np.ndarray]


class Search:
    """A search among the states of these latent variables. `learner` is for the same evidence."""

    def __init__(
        self,
        learner: Learner,
        evidence: Evidence,
        names: Sequence[str],
        random: np.random.Generator,
    ) -> None:
        self.learner, self.evidence, self.random = learner, evidence, random
        self.start = learner.priors.start
        self.names = [name for name in names if self.start[name].size <= _MOST_STATES]
        self.margin = max(_GAIN * len(evidence), _LEAST_GAIN)

    def score(self, run: Run) -> float:
        """The objective, without what a state gains by having no spread, which has no bound."""
        return run.objective - sum(self.learner.priors.collapses(run.network).values())

    def from_clusters(self, start: Network, turn: int) -> Network:
        """`start` with tables from a clustering. Each `turn` takes another view of the events."""
        labels: Labels = {}
        # Averaging over a long life clears a variable of the briefer ones, so it comes first.
        names = sorted(self.names, key=lambda name: _brevity(start, name))
        names = names[::-1] if turn >= 2 else names
        for name in names * min(len(names), 2):  # the second time, given all the others
            features = self._features(start, name, labels)
            if not features.empty:
                labels[name] = cluster(features, start[name].size, turn, self.random)
        return self._estimated(start, labels) if labels else start

    def improved(self, run: Run) -> Run:
        """The run after every move that raises its score."""
        for _ in range(sum(sorted(self.start[name].size for name in self.names)[-_MOST_MOVED:])):
            if (better := self._moved(run)) is None:
                break
            run = self.learner.run(better)
        return run

    def _moved(self, run: Run) -> Network | None:
        network, effort = run.network, self.learner.effort
        brief = effort._replace(iterations=min(effort.iterations, _TRIAL_ITERATIONS))
        found = engine.smooth(network, self.evidence, self.names, effort.threads).targets
        labels = {name: each.states[0].astype(np.int64) for name, each in found.items()}
        names = self.names
        if len(names) > _MOST_MOVED:
            names = [names[n] for n in self.random.permutation(len(names))[:_MOST_MOVED]]
        for name in names:
            features = self._features(network, name, labels)
            if features.empty:
                continue
            moves = split_merge_moves(features, labels[name], network[name].size, self.random)
            for moved in islice(moves, _TRIED):
                trial = self.learner.run(
                    self._estimated(network, labels | {name: moved}), effort=brief
                )
                if self.score(trial) > self.score(run) + self.margin:
                    return trial.network
        return None

    def _features(self, network: Network, name: str, labels: Labels) -> Features:
        return Features(network, self.evidence, name, labels, self.random)

    def _estimated(self, network: Network, labels: Labels) -> Network:
        """The tables for these clusters, each as the state whose labels or guess it suits."""
        found = None
        for name in labels:
            suits = self._agreements(name, labels[name])
            if not suits.any() and _effects(self.start, name).any():
                found = found or self._maximised(network, labels)
                suits = _effects(found, name) @ _effects(self.start, name).T
            if suits.any():
                states = linear_sum_assignment(suits, maximize=True)[1]
                labels = labels | {name: states[labels[name]]}
        found = self._maximised(network, labels)
        for name, part in self.learner.priors.tables:
            if isinstance(KINDS[found[name].kind], Proportions):
                table, start = (getattr(each[name], part) for each in (found, self.start))
                smoothed = {part: table + _SMOOTHING * (start - table)}
                found = found.with_variables([replace(found[name], **smoothed)])
        return found

    def _agreements(self, name: str, clusters: np.ndarray) -> np.ndarray:
        """The log's own labels, counted by (cluster, state)."""
        counts, known = (
            np.zeros((self.start[name].size,) * 2),
            self.evidence.present(self.start[name]),
        )
        if known.any():
            np.add.at(counts, (clusters[known], self.evidence.values[name][known]), 1)
        if name in self.evidence.soft:
            soft = np.nan_to_num(self.evidence.soft[name])
            shares = soft / np.maximum(soft.sum(axis=1, keepdims=True), _UNLIKELY)
            np.add.at(counts, clusters, shares - shares.min(axis=1, keepdims=True))
        return counts

    def _maximised(self, network: Network, labels: Mapping[str, np.ndarray]) -> Network:
        """An EM step in which the proposed states are all but observed, and their cues unheeded."""
        evidence, priors = self.evidence, self.learner.priors
        soft = dict(evidence.soft)
        for name, states in labels.items():
            proposed = np.where(np.eye(network[name].size, dtype=bool), 1.0, _UNLIKELY)[states]
            if name in soft:
                proposed *= np.nan_to_num(soft[name], nan=1.0)
            proposed[evidence.present(network[name])] = np.nan
            soft[name] = proposed
        cues = [
            variable
            for variable in network.variables.values()
            if not variable.discrete and not labels.keys().isdisjoint(variable.parents)
        ]
        step = Learner(
            priors, replace(evidence, soft=soft), self.learner.effort._replace(iterations=1)
        )
        found = network.with_variables(replace(cue, weight=0.0) for cue in cues)
        for _ in range(_TRIAL_ITERATIONS):
            before, found = found, step.run(found).network
            if not priors.lost_precision(before, found):
                break
        return found.with_variables(replace(found[cue.name], weight=cue.weight) for cue in cues)


def _brevity(network: Network, name: str) -> tuple[bool, int, bool]:
    variable = network[name]
    lasts = ("user", "session", "event").index(variable.lasts)
    return not variable.unchanging, lasts, bool(variable.per)


def _effects(network: Network, name: str) -> np.ndarray:
    """Each state's rows in the tables of its children, standardised across the states.

    So only their order and spacing count, and a guess at any scale or offset names its states.
    """
    size, effects = network[name].size, []
    for child in network.variables.values():
        if name in child.parents and child.table is not None:
            rows = np.moveaxis(np.asarray(child.table), child.parents.index(name), 0)
            rows = rows.reshape(size, -1) - rows.reshape(size, -1)[0]
            rows -= rows.mean(axis=0)
            spread = np.linalg.norm(rows, axis=0 if KINDS[child.kind].parameters else None)
            effects.append(rows / np.where(spread > 0, spread, 1))
    return np.hstack([np.zeros((size, 1)), *effects])
