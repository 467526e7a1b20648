"""The one rule of forgetting.

At each event a variable follows on from its last value with probability
w = keep * 2 ** (-gap / half_life), and is otherwise drawn afresh from its table.
"""

from math import inf, log
from typing import Any, NamedTuple

from usermodel.model.variable import Variable


class Rates(NamedTuple):
    """How fast a variable forgets: minus log w for each step, and for each second."""

    per_step: float
    per_second: float

    @classmethod
    def of(cls, variable: Variable) -> "Rates":
        per_step = -log(variable.keep) if variable.keep else inf
        return cls(per_step, cls.per_second_for(variable.half_life or inf))

    @staticmethod
    def per_second_for(half_life: float) -> float:
        return log(2) / half_life

    @property
    def keep(self) -> float:
        return float(2 ** (-self.per_step / log(2)))

    @property
    def half_life(self) -> float:
        return log(2) / self.per_second if self.per_second else inf


def log_kept(per_step: Any, per_second: Any, gap: Any) -> Any:
    """log w, for numbers or arrays. Where the variable takes no step, `per_step` is given as 0.

    Kernels compile this same function.
    """
    return -per_step - per_second * gap


def with_redrawing(transition: Any, table: Any, keep: Any) -> Any:
    """One step's whole transition, for a variable that follows on with probability `keep`."""
    return keep * transition + (1 - keep) * table
