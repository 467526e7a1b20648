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
_CHAIN_EVENTS, _OUTPUTS, _FEWEST, _MOST = 500_000, 300_000, 10_000, 100_000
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

    def fitted(self, parts: Sequence[Examples], same_users: bool) -> "Rival | None":
        """None if there is nothing to learn from.

        It is checked on other users; or, if the `same_users` will be scored, on their last events.
        """
        hashes, steps, labels = (np.concatenate([each[n] for each in parts]) for n in range(3))
        if len(labels) < 2:
            return None
        inputs = [each.inputs for each in parts]
        if self.chain:
            return self._replace(model=MarkovChain.fit(np.concatenate(inputs), labels, self.size))
        users = np.unique(hashes, return_inverse=True)[1].astype(np.int32)
        skeleton = Evidence(users, None, None, {}, {}, steps)
        given = Design.joined(inputs), self._allowed(), labels
        check = folds_of(self.network, skeleton, 6, 12) == 3
        if same_users:
            runs = by_user(skeleton)
            lengths, order = np.bincount(users), np.lexsort((steps, users))
            check[order] = runs.steps() >= np.maximum(lengths * 5 // 6, 1)[users[order]]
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

    @property
    def _keys(self) -> list[str]:
        """The keys of copies, such as a skill, each of whose own histories is a view too."""
        return sorted(self.network.copy_keys.intersection(self.read)) if self.ahead else []

    def _before(self, evidence: Evidence) -> list[np.ndarray]:
        """For each history: each event's previous one, and then -1 for that of none."""
        variable = self.network[self.target]
        runs = lifetimes(self.network, evidence, variable.lasts, variable.per)
        if self.chain:
            return [runs.before(evidence.present(variable))]
        by_key = (lifetimes(self.network, evidence, "user", key) for key in self._keys)
        return [np.append(each.before(), -1) for each in (runs, *by_key)]

    def _inputs(self, evidence: Evidence, before: list[np.ndarray], rows: np.ndarray) -> Any:
        if self.chain:
            values = evidence.values.get(self.target, np.zeros(len(evidence), int))
            return np.where(before[0][rows] >= 0, values[before[0][rows]], self.size)
        earlier = [_looking_back(each, rows) for each in before]
        windows = [rows[:, None], *earlier, *[earlier[0][:, :1]] * self.ahead]
        needed = np.zeros(len(evidence) + 1, bool)
        for window in windows:
            needed[window] = True
        places, events = np.cumsum(needed) - 1, evidence[np.flatnonzero(needed[:-1])]
        fade = 1.0 if self.network[self.target].unchanging else _FADE

        def view(window: np.ndarray) -> Any:
            starts = np.append(0, np.cumsum((there := window >= 0).sum(axis=1)))
            amounts = np.broadcast_to(fade ** np.arange(window.shape[1]), window.shape)[there]
            cells = amounts, places[window[there]], starts
            return sparse.csr_array(cells, (len(rows), len(events)))

        levels = [_levels(v, events) for v in self._variables if _width(v)]
        numbers = [self._numbers(v, events) for v in self._variables if not _width(v)]
        return Design(
            sparse.hstack([sparse.csr_array((len(events), 1)), *levels], format="csr"),
            np.column_stack([np.full(len(events), 0.0), *numbers]),
            tuple(map(view, windows)),
        )

    def _numbers(self, variable: Variable, events: Evidence) -> np.ndarray:
        values = events.values[variable.name]
        skewed = variable.kind not in ("gaussian", "number", "vector")
        return np.arcsinh(values) if skewed and variable.name != self.target else values

    def _allowed(self) -> np.ndarray:
        """Which features (view, feature) are used: of this event, only those known by then."""
        telling = {v.name for v in sharing_column(self.network, self.target)}
        pasts = 1 + len(self._keys) + self.ahead

        def allowed(variable: Variable, width: int) -> np.ndarray:
            late = variable.waits or variable.name in telling
            now = not late and (variable.is_input or not self.ahead)
            # Which of many items came earlier says little of this one, and soon overfits.
            noise = self.ahead and variable.is_input and width > MOST_CLASSES
            return np.tile(np.array([now, *[not noise] * pasts])[:, None], width)

        levels = [allowed(v, _width(v)) for v in self._variables if _width(v)]
        numbers = [allowed(v, len(v.centre) or 1) for v in self._variables if not _width(v)]
        blank = np.zeros((1 + pasts, 1), bool)  # so that neither block is ever empty
        return np.hstack([blank, *levels, blank, *numbers])


def _looking_back(before: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The events (row, lag) before each of these, or -1."""
    lags = [rows]
    for _ in range(_WINDOW):
        lags.append(before[lags[-1]])
    return np.column_stack(lags[1:])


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
    runs = by_user(evidence)
    return runs.by_row(runs.steps())


def sampled(evidence: Evidence, hashes: np.ndarray, among: np.ndarray, share: float) -> np.ndarray:
    """The rows of about a `share` of the events `among`, in stretches of users' events."""
    from pandas.util import hash_array

    rows = np.flatnonzero(among)
    if share >= 1:
        return rows
    stretches = (_steps(evidence)[rows] // _STRETCH).astype(np.uint64)
    return rows[hash_array(hashes[rows] + stretches) <= share * 2.0**64]
