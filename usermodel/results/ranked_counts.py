"""The area under the ROC curve, from counts that add up over parts of a log."""

from dataclasses import dataclass

import numpy as np

MOST_LEVELS = 2**18
_HALF = np.float64(0.5).view(np.int64)


@dataclass(frozen=True)
class RankedCounts:
    """The `counts` (negative or positive, level) of events at each of the rising `levels` of score.

    A level is a probability's bits. While there are over `MOST_LEVELS`, the last bit is `dropped`.
    That bounds the memory, and leaves the same levels however the log was split.
    """

    levels: np.ndarray
    counts: np.ndarray
    dropped: int = 0

    @classmethod
    def of(cls, probabilities: np.ndarray, positive: np.ndarray) -> "RankedCounts":
        # Floats rise with their bits. The upper half is mirrored, to be as fine near 1 as near 0.
        clipped = probabilities.clip(0, 1)
        bits = abs(np.minimum(clipped, 1 - clipped)).view(np.int64)
        levels = np.where(clipped > 0.5, 2 * _HALF - bits, bits)
        return cls._gathered(levels, np.array([~positive, positive], np.int64), 0)

    @classmethod
    def _gathered(cls, levels: np.ndarray, counts: np.ndarray, dropped: int) -> "RankedCounts":
        if not len(levels):
            return cls(levels, counts, dropped)
        order = np.argsort(levels)
        levels = levels[order]
        while np.count_nonzero(np.diff(levels)) >= MOST_LEVELS:
            levels, dropped = levels >> 1, dropped + 1
        firsts = np.flatnonzero(np.diff(levels, prepend=-1))
        return cls(levels[firsts], np.add.reduceat(counts[:, order], firsts, axis=1), dropped)

    def __add__(self, other: "RankedCounts") -> "RankedCounts":
        dropped = max(self.dropped, other.dropped)
        levels = np.concatenate([each.levels >> dropped - each.dropped for each in (self, other)])
        return self._gathered(levels, np.hstack([self.counts, other.counts]), dropped)

    def auc(self) -> float | None:
        """The chance that a positive outranks a negative, with ties as half; if there are both."""
        negatives, positives = self.counts.astype(float)
        if not (pairs := negatives.sum() * positives.sum()):
            return None
        return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs)
