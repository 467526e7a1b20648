"""A variable's free numbers as unconstrained coordinates, in which a log's score is known.

Coordinates are 0 at the network's own numbers. By Fisher's identity, the score (the gradient of the
log-likelihood) follows from the statistics of one E-step.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine import Statistics
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.kind import divide_or
from usermodel.model.variable import Variable

VAGUE = 0.01  # the precision of a coordinate of which the log says nothing

Bounds = tuple[np.ndarray, np.ndarray]


class Coordinates(ABC):
    """One part of one variable. `values` are its numbers, flat, of which `size` are free."""

    values: np.ndarray
    size: int

    def __init__(self, variable: Variable, part: str) -> None:
        self.variable, self.part, self.key = variable, part, (variable.name, part)

    @abstractmethod
    def moved(self, step: np.ndarray) -> Variable:
        """The variable at these coordinates."""

    @abstractmethod
    def gradient(self, at: Variable, statistics: Any) -> np.ndarray:
        """The score, from this part's statistics under the numbers of `at`."""

    @abstractmethod
    def changes(self, steps: np.ndarray) -> np.ndarray:
        """To first order, how `values` change (value, step) for some steps (coordinate, step)."""

    @abstractmethod
    def bounds(self, centre: np.ndarray, error: np.ndarray, quantile: float) -> Bounds:
        """An interval about `centre`, given the standard errors of `values`."""

    def prior(self) -> np.ndarray:
        """The precision of a vague prior, which gives wide intervals where the log is silent."""
        return VAGUE * np.eye(self.size)

    def score(self, at: Variable, statistics: Statistics) -> np.ndarray:
        if (found := statistics.parts.get(self.key)) is None:
            return np.zeros(self.size)
        return self.gradient(at, found) * float(at.weight or 0)


class Shares(Coordinates):
    """The log-odds of each cell against the largest of its row. A zero stays zero."""

    def __init__(self, variable: Variable, part: str) -> None:
        super().__init__(variable, part)
        table = getattr(variable, part)
        self.table, self.values = table.reshape(-1, table.shape[-1]), table.ravel()
        self._totals = self.table.sum(axis=1, keepdims=True)  # a text's may be below 1
        self.shares, self._free = divide_or(self.table, self._totals, 0.0), self.table > 0
        self._free[np.arange(len(self.table)), self.table.argmax(axis=1)] = False
        self.size = int(self._free.sum())

    def moved(self, step: np.ndarray) -> Variable:
        odds = self.table.copy()
        odds[self._free] *= np.exp(step)
        table = divide_or(odds, odds.sum(axis=1, keepdims=True), 0.0) * self._totals
        shape = getattr(self.variable, self.part).shape
        return replace(self.variable, **{self.part: table.reshape(shape)})

    def gradient(self, at: Variable, statistics: np.ndarray) -> np.ndarray:
        counts = statistics.reshape(self.table.shape)
        shares = divide_or(getattr(at, self.part).reshape(counts.shape), self._totals, 0.0)
        return np.asarray((counts - counts.sum(axis=1, keepdims=True) * shares)[self._free])

    def prior(self) -> np.ndarray:
        """One event a row."""
        rows, shares = np.nonzero(self._free)[0], self.shares[self._free]
        return np.asarray(np.diag(shares) - np.outer(shares, shares) * (rows[:, None] == rows))

    def changes(self, steps: np.ndarray) -> np.ndarray:
        logs = np.zeros((*self.table.shape, steps.shape[1]))
        logs[self._free] = steps
        logs -= np.einsum("rc,rcs->rs", self.shares, logs)[:, None]
        return np.asarray(self.values[:, None] * logs.reshape(len(self.values), -1))

    def bounds(self, centre: np.ndarray, error: np.ndarray, quantile: float) -> Bounds:
        """Wilson's, for the number of independent events that would give this error."""
        share = np.clip(centre, 0, 1)
        pull = divide_or((quantile * error) ** 2, self.values * (1 - self.values), 0.0)
        middle, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return np.maximum((middle - half) / (1 + pull), 0), np.minimum(
            (middle + half) / (1 + pull), 1
        )


class Moments(Coordinates):
    """The rows of a numeric kind: a mean in units of its sd, and the log of an sd or a rate."""

    def __init__(self, variable: Variable, part: str) -> None:
        super().__init__(variable, part)
        table, names = np.asarray(variable.table), KINDS[variable.kind].parameters
        self.values, self._names = table.ravel(), np.resize(names, table.size)
        self._units = np.repeat(table[..., -1].ravel(), len(names))
        self._free = ~np.isin(self._names, variable.fixed) & (self._units > 0)
        self.size = int(self._free.sum())

    def moved(self, step: np.ndarray) -> Variable:
        steps = np.zeros(len(self.values))
        steps[self._free] = step
        values = self.values + self._units * np.where(self._names == "mean", steps, np.expm1(steps))
        return replace(self.variable, table=values.reshape(np.asarray(self.variable.table).shape))

    def gradient(self, at: Variable, statistics: np.ndarray) -> np.ndarray:
        count, first, *second = statistics.reshape(-1, statistics.shape[-1]).T
        last = np.asarray(at.table)[..., -1].ravel()
        if not second:
            return np.asarray((first - count * last)[self._free])
        slopes = [first * self._units[::2] / last**2, second[0] / last**2 - count]
        return np.asarray(np.column_stack(slopes).ravel()[self._free])

    def changes(self, steps: np.ndarray) -> np.ndarray:
        found = np.zeros((len(self.values), steps.shape[1]))
        found[self._free] = steps * self._units[self._free, None]
        return found

    def bounds(self, centre: np.ndarray, error: np.ndarray, quantile: float) -> Bounds:
        means = self._names == "mean"
        low, high = about_positive(self.values, centre, quantile * error)
        half = quantile * error
        return np.where(means, centre - half, low), np.where(means, centre + half, high)


class Forgetting(Coordinates):
    """The rates of forgetting by step and by second, in units of all that a usual gap forgets.

    They are not logs, because either may be estimated as zero while the other does the work.
    """

    def __init__(self, variable: Variable, usual_gap: float) -> None:
        super().__init__(variable, "forgetting")
        self.values = np.array(Rates.of(variable))
        self.free = np.isin(["keep", "half_life"], variable.auto)
        self.size, spans = int(self.free.sum()), np.array([1.0, usual_gap])
        self._units = self.values @ spans / spans

    def moved(self, step: np.ndarray) -> Variable:
        rates = Rates(*(self.values + self.changes(step[:, None])[:, 0]).tolist())
        return replace(self.variable, keep=rates.keep, half_life=rates.half_life)

    def gradient(self, at: Variable, statistics: np.ndarray) -> np.ndarray:
        counts, total_gaps = statistics
        redrawn, stepped, _ = where = np.nonzero(counts > 0)
        gaps, rates = total_gaps[where] / counts[where], Rates.of(at)
        lost = np.maximum(-log_kept(rates.per_step * stepped, rates.per_second, gaps), 1e-200)
        slopes = counts[where] * np.where(redrawn, np.exp(-lost) / -np.expm1(-lost), -1.0)
        return np.asarray((np.array([slopes @ stepped, slopes @ gaps]) * self._units)[self.free])

    def changes(self, steps: np.ndarray) -> np.ndarray:
        return np.asarray(np.diag(self._units)[:, self.free] @ steps)

    def bounds(self, centre: np.ndarray, error: np.ndarray, quantile: float) -> Bounds:
        return about_positive(np.maximum(self.values, error), centre, quantile * error)


def about_positive(values: np.ndarray, centre: np.ndarray, half: np.ndarray) -> Bounds:
    """The score interval of a number whose variance grows with it, as a count's does."""
    pull, centre = divide_or(half**2, values, 0.0), np.maximum(centre, 0)
    high = centre + pull / 2 + np.sqrt(pull * centre + pull**2 / 4)
    return divide_or(centre**2, high, 0.0), high
