"""Which of a variable's states are low and which are high, as far as their names say."""

import numpy as np

from usermodel.model.names import loosen
from usermodel.model.variable import Variable

_LOW = ("no", "false", "wrong", "incorrect", "fail", "unknown", "unlearned", "low")
_HIGH = ("yes", "true", "right", "correct", "pass", "known", "learned", "mastered", "high")
_LEVELS = dict.fromkeys(_LOW, -1) | dict.fromkeys(_HIGH, 1)


def state_ranks(variable: Variable) -> np.ndarray:
    """Each state's place from low to high: as listed, but for whole numbers and words like "no"."""
    if variable.bins is not None:
        return np.arange(variable.size)
    names = [loosen(state) for state in variable.states or ()]
    levels = [float(name) if name.isdecimal() else _LEVELS.get(name, 0) for name in names]
    return np.argsort(np.argsort(levels, kind="stable"))
