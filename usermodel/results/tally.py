"""Sums over scored events, from which scores come. Those of parts of a log add up."""

import operator
from collections import Counter
from typing import NamedTuple

import numpy as np

LEAST_PROBABILITY = 1e-15  # in the log-loss, so that one certain miss leaves it finite
STAGES = np.array([1, 2, 3, 4, 5, 6, 11, 21, 51, 101])


def surprise(probabilities: np.ndarray) -> np.ndarray:
    return 0.0 - np.log(np.clip(probabilities, LEAST_PROBABILITY, 1))


class Tally(NamedTuple):
    labels: np.ndarray  # events by true state
    totals: np.ndarray  # hits in the top three, and the log-loss
    by_confidence: np.ndarray  # (events or hits or confidence, tenth)
    by_stage: np.ndarray  # (events or hits, stage of events seen)
    confusion: Counter[tuple[int, int]]  # events by true and predicted state

    @classmethod
    def of(cls, labels: np.ndarray, states: int, judged: np.ndarray, seen: np.ndarray) -> "Tally":
        """`judged` has rows of the label's probability, its rank, the highest one and its state."""
        probability, rank, confidence, best = judged
        pairs, counts = np.unique(
            labels.astype(np.int64) * states + best.astype(np.int64), return_counts=True
        )
        tenths, stages = (
            np.minimum(confidence * 10, 9).astype(int),
            np.searchsorted(STAGES, seen, side="right"),
        )
        return cls(
            np.bincount(labels, minlength=states),
            np.array([np.count_nonzero(rank < 3), surprise(probability).sum()]),
            np.array(
                [np.bincount(tenths, each, 10) for each in (None, rank == 0, confidence)], float
            ),
            np.array(
                [np.bincount(stages, each, len(STAGES) + 1) for each in (None, rank == 0)], float
            ),
            Counter(
                {
                    divmod(pair, states): n
                    for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)
                }
            ),
        )

    def joined(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.add, self, other))
