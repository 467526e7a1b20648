"""States that nothing yet tells apart: finding them, shaking them, and comparing the outcomes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence
from usermodel.learning.priors import Priors
from usermodel.model.file.coefficients import weights_of
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network
from usermodel.model.terms import PREVIOUS, Factor
from usermodel.model.variable import Variable

_STICKY = 0.5  # the share of a shaken self-transition that keeps the value
_SAMPLE = 50_000  # events on which restarts are compared


def hidden_causes(network: Network) -> list[str]:
    """The variables that others depend on, without those that are given, derived or described."""
    needed = {name for v in network.variables.values() for name in (*v.parents, *v.previous)}
    given = {v.name for v in network.variables.values() if v.is_input or v.past}
    given |= {v.parents[0] for v in network.variables.values() if v.meaning}
    return [name for name in network.variables if name in needed - given]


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
        effects += [
            by_state[states]
            for child in network.variables.values()
            if child.effects and child.name != name
            for by_state in _weights_by_state(network, child, name)
        ]
        if effects and len({row.tobytes() for row in np.hstack(effects)}) < len(states):
            found.append(name)
    return tuple(found)


def _weights_by_state(network: Network, child: Variable, name: str) -> Iterator[np.ndarray]:
    """For each of a child's terms that names the variable, a digest (state, 1) of its weights."""
    for shape, support, weights in weights_of(child, network.variables):
        rows = support.rows
        for axis, factor in enumerate(shape.modelled):
            if factor.name == name:
                states = np.unravel_index(rows % shape.rows_per_key, shape.modelled_sizes)[axis]
                digests = weights * np.sqrt(support.columns + 2 + rows // shape.rows_per_key)
                yield np.bincount(states, digests, network[name].size)[:, None]


def _shaken_effects(
    network: Network,
    variable: Variable,
    around: Collection[str],
    unit: float,
    random: np.random.Generator,
) -> Variable:
    assert variable.coefficients
    parts = []
    for shape, _, weights in weights_of(variable, network.variables):
        if shape.term == (Factor(variable.name, PREVIOUS),) and len(weights) == variable.size**2:
            weights = (
                weights
                + (variable.name in around)
                * np.log(variable.size + 1)
                * np.eye(variable.size).ravel()
            )
        if any(factor.name in around for factor in shape.modelled):
            weights = weights + random.normal(
                0, unit * (0.2 if shape.inputs else 0.7), len(weights)
            )
        parts.append(weights)
    return replace(
        variable, coefficients=replace(variable.coefficients, weights=np.concatenate(parts))
    )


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
        for axis in priors.pooled.get((name, part), ()):
            table = np.take(table, np.zeros(table.shape[axis], int), axis)
        if any(held := priors.tables[name, part].held):
            table = np.where(held, getattr(variable, part), table)
        if part == "transition" and name in variable.previous and name in around:
            stay = np.einsum("i...i->i...", np.moveaxis(table, variable.previous.index(name), 0))
            stay += (stay > 0) * _STICKY / (1 - _STICKY)
            table /= table.sum(axis=-1, keepdims=True)
        variables[name] = replace(variable, **{part: table})  # type: ignore[arg-type]
    for name, prior in priors.effects.items():
        variables[name] = _shaken_effects(start, variables[name], around, prior.unit, random)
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
