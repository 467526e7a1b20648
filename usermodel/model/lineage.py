"""Telling whether two networks' latent states are the same states."""

from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from usermodel.model.variable import REPORTED_ROLES, Variable


def fingerprint(variables: Mapping[str, Variable], name: str) -> str | None:
    """A digest of the tables that give a variable's states their meaning; None if one is absent."""
    digest = blake2b(digest_size=8)
    for variable in variables.values():
        for part in variable.parts:
            if name == variable.name or name in variable.given(part):
                if (table := getattr(variable, part)) is None:
                    return None
                digest.update(np.ascontiguousarray(table).data)
        if variable.effects and name in (variable.name, *variable.parents, *variable.previous):
            if variable.coefficients is None:
                return None
            digest.update(variable.coefficients.weights.data)
    return digest.hexdigest()


def lineage_of(variables: Mapping[str, Variable], name: str) -> str | None:
    """What identifies a variable's latent states, or None if their names say what they are.

    A fit hands its start's lineage on, unless it shook the states up.
    """
    variable = variables[name]
    counted = variable.states == tuple(map(str, range(variable.size)))
    latent = counted and variable.role in REPORTED_ROLES and not (variable.derive or variable.bins)
    fitted = variable.counts or (variable.coefficients and variable.coefficients.events)
    if variable.lineage or fitted or not latent:
        return variable.lineage
    return fingerprint(variables, name)
