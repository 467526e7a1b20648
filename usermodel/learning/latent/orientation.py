"""Naming the latent states of a variable with copies, so that "yes" is where answers are right.

Nothing in a log says which of two unlabelled states is called what. So they are put in the order of
the values that they lead to.
"""

from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence
from usermodel.model.file.coefficients import weights_of
from usermodel.model.network import Network
from usermodel.model.state_order import state_ranks
from usermodel.model.variable import Variable

_SAMPLE = 50_000  # events


def oriented(
    fitted: Network, given: Network, evidence: Evidence, names: list[str], threads: int | None
) -> Network:
    """`fitted`, with the states of these unlabelled variables in order where `given` leaves it."""
    for name in (name for name in names if given[name].per and _interchangeable(given, name)):
        signs = [
            child
            for child in fitted.variables.values()
            if name in child.parents and child.name in evidence.values
            if child.discrete or child.value_type.numeric
        ]
        if signs:
            sign = min(signs, key=lambda v: (v.name != fitted.target, v.role != "action"))
            means = _mean_by_state(fitted, evidence, name, sign, threads)
            fitted = _reordered(fitted, name, np.argsort(means)[state_ranks(fitted[name])])
    return fitted


def _interchangeable(given: Network, name: str) -> bool:
    """Whether no written number tells the variable's states apart."""
    return not given[name].bias and not any(
        each.has_numbers or each.transition is not None
        for each in given.variables.values()
        if name in (each.name, *each.parents, *each.previous)
    )


def _mean_by_state(
    network: Network, evidence: Evidence, name: str, sign: Variable, threads: int | None
) -> np.ndarray:
    sample = evidence[np.argsort(evidence.users, kind="stable")[:_SAMPLE]]
    values, seen = sample.values[sign.name], sample.present(sign)
    if sign.discrete:
        values = state_ranks(sign)[values]
    beliefs = engine.smooth(network, sample, [name], threads).targets[name].probabilities[:, seen]
    return np.asarray(beliefs @ values[seen] / np.maximum(beliefs.sum(axis=1), 1e-300))


def _reordered(network: Network, name: str, old: np.ndarray) -> Network:
    """The same model, in which each state of a variable has the numbers of the `old` one."""
    changed = []
    for variable in network.variables.values():
        tables, counts = {}, dict(variable.counts)
        for part in variable.parts:
            tables[part], axes = getattr(variable, part), (*variable.given(part), variable.name)
            for axis in (axis for axis, each in enumerate(axes) if each == name):
                tables[part] = np.take(tables[part], old, axis)
                if part in counts and axis < counts[part].ndim:
                    counts[part] = np.take(counts[part], old, axis)
        if (found := variable.coefficients) is not None:
            places, known = _old_places(network, variable, name, old), found.information
            information = None if known is None else known[places]
            found = replace(found, weights=found.weights[places], information=information)
        changed.append(replace(variable, counts=counts, coefficients=found, **tables))
    return network.with_variables(changed)


def _old_places(network: Network, variable: Variable, name: str, old: np.ndarray) -> np.ndarray:
    """Where each weight comes from. Every state of a hidden variable has the same ones."""
    found = list[np.ndarray]()
    for shape, support, _ in weights_of(variable, network.variables):
        width, sizes = shape.width(variable), shape.modelled_sizes
        moved = np.arange(shape.rows_per_key).reshape(sizes)
        for axis in (axis for axis, factor in enumerate(shape.modelled) if factor.name == name):
            moved = np.take(moved, old, axis)
        keys, rows = np.divmod(support.rows, shape.rows_per_key)
        columns = old[support.columns] if variable.name == name and width > 1 else support.columns
        wanted = (keys * shape.rows_per_key + moved.ravel()[rows]) * width + columns
        places = np.searchsorted(support.rows * width + support.columns, wanted)
        found.append(places + sum(map(len, found)))
    return np.concatenate(found)
