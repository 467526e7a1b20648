"""What the kinds with numbers as values share: named parameters, and a robust prior.

Imagined events are a poor model of a guess. Ten of them at 100 times the true spread outweigh
100,000 real ones. So a guess counts in full only while the estimate stays near it. Beyond that its
penalty grows with the log of the divergence, which bounds its pull however wrong it is.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from usermodel.model.kinds.kind import LeafKind, Prior
from usermodel.model.value_types import Numbers
from usermodel.model.variable import Variable

_NEAR = 0.5  # the divergence, in nats, of a mean that is off by one sd
_REFUTED_WORTH = 3.0  # events that a guess is worth just beyond that
_REWEIGHTINGS = 200


class Numeric(LeafKind):
    """A row is a few named parameters, of which `fixed` may hold any."""

    value_type: Numbers = Numbers()
    table_label = "mean and sd"

    def row_size(self, variable: Variable) -> int:
        return len(self.parameters)

    def write_row(self, variable: Variable, row: np.ndarray) -> Any:
        return dict(zip(self.parameters, row.tolist(), strict=True))

    def error_bars(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's centre and spread, for a plot."""
        mean, variance = self.moments(table)
        return mean, np.sqrt(variance)

    @abstractmethod
    def moments(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def seen(self, values: Any) -> np.ndarray:
        """The values that are present."""
        return np.empty(0) if values is None else values[self.value_type.present(values)]

    def prior(self, variable: Variable, part: str, rows: tuple[int, ...], values: Any) -> Prior:
        prior = super().prior(variable, part, rows, values)
        guessed = variable.strength is None and part not in variable.counts
        held = tuple(name in variable.fixed for name in self.parameters)
        return prior._replace(guessed=guessed, held=held)

    def update(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> Prior:
        """Iteratively reweighted pooling. No round lowers the objective."""
        worth = self._worth(table, prior)
        for _ in range(_REWEIGHTINGS):
            pooled = self.pooled(statistics, table, prior._replace(worth=worth))
            used, worth = worth, self._worth(pooled, prior)
            if (abs(worth - used) <= 1e-9 * used).all():
                break
        return Prior(pooled, statistics[..., 0] + used)

    def _worth(self, table: np.ndarray, prior: Prior) -> np.ndarray:
        """The events that the prior counts for, if this is the estimate."""
        if not prior.guessed:
            return prior.worth
        excess = np.maximum(self.divergence(prior.table, table) / _NEAR, 1)
        return np.where(excess > 1, np.minimum(prior.worth, _REFUTED_WORTH) / excess, prior.worth)

    def log_prior(self, table: np.ndarray, prior: Prior) -> float:
        divergence = self.divergence(prior.table, table)
        near = np.minimum(divergence, _NEAR) if prior.guessed else divergence
        penalty = prior.worth * (self.entropy(prior.table) + near)
        if prior.guessed:
            excess = np.maximum(divergence / _NEAR, 1)
            penalty += np.minimum(prior.worth, _REFUTED_WORTH) * _NEAR * np.log(excess)
        return -float(penalty.sum())

    def refutes(self, table: np.ndarray, prior: Prior) -> bool:
        return prior.guessed and bool((self.divergence(prior.table, table) > _NEAR).any())

    def rows_for(self, sums: np.ndarray, sd: float) -> np.ndarray:
        """The rows that these sums of effects stand for. A kind without this takes no effects."""
        raise NotImplementedError

    def loss(self, values: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        """Minus the log-likelihood at an sd of 1, up to a constant; its slope and its curvature."""
        raise NotImplementedError

    def sum_for(self, mean: float) -> float:
        """The sum of effects that suits values with this mean, on the scale of `linked`."""
        return mean

    def linked(self, values: np.ndarray) -> np.ndarray:
        """The values on the scale whose mean the effects model."""
        return values

    @abstractmethod
    def pooled(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> np.ndarray:
        """The best table for the real and the imagined events, given the held parameters."""

    @abstractmethod
    def divergence(self, guess: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Each row's Kullback-Leibler divergence KL(guess || table)."""

    @abstractmethod
    def entropy(self, table: np.ndarray) -> np.ndarray:
        """Each row's entropy, without any term that has no parameter in it."""

    @abstractmethod
    def stabilised(self, values: np.ndarray) -> np.ndarray:
        """The values on a scale on which each row is about normal."""
