"""A classifier's probabilities as leaves of the network: each is binned, and has a table."""

from typing import Protocol

import numpy as np
from scipy.special import expit

from usermodel.affect.frame import LABEL
from usermodel.learning.adaptation.periods import Periods
from usermodel.model.variable import Variable

_BINS, _WIDEST_ODDS = 32, 4.6  # in logs
_LEAST = 0.01  # added to each probability, so that no score rules a state out
_ODDS = np.linspace(-_WIDEST_ODDS, _WIDEST_ODDS, 2 * _BINS + 1)
EDGES, _CENTRES = tuple(expit(_ODDS[2:-1:2]).tolist()), expit(_ODDS[1::2])


class Scorer(Protocol):
    """What learns from some of the known periods, and gives the states' probabilities at others."""

    def fit(self, periods: np.ndarray) -> None: ...

    def probabilities(self, view: Periods, periods: np.ndarray) -> np.ndarray: ...

    def variables(self, leaves: list[Variable]) -> list[Variable]:
        """The leaves as the last fit feeds them, and all that it reads."""
        ...


def score_names(states: int) -> list[str]:
    """One for each state; but of two states, the first one's probability says it all."""
    return [f"(score {number + 1})" for number in range(1 if states == 2 else states)]


def score_leaves(shares: np.ndarray) -> tuple[list[Variable], np.ndarray]:
    """Leaves that, with the bias, weigh each state by its probability over its usual share."""
    leaves, bias = [], -np.log(shares + _LEAST)
    bins = tuple(f"p{number + 1}" for number in range(_BINS))
    for state, name in enumerate(score_names(len(shares))):
        table = np.ones((len(shares), _BINS))
        table[state] = _CENTRES + _LEAST
        if len(shares) == 2:
            table[1] = 1 - _CENTRES + _LEAST
        totals = table.sum(axis=1)
        bias += np.log(totals)
        leaves.append(
            Variable(name, "cue", "discrete", bins, (LABEL,), table / totals[:, None], bins=EDGES)
        )
    return leaves, bias


def score_codes(probabilities: np.ndarray) -> dict[str, np.ndarray]:
    codes = np.searchsorted(EDGES, probabilities.T, side="right").astype(np.int32)
    return dict(zip(score_names(probabilities.shape[1]), codes, strict=False))
