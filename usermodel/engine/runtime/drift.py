"""How a user's variable is taken to change while a session or a copy is paused."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from usermodel.engine.conditionals.effects import table_of
from usermodel.engine.evidence import Evidence
from usermodel.model.forgetting import Rates
from usermodel.model.variable import Variable

_NO_INPUTS = Evidence(np.zeros(1, np.int32), None, None, {}, {})
_EVEN = 1e-3  # the share of changes that go to any state alike, so that none is out of reach


class Drift(NamedTuple):
    """At each step, minus the log of the chance that the value stays; and else where it `goes`."""

    per_step: float
    goes: np.ndarray


def drift_of(variable: Variable, variables: Mapping[str, Variable]) -> Drift:
    """The mixture of staying and redrawing that is nearest its rule, over its parents' states.

    For two states and no parents, that is the rule itself.
    """
    size, rates = variable.size, Rates.of(variable)
    goes, stays = table_of(variable, variables, _NO_INPUTS)[0].mean(axis=0), 1.0
    if variable.previous:
        given = [*variable.previous, *variable.parents]
        rows = table_of(variable, variables, _NO_INPUTS, "transition")[0]
        rows = rows.reshape(*(variables[name].size for name in given), size)
        if variable.name in variable.previous:
            rows = np.moveaxis(rows, given.index(variable.name), 0).reshape(size, -1, size)
            square = rows.mean(axis=1)
        else:
            square = np.tile(rows.reshape(-1, size).mean(axis=0), (size, 1))
        stays = float(np.clip((square.trace() - 1) / max(size - 1, 1), 0, 1))
        entered = (square.sum(axis=0) - square.diagonal()) / max(size - 1, 1)
        moves = entered * rates.keep + goes * (1 - rates.keep)
        goes = moves / moves.sum() if moves.any() else goes
    per_step = rates.per_step - np.log(stays) if stays else np.inf
    return Drift(per_step, goes * (1 - _EVEN) + _EVEN / size)
