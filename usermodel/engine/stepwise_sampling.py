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

_MOST_FLOATS = 2**22  # of a mixture's probabilities at once


def sample_stepwise(
    network: Network,
    times: np.ndarray,
    opens_session: np.ndarray,
    known: Mapping[str, Any],
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Each discrete or numeric variable's values, user after user.

    `times` and `opens_session` are (user, event), and sessions do not overlap. `known` has the
    coded columns of what is not to be drawn, among them all the inputs that derive from no past.
    """
    # A drawn event carries every variable, so no rule passes over it.
    at_every_event = [(name, past._replace(steps_on=())) for name, past in network.structure.pasts]
    (users, events), rules = times.shape, Pasts(network.variables, at_every_event)
    pasts, everyone = np.full((users, rules.size), np.nan), np.arange(users)
    order, steps = _order(network), list[dict[str, Any]]()
    for event in range(events):
        values = {name: column[everyone * events + event] for name, column in known.items()}
        now = Evidence(everyone.astype(np.int32), None, times[:, event], values, {})
        pasts[opens_session[:, event], rules.user_size :] = np.nan

        def derived(into: np.ndarray, now: Evidence = now) -> Mapping[str, Any]:
            return rules.derive(now, NO_LINKS, into, everyone).values

        values |= derived(pasts.copy())
        for variable in order:
            if variable.past:
                values[variable.name] = derived(pasts.copy())[variable.name]
            elif variable.name not in known:
                gaps = times[:, event] - times[:, max(event - 1, 0)]
                alive = ~opens_session[:, event] | (variable.lasts == "user")
                chance = np.exp(log_kept(*Rates.of(variable), gaps)) * (
                    variable.lasting and event > 0
                )
                kept = alive & (random.random(users) < chance)
                last = steps[-1] if steps else {}
                values[variable.name] = _draw(network, variable, now, last, kept, random)
        derived(pasts)
        steps.append(values)
    drawn = [*(each.name for each in order), *(name for name in known if network[name].discrete)]
    return {name: np.column_stack([step[name] for step in steps]).ravel() for name in drawn}


def _order(network: Network) -> list[Variable]:
    """The variables to draw or to derive, each after those of the same event that it needs."""
    drawn = {
        name: (*each.parents, *(each.past.sources if each.past else ()))
        for name, each in network.variables.items()
        if not each.is_input and (each.discrete or each.value_type.numeric)
    }
    try:
        return [network[name] for name in TopologicalSorter(drawn).static_order() if name in drawn]
    except CycleError as error:
        raise NetworkError(
            f"{listing(error.args[1][1:])} cannot be simulated: a cue derives from what depends on "
            "it. Make that cue an input."
        ) from None


def _draw(
    network: Network,
    variable: Variable,
    now: Evidence,
    last: Mapping[str, Any],
    kept: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    if variable.mixture:
        mixture, found = Mixture.of(variable, network.variables), []
        for some in np.array_split(
            np.arange(len(now)), -(-len(now) * mixture.size // _MOST_FLOATS)
        ):
            given = input_bags(mixture.inputs, now[some])
            found.append(_choose(mixture.most_probable(given, len(some), 0)[1], random))
        return np.concatenate(found)

    def states_of(states: np.ndarray, name: str) -> np.ndarray:
        """A parent that is an empty input is drawn from its shares, once for all its children."""
        if (empty := states < 0).any():
            shares = np.asarray(network[name].table_or_shares)
            states[empty] = random.choice(len(shares), np.count_nonzero(empty), p=shares)
        return states

    def rows(part: str) -> np.ndarray:
        table, state = table_of(variable, network.variables, now, part), np.zeros(len(now), int)
        previous = variable.previous if part == "transition" else ()
        for source, names in ((last, previous), (now.values, variable.parents)):
            for name in names:
                state = state * network[name].size + states_of(source[name], name)
        return np.asarray(table[np.arange(len(now)) % len(table), state])

    if not variable.discrete:
        own = replace(variable, table=rows("table"))
        return np.asarray(leaf_kind(variable.kind).sample(own, np.arange(len(now)), random), float)
    fresh = _choose(rows("table"), random)
    if not kept.any():
        return fresh
    stepped = _choose(rows("transition"), random) if variable.previous else last[variable.name]
    return np.where(kept, stepped, fresh)


def _choose(probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
    totals = probabilities.cumsum(axis=1)
    points = random.random((len(totals), 1)) * totals[:, -1:]
    return np.asarray((totals[:, :-1] <= points).sum(axis=1), np.int32)
