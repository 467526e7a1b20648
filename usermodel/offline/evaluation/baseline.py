"""The strong baseline: which model suits a target, and the sample of evidence that it is given."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from usermodel.engine import Evidence, by_user, lifetimes
from usermodel.learning.folds import folds_of
from usermodel.model.network import Network
from usermodel.model.variable import EVIDENCE_ROLES, Variable
from usermodel.offline.evaluation.markov_baseline import MarkovChain
from usermodel.offline.evaluation.regression_baseline import (
    MOST_CLASSES,
    Design,
    LinearRegression,
    LogisticRegression,
)
from usermodel.offline.predicting import sharing_column

MOST_SCORED = 50_000  # events
_CHAIN_EVENTS, _OUTPUTS, _FEWEST, _MOST = 500_000, 300_000, 10_000, 50_000
_FEW_STATES = 12  # up to which a predicted target has a regression
_STRETCH = 200  # a user's events that are sampled together
_WINDOW, _FADE = 20, 0.85  # events that the regression looks back over, and what each step keeps
_AT_ONCE = 10_000  # examples


class Examples(NamedTuple):
    """Some labelled events: their users' hashes, their places in those users' logs, and inputs."""

    hashes: np.ndarray
    steps: np.ndarray
    labels: np.ndarray
    inputs: Any  # the previous states, or a `Design`


class Rival(NamedTuple):
    """A simple model of the target, from what the network may read. `size` is 0 for a number."""

    network: Network
    target: str
    size: int
    read: tuple[str, ...]
    model: Any = None

    @property
    def ahead(self) -> bool:
        return self.network[self.target].role in EVIDENCE_ROLES

    @property
    def chain(self) -> bool:
        return self.ahead and self.size > _FEW_STATES

    @property
    def method(self) -> str:
        if self.chain:
            return "a smoothed Markov chain"
        return f"{'logistic' if self.size else 'linear'} regression on the evidence so far"

    @property
    def most_events(self) -> int:
        """How many to fit to, so that the work has a bound."""
        if self.chain:
            return _CHAIN_EVENTS
        outputs = min(self.size, MOST_CLASSES) + sum(len(v.centre) for v in self._variables) // 10
        return int(np.clip(_OUTPUTS // max(outputs, 1), _FEWEST, _MOST))

    @property
    def _variables(self) -> list[Variable]:
        return [self.network[name] for name in self.read]

    def examples(
        self, evidence: Evidence, hashes: np.ndarray, labels: np.ndarray, rows: np.ndarray
    ) -> Examples:
        """Of these `rows`. `hashes` and `labels` are of every event."""
        inputs = self._inputs(evidence, self._before(evidence), rows)
        return Examples(hashes[rows], _steps(evidence)[rows], labels[rows], inputs)

    def fitted(self, parts: Sequence[Examples]) -> "Rival | None":
        """None if there is nothing to learn from."""
        hashes, steps, labels = (np.concatenate([each[n] for each in parts]) for n in range(3))
        if len(labels) < 2:
            return None
        inputs = [each.inputs for each in parts]
        if self.chain:
            return self._replace(model=MarkovChain.fit(np.concatenate(inputs), labels, self.size))
        users = np.unique(hashes, return_inverse=True)[1].astype(np.int32)
        skeleton = Evidence(users, None, None, {}, {}, steps)
        given = Design.joined(inputs), self._known_now(), labels
        check = folds_of(self.network, skeleton, 6, 12) == 3
        if self.size:
            return self._replace(model=LogisticRegression.fit(*given, check, self.size))
        return self._replace(model=LinearRegression.fit(*given, check))

    def predict(self, evidence: Evidence, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        """For these rows, a number; or the probability of their `states`, and the best (2, row)."""
        before, found = self._before(evidence), [np.empty((2 if self.size else 1, 0))]
        for low in range(0, len(rows), _AT_ONCE):
            inputs = self._inputs(evidence, before, own := rows[low : low + _AT_ONCE])
            if self.size:
                chances, best = self.model.judge(inputs, np.minimum(states[own], self.size - 1))
                found.append(np.array([chances * (states[own] < self.size), best]))
            else:
                found.append(self.model.predict(inputs)[None])
        return np.hstack(found)

    def _before(self, evidence: Evidence) -> np.ndarray:
        """Each event's previous one, and then -1 for that of none."""
        variable, among = self.network[self.target], None
        if self.chain:
            among = evidence.present(variable)
        runs = lifetimes(self.network, evidence, variable.lasts, variable.per)
        return np.append(runs.before(among), -1)

    def _inputs(self, evidence: Evidence, before: np.ndarray, rows: np.ndarray) -> Any:
        if self.chain:
            values = evidence.values.get(self.target, np.zeros(len(evidence), int))
            return np.where(before[rows] >= 0, values[before[rows]], self.size)
        lags = [rows]
        for _ in range(_WINDOW):
            lags.append(before[lags[-1]])
        needed = np.zeros(len(before), bool)
        needed[window := np.column_stack(lags)] = True
        places = np.cumsum(needed) - 1
        events = evidence[np.flatnonzero(needed[:-1])]

        def view(first: int, weights: np.ndarray) -> Any:
            own = window[:, first : first + len(weights)]
            starts = np.append(0, np.cumsum((there := own >= 0).sum(axis=1)))
            amounts = np.broadcast_to(weights, own.shape)[there]
            return sparse.csr_array((amounts, places[own[there]], starts), (len(rows), len(events)))

        fade = 1.0 if self.network[self.target].unchanging else _FADE
        views = view(0, np.ones(1)), view(1, fade ** np.arange(_WINDOW))
        views += (view(1, np.ones(1)),) * self.ahead
        levels = [_levels(v, events) for v in self._variables if _width(v)]
        numbers = [self._numbers(v, events) for v in self._variables if not _width(v)]
        return Design(
            sparse.hstack([sparse.csr_array((len(events), 1)), *levels], format="csr"),
            np.column_stack([np.full(len(events), 0.0), *numbers]),
            views,
        )

    def _numbers(self, variable: Variable, events: Evidence) -> np.ndarray:
        values = events.values[variable.name]
        skewed = variable.kind not in ("gaussian", "number", "vector")
        return np.arcsinh(values) if skewed and variable.name != self.target else values

    def _known_now(self) -> np.ndarray:
        """Which features of an event are there when its target is asked for."""
        telling = {v.name for v in sharing_column(self.network, self.target)}

        def known(variable: Variable) -> bool:
            late = variable.waits or variable.name in telling
            return not late and (variable.is_input or not self.ahead)

        levels = [np.full(_width(v), known(v)) for v in self._variables if _width(v)]
        numbers = [
            np.full(len(v.centre) if v.kind == "vector" else 1, known(v))
            for v in self._variables
            if not _width(v)
        ]
        return np.concatenate([[False], *levels, [False], *numbers])


def readable(network: Network, evidence: Evidence) -> tuple[str, ...]:
    """The variables of which a baseline can make features. The time itself only extrapolates."""
    variables = (network[name] for name in evidence.values)
    return tuple(
        v.name
        for v in variables
        if v.derive != "time" and (_width(v) or v.value_type.name in ("numbers", "vectors"))
    )


def _width(variable: Variable) -> int:
    return len(variable.states or variable.vocabulary)


def _levels(variable: Variable, events: Evidence) -> Any:
    lengths, levels, amounts = variable.value_type.as_bags(variable, events.values[variable.name])
    shape = len(events), _width(variable)
    found = sparse.csr_array((amounts, levels, np.append(0, np.cumsum(lengths))), shape)
    if (soft := events.soft.get(variable.name)) is not None:
        found = found + sparse.csr_array(np.nan_to_num(soft / soft.sum(axis=1, keepdims=True)))
    return found


def _steps(evidence: Evidence) -> np.ndarray:
    runs, steps = by_user(evidence), np.empty(len(evidence), np.int64)
    steps[runs.rows] = runs.steps()
    return steps


def sampled(evidence: Evidence, hashes: np.ndarray, among: np.ndarray, share: float) -> np.ndarray:
    """The rows of about a `share` of the events `among`, in stretches of users' events."""
    from pandas.util import hash_array

    rows = np.flatnonzero(among)
    if share >= 1:
        return rows
    stretches = (_steps(evidence)[rows] // _STRETCH).astype(np.uint64)
    return rows[hash_array(hashes[rows] + stretches) <= share * 2.0**64]
