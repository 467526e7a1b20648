"""Sums over scored events, from which scores come. Those of parts of a log add up."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import MOST_RANKS, Judged
from usermodel.model.variable import CATCH_ALL, Variable
from usermodel.results.ranked_counts import RankedCounts

LEAST_PROBABILITY = 1e-15  # in the log-loss, so that one certain miss leaves it finite
STAGES = np.array([1, 2, 3, 4, 5, 6, 11, 21, 51, 101])


def surprise(probabilities: np.ndarray) -> np.ndarray:
    return 0.0 - np.log(np.clip(probabilities, LEAST_PROBABILITY, 1))


class Tally(NamedTuple):
    """Of a discrete target. Its last state stands for any label that the network lacks."""

    labels: np.ndarray  # events by true state
    by_rank: np.ndarray  # events by the label's rank, up to `MOST_RANKS`
    log_loss: float
    by_confidence: np.ndarray  # (events or hits or confidence, tenth)
    by_stage: np.ndarray  # (events or hits, stage of events seen)
    confusion: Counter[tuple[int, int]]  # events by true and predicted state
    new: Counter[str]  # events by each label that the network lacks
    ranked: RankedCounts  # these two are of a target with two states
    squared_error: float

    @classmethod
    def of(
        cls,
        variable: Variable,
        labels: np.ndarray,
        judged: Judged,
        seen: np.ndarray,
        new: Counter[str],
    ) -> "Tally":
        """Each event's label, how the belief fared against it, and the events `seen` by then."""
        states, rank, confidence = variable.size + 1, judged.rank, judged.confidence
        pairs, counts = np.unique(
            labels.astype(np.int64) * states + judged.best.astype(np.int64), return_counts=True
        )
        tenths = np.minimum(confidence * 10, 9).astype(int)
        stages = np.searchsorted(STAGES, seen, side="right")
        hits, either = rank == 0, np.flatnonzero((labels < 2) & has_two_states(variable))
        return cls(
            np.bincount(labels, minlength=states),
            np.bincount(rank[rank < MOST_RANKS].astype(int), minlength=MOST_RANKS),
            float(surprise(judged.probability).sum()),
            np.array([np.bincount(tenths, each, 10) for each in (None, hits, confidence)], float),
            np.array([np.bincount(stages, each, len(STAGES) + 1) for each in (None, hits)], float),
            Counter(
                {
                    divmod(pair, states): n
                    for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)
                }
            ),
            new,
            RankedCounts.of(judged.second[either], labels[either] == 1),
            float(np.square(judged.second[either] - labels[either]).sum()),
        )


def has_two_states(variable: Variable) -> bool:
    """The catch-all that `fit` adds is not counted."""
    return (variable.states or ())[2:4] in ((), (CATCH_ALL,)) and variable.size >= 2


@dataclass(frozen=True)
class Moments:
    """Of some numbers: their count, their mean, and the sum of their squared distances from it."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Moments":
        if not len(numbers):
            return cls()
        return cls(len(numbers), float(numbers.mean()), float(numbers.var() * len(numbers)))

    def __add__(self, other: "Moments") -> "Moments":
        count, apart = self.count + other.count, other.mean - self.mean
        share = other.count / max(count, 1)
        squares = self.squares + other.squares + apart**2 * self.count * share
        return Moments(count, self.mean + apart * share, squares)

    def rms_from(self, centre: float) -> float:
        """The root of the numbers' mean squared distance from a centre."""
        return sqrt(self.squares / self.count + (self.mean - centre) ** 2)


class NumberTally(NamedTuple):
    """Of a numeric target."""

    labels: Moments
    squared_error: float

    @classmethod
    def of(cls, labels: np.ndarray, predicted: np.ndarray) -> "NumberTally":
        return cls(Moments.of(labels), float(np.square(predicted - labels).sum()))


def total(tallies: Sequence[Any]) -> Any:
    """The tally of a whole log, from those of its parts."""
    return type(tallies[0])._make(reduce(operator.add, each) for each in zip(*tallies, strict=True))
