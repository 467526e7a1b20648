"""Ancestral sampling where tables depend on inputs and the past: all users, an event at a time."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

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


def sample_stepwise(
    network: Network,
    times: np.ndarray,
    opens_session: np.ndarray,
    known: Mapping[str, Any],
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The states or numbers of each modelled variable and each parent, user after user.

    `times` and `opens_session` are (user, event), and sessions do not overlap. `known` has the
    coded columns of what is not to be drawn, among them all the inputs that derive from no past.
    Where a known or derived variable is empty, the state is one drawn for its children's sake.
    """
    # A drawn event carries every variable, so no rule passes over it.
    at_every_event = [(name, past._replace(steps_on=())) for name, past in network.structure.pasts]
    (users, events), rules = times.shape, Pasts(network.variables, at_every_event)
    pasts, everyone = np.full((users, rules.size), np.nan), np.arange(users)
    order, steps = _order(network), list[dict[str, np.ndarray]]()
    for event in range(events):
        values = {name: column[everyone * events + event] for name, column in known.items()}
        now = Evidence(everyone.astype(np.int32), None, times[:, event], values, {})
        pasts[opens_session[:, event], rules.user_size :] = np.nan

        def derived(into: np.ndarray, now: Evidence = now) -> Mapping[str, Any]:
            return rules.derive(now, NO_LINKS, into, everyone).values

        values |= derived(pasts.copy())
        gaps = times[:, event] - times[:, max(event - 1, 0)]
        drawn, last = dict[str, np.ndarray](), steps[-1] if steps else {}
        for variable in order:
            name = variable.name
            if variable.past and not variable.is_input:  # it sees what has been drawn so far
                values[name] = derived(pasts.copy())[name]
            if name in values and not (variable.discrete and (values[name] < 0).any()):
                drawn[name] = values[name]
                continue
            kept = np.zeros(users, bool)
            if variable.lasting and event:
                alive = ~opens_session[:, event] | (variable.lasts == "user")
                kept = alive & (random.random(users) < np.exp(log_kept(*Rates.of(variable), gaps)))
            drawn[name] = _draw(network, variable, now, (last, drawn), kept, random)
            if name in values:
                drawn[name] = np.where(values[name] < 0, drawn[name], values[name])
            else:
                values[name] = drawn[name]
        derived(pasts)
        steps.append(drawn)
    return {name: np.column_stack([step[name] for step in steps]).ravel() for name in steps[0]}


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
