"""Ancestral sampling with inputs, a past, copies or waits: all users, an event at a time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.conditionals.past import NO_LINKS, Pasts
from usermodel.engine.evidence import Evidence
from usermodel.errors import NetworkError, listing
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.kinds import leaf_kind
from usermodel.model.network import Network
from usermodel.model.variable import Variable


class Upcoming(NamedTuple):
    """One event of each user, before anything is drawn for it.

    `known` has the coded columns of what is not to be drawn, among them all the inputs that derive
    from no past.
    """

    times: np.ndarray
    opens_session: np.ndarray
    known: dict[str, Any]


def sample_stepwise(
    network: Network,
    shape: tuple[int, int],
    upcoming: Callable[[int, Mapping[str, np.ndarray]], Upcoming],
    named: Mapping[str, np.ndarray],
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The states or numbers of each modelled variable and each parent, user after user.

    `shape` is (users, events), and sessions do not overlap. `upcoming` takes an event's number and
    what was drawn at the one before, so that a wait can set its time. `named` has, by key, the
    label (user, event) of the copy that each event names, or -1. Where a known or derived variable
    is empty, the state is one drawn for its children's sake.
    """
    # A drawn event carries every variable, so no rule passes over it.
    at_every_event = [(name, past._replace(steps_on=())) for name, past in network.structure.pasts]
    (users, events), rules = shape, Pasts(network.variables, at_every_event)
    pasts, everyone = np.full((users, rules.size), np.nan), np.arange(users)
    order, history, drawn = _order(network), _History(users, events, named), dict[str, np.ndarray]()
    for event in range(events):
        times, opens_session, values = upcoming(event, drawn)
        history.begin(event, times, opens_session)
        now = Evidence(everyone.astype(np.int32), None, times, values, {})
        pasts[opens_session, rules.user_size :] = np.nan

        def derived(into: np.ndarray, now: Evidence = now) -> Mapping[str, Any]:
            return rules.derive(now, NO_LINKS, into, everyone).values

        values |= derived(pasts.copy())
        drawn = {}
        for variable in order:
            name = variable.name
            if variable.past and not variable.is_input:  # it sees what has been drawn so far
                values[name] = derived(pasts.copy())[name]
            if name in values and not (variable.discrete and (values[name] < 0).any()):
                drawn[name] = values[name]
                continue
            kept, last = np.zeros(users, bool), dict[str, np.ndarray]()
            if variable.lasting and event:
                alive, gaps, last = history.followed_by(variable)
                kept = alive & (random.random(users) < np.exp(log_kept(*Rates.of(variable), gaps)))
            drawn[name] = _draw(network, variable, now, (last, drawn), kept, random)
            if name in values:
                drawn[name] = np.where(values[name] < 0, drawn[name], values[name])
            else:
                values[name] = drawn[name]
        derived(pasts)
        history.record(drawn)
    return {name: column.T.ravel() for name, column in history.drawn.items()}


class _History:
    """The times and the values (event, user) drawn so far, and which of them an event follows."""

    def __init__(self, users: int, events: int, named: Mapping[str, np.ndarray]) -> None:
        self.drawn: dict[str, np.ndarray] = {}
        self._times, self._event = np.empty((events, users)), 0
        self._session_start = np.zeros(users, int)
        self._last_named = {key: _last_named(labels) for key, labels in named.items()}

    def begin(self, event: int, times: np.ndarray, opens_session: np.ndarray) -> None:
        self._event, self._times[event] = event, times
        self._session_start[opens_session] = event

    def record(self, drawn: Mapping[str, np.ndarray]) -> None:
        for name, values in drawn.items():
            if name not in self.drawn:
                self.drawn[name] = np.empty(self._times.shape, values.dtype)
            self.drawn[name][self._event] = values

    def followed_by(
        self, variable: Variable
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """For whom a lasting variable has a previous event; the time since; and the values then."""
        event, users = self._event, len(self._session_start)
        then = np.full(users, event - 1)
        if variable.per:
            then = self._last_named[variable.per][:, event]
        alive = then >= (self._session_start if variable.lasts == "session" else 0)
        at = np.maximum(then, 0), np.arange(users)
        last = {name: self.drawn[name][at] for name in variable.remembers}
        return alive, self._times[event] - self._times[at], last


def _last_named(labels: np.ndarray) -> np.ndarray:
    """For each (user, event), the latest earlier event that has the same label, or -1."""
    order = np.argsort(labels, axis=1, kind="stable")
    in_order = np.take_along_axis(labels, order, axis=1)
    repeats = (in_order[:, 1:] == in_order[:, :-1]) & (in_order[:, 1:] >= 0)
    found = np.full(labels.shape, -1)
    np.put_along_axis(found, order[:, 1:], np.where(repeats, order[:, :-1], -1), axis=1)
    return found


def _order(network: Network) -> list[Variable]:
    """The variables to draw or to derive, each after those of the same event that it needs."""
    parents = {name for each in network.variables.values() for name in each.parents}
    drawn = {
        name: (*each.parents, *(each.past.sources if each.past and _sees_now(each) else ()))
        for name, each in network.variables.items()
        if (name in parents if each.is_input else each.discrete or each.value_type.numeric)
    }
    try:
        return [network[name] for name in TopologicalSorter(drawn).static_order() if name in drawn]
    except CycleError as error:
        raise NetworkError(
            f"{listing(error.args[1][1:])} cannot be simulated: a cue derives from what depends on "
            "it. Make that cue an input."
        ) from None


def _sees_now(variable: Variable) -> bool:
    return not variable.is_input and variable.derive != "lag"


def _draw(
    network: Network,
    variable: Variable,
    now: Evidence,
    states: tuple[Mapping[str, np.ndarray], Mapping[str, np.ndarray]],
    kept: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """`states` are those of the previous event and of this one. `now` has the inputs."""
    if variable.is_input:
        return random.choice(variable.size, len(now), p=variable.table_or_shares).astype(np.int32)
    if variable.mixture:
        mixture = Mixture.of(variable, network.variables)
        return mixture.sample(input_bags(mixture.inputs, now), len(now), random)

    def rows(part: str) -> np.ndarray:
        table, state = table_of(variable, network.variables, now, part), np.zeros(len(now), int)
        previous = variable.previous if part == "transition" else ()
        for source, names in zip(states, (previous, variable.parents), strict=True):
            for name in names:
                state = state * network[name].size + source[name]
        return np.asarray(table[np.arange(len(now)) % len(table), state])

    if not variable.discrete:
        own = replace(variable, table=rows("table"))
        return np.asarray(leaf_kind(variable.kind).sample(own, np.arange(len(now)), random))
    fresh = _choose(rows("table"), random)
    if not kept.any():
        return fresh
    stepped = _choose(rows("transition"), random) if variable.previous else states[0][variable.name]
    return np.where(kept, stepped, fresh)


def _choose(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    totals = probabilities.cumsum(axis=1)
    points = random.random((len(totals), 1)) * totals[:, -1:]
    return np.asarray((totals[:, :-1] <= points).sum(axis=1), np.int32)
