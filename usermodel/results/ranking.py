"""The best few of many scores."""

import numpy as np


def largest(scores: np.ndarray, count: int) -> np.ndarray:
    """Their positions, best first, without sorting the rest."""
    best = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
    return best[np.lexsort([best, -scores[best]])]
