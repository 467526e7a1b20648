"""What a decision comes to."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from usermodel.errors import UserModelError
from usermodel.model.decision import Decision


class Choice(str):
    """The name of the best option, with every option's expected utility in `utilities`."""

    utilities: dict[str, float]

    @property
    def option(self) -> str:
        return str(self)


class Selection(NamedTuple):
    """The set of options with the highest total expected utility within a budget."""

    options: tuple[str, ...]
    utility: float
    cost: float
    utilities: dict[str, float]


def choose(decision: Decision, expected: np.ndarray) -> Choice:
    choice = Choice(decision.options[int(expected.argmax())])
    choice.utilities = dict(zip(decision.options, expected.tolist(), strict=True))
    return choice


def select(decision: Decision, expected: np.ndarray, budget: float) -> Selection:
    """A knapsack, solved exactly. If no option has a cost, each costs 1."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    if not (isinstance(budget, Real) and float(budget) >= 0):
        raise UserModelError(f"budget must be 0 or more, not {budget}.")
    costs = np.array(decision.costs) if any(decision.costs) else np.ones(len(expected))
    solved = milp(
        -expected / (abs(expected).max() or 1),
        constraints=LinearConstraint(costs / costs.max(), ub=budget / costs.max()),
        integrality=np.ones(len(costs)),
        bounds=Bounds(0, expected > 0),
        options={"mip_rel_gap": 0},
    )
    chosen = solved.x > 0.5
    options = tuple(option for option, taken in zip(decision.options, chosen, strict=True) if taken)
    utilities = choose(decision, expected).utilities
    return Selection(options, float(expected[chosen].sum()), float(costs[chosen].sum()), utilities)
