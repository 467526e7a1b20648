"""Some inputs at some events, in the one form that kernels take: bags of levels with amounts."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.effects import Inputs
from usermodel.model.variable import Variable

_NOTHING = np.empty(0, np.int32), np.empty(0)


def input_bags(variables: Sequence[Variable], evidence: Evidence) -> Inputs:
    """The evidence has had its pasts derived."""
    lengths: list[np.ndarray] = [np.zeros(1, np.int64)]
    levels, amounts = [_NOTHING[0]], [_NOTHING[1]]
    for variable in variables:
        if variable.name in evidence.values:
            bags = variable.value_type.as_bags(variable, evidence.values[variable.name])
        else:
            bags = np.zeros(len(evidence), np.int64), *_NOTHING
        lengths.append(bags[0])
        levels.append(bags[1])
        amounts.append(bags[2])
    offsets = np.cumsum(np.concatenate(lengths))
    return offsets, np.concatenate(levels, dtype=np.int32), np.concatenate(amounts, dtype=float)


def event_bags(
    variables: Sequence[tuple[int, Variable]], codes: "array[int]", others: Mapping[int, Any]
) -> Inputs:
    """The variables come with their numbers in the network."""
    offsets, levels, amounts = [0], list[int](), list[float]()
    for number, variable in variables:
        if (code := codes[number]) >= 0:
            if number in others:
                own_levels, own_amounts = variable.value_type.as_bag(variable, others[number])
                levels += own_levels
                amounts += own_amounts
            else:
                levels.append(code)
                amounts.append(1.0)
        offsets.append(len(levels))
    return np.array(offsets, np.int64), np.array(levels, np.int32), np.array(amounts, float)
