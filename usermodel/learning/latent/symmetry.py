"""States that nothing yet tells apart: finding them, shaking them, and comparing the outcomes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence
from usermodel.learning.priors import Priors
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network

_STICKY = 0.5  # the share of a shaken self-transition that keeps the value
_SAMPLE = 50_000  # events on which restarts are compared


def hidden_causes(network: Network) -> list[str]:
    """The variables that others depend on."""
    needed = {name for v in network.variables.values() for name in (*v.parents, *v.previous)}
    return [name for name in network.variables if name in needed]


def unlabelled(network: Network, labelled: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """The variables that others depend on, but that neither this log nor an earlier one shows."""
    earlier = network.training.unlabelled if network.training else network.variables
    return tuple(
        name
        for name in hidden_causes(network)
        if network[name].size > 1 and not labelled[name].any() and name in earlier
    )


def symmetric(network: Network, labelled: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """The variables with two unlabelled states under which every other table is the same."""
    found = []
    for name in hidden_causes(network):
        states = np.flatnonzero(~labelled[name])
        if len(states) < 2:
            continue
        effects = [
            np.moveaxis(getattr(child, part), axis, 0)[states].reshape(len(states), -1)
            for child in network.variables.values()
            for part in child.parts
            for axis, parent in enumerate(child.given(part))
            if parent == name != child.name
        ]
        if effects and len({row.tobytes() for row in np.hstack(effects)}) < len(states):
            found.append(name)
    return tuple(found)


def shaken(
    start: Network,
    priors: Priors,
    evidence: Evidence,
    around: Collection[str],
    random: np.random.Generator,
) -> Network:
    """`start` with random numbers in the learnt tables that touch these variables."""
    variables = dict(start.variables)
    for name, part in priors.tables:
        variable = variables[name]
        if {name, *variable.given(part)}.isdisjoint(around):
            continue
        table = KINDS[variable.kind].shaken(
            getattr(variable, part), evidence.values.get(name), random
        )
        if any(held := priors.tables[name, part].held):
            table = np.where(held, getattr(variable, part), table)
        if part == "transition" and name in variable.previous and name in around:
            stay = np.einsum("i...i->i...", np.moveaxis(table, variable.previous.index(name), 0))
            stay += (stay > 0) * _STICKY / (1 - _STICKY)
            table /= table.sum(axis=-1, keepdims=True)
        variables[name] = replace(variable, **{part: table})  # type: ignore[arg-type]
    return start.with_variables(variables.values())


def agreement(
    fits: Sequence[Network], evidence: Evidence, names: Sequence[str], threads: int | None
) -> dict[str, float]:
    """By variable, the share of events on which the other fits agree with the first one.

    Each fit's states are first matched to the first fit's, as well as they can be.
    """
    if len(fits) < 2 or not names:
        return {}
    from scipy.optimize import linear_sum_assignment

    sample = evidence[np.argsort(evidence.users, kind="stable")[:_SAMPLE]]
    names = [name for name in names if fits[0][name].size <= 1000]
    first, *others = (engine.smooth(fit, sample, names, threads).targets for fit in fits)

    def share(name: str, states: np.ndarray) -> float:
        together = np.zeros((fits[0][name].size,) * 2)
        np.add.at(together, (first[name].states[0], states), 1)
        return float(together[linear_sum_assignment(together, maximize=True)].sum() / len(sample))

    return {
        name: float(np.mean([share(name, o[name].states[0]) for o in others])) for name in names
    }
