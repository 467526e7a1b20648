"""The user's own measure of a good recogniser, as the data that a recipe holds."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain, product
from typing import Literal

import numpy as np

from usermodel.errors import UserModelError, check_choice
from usermodel.events.values import text_of
from usermodel.model.schema import Measure
from usermodel.model.variable import Variable

OwnMeasure = Literal["log_loss", "error", "macro_f1"] | Mapping[tuple[Hashable, Hashable], float]


def check_measure(measure: OwnMeasure) -> None:
    if not isinstance(measure, Mapping):
        check_choice("measure", measure, ("log_loss", "error", "macro_f1"))
        return
    for pair, cost in measure.items():
        is_cost = isinstance(cost, int | float | np.number) and 0 <= float(cost) < 1e100
        if not (isinstance(pair, tuple) and len(pair) == 2 and is_cost):
            raise UserModelError(
                f"measure has {pair!r}: {cost!r}. Give a cost of 0 or more for a pair of labels, "
                "the true one first, as in {('calm', 'stress'): 5}."
            )


def own_measure(measure: Measure, states: Sequence[str]) -> OwnMeasure:
    """A recipe's measure, as a user would give it."""
    if isinstance(measure, str):
        return measure
    return dict(zip(product(states, states), chain(*measure), strict=True))


def measure_for(measure: OwnMeasure, label: Variable) -> Measure:
    """The measure's name; or costs (true state, predicted state), in which other errors cost 1."""
    if not isinstance(measure, Mapping):
        return measure
    costs, states = 1 - np.eye(label.size), label.states or ()
    for pair, cost in measure.items():
        for state in pair:
            check_choice("a label in measure", text_of(state), states)
        costs[states.index(text_of(pair[0])), states.index(text_of(pair[1]))] = cost
    return tuple(map(tuple, costs.tolist()))
