"""What a decision comes to."""

from math import fsum
from numbers import Real
from typing import NamedTuple

import numpy as np

from usermodel.errors import UserModelError, quote
from usermodel.model.decision import Decision
from usermodel.results.knapsack import knapsack


class BestOption(str):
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


def choose(decision: Decision, expected: np.ndarray) -> BestOption:
    choice = BestOption(decision.options[int(expected.argmax())])
    choice.utilities = dict(zip(decision.options, expected.tolist(), strict=True))
    return choice


def select(decision: Decision, expected: np.ndarray, budget: float) -> Selection:
    """The best set of options within a budget. If no option has a cost, each costs 1."""
    if not (isinstance(budget, Real) and budget >= 0):
        raise UserModelError(f"budget must be 0 or more, not {quote(budget)}.")
    costs = decision.costs if any(decision.costs) else (1.0,) * len(expected)
    chosen = knapsack(expected.tolist(), costs, float(min(budget, 1e308)))
    return Selection(
        tuple(decision.options[option] for option in chosen),
        fsum(expected[option] for option in chosen),
        fsum(costs[option] for option in chosen),
        choose(decision, expected).utilities,
    )
