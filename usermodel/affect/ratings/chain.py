"""Markov chains over ordered levels, which move at a given rate whatever the rows' rate."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from usermodel.model.variable import Variable


class Chain(NamedTuple):
    """Correlation falls as exp(-rate * rows). `jumps` is the share of that due to sudden change."""

    rate: float
    jumps: float


class Grid(NamedTuple):
    """Evenly spaced values, and their shares of the time, which give a mean of 0 and an sd of 1."""

    name: str
    values: np.ndarray
    shares: np.ndarray

    @property
    def spacing(self) -> float:
        return float(self.values[1] - self.values[0])

    def variable(self, chain: Chain, pace: float = 1.0) -> Variable:
        """The hidden variable, for rows that each last `pace` of the chain's own."""
        count = len(self.values)
        neighbours = np.eye(count, k=1) + np.eye(count, k=-1)
        drifting = neighbours * np.sqrt(self.shares / self.shares[:, None]) / self.spacing**2
        rates = chain.jumps * self.shares + (1 - chain.jumps) * drifting
        generator = rates - np.diag(rates.sum(axis=1))
        transition = np.maximum(expm(generator * chain.rate * pace), 1e-15)
        return Variable(
            self.name,
            "affect",
            states=tuple(f"{value:+.2f}" for value in self.values),
            table=self.shares,
            lasts="session",
            previous=(self.name,),
            transition=transition / transition.sum(axis=1, keepdims=True),
        )


def _grid(name: str, count: int, reach: float, freedom: float) -> Grid:
    """Shares by Student's t with these degrees of freedom."""
    values = reach * (np.arange(count) - count // 2) / (count // 2)
    shares = (1 + values**2 / freedom) ** (-(freedom + 1) / 2)
    shares /= shares.sum()
    return Grid(name, values / np.sqrt(shares @ values**2), shares)


SHOWN = _grid("label_shown", 31, 3.3, 1000)  # the level that the cues show
UNSHOWN = _grid("label_unshown", 25, 4.5, 6)  # the lasting part of a rating that they miss
