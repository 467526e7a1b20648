"""The problem behind the adaptive SVMs: the least change that gives the labels their margins."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from usermodel.jit import kernel

_SWEEPS, _TOLERANCE = 200_000, 1e-7  # in margins


@kernel
def _descend(gram: np.ndarray, lacking: np.ndarray, bounds: np.ndarray, duals: np.ndarray) -> float:
    largest = 0.0
    for _ in range(_SWEEPS):
        largest = 0.0
        for row in range(len(gram)):
            curvature = max(gram[row, row], 1e-12)
            wanted = min(max(duals[row] + lacking[row] / curvature, 0.0), bounds[row])
            step = wanted - duals[row]
            if step != 0:
                duals[row] = wanted
                largest = max(largest, abs(step) * curvature)
                for other in range(len(gram)):
                    lacking[other] -= step * gram[row, other]
        if largest < _TOLERANCE:
            break
    return largest


def solve_dual(gram: np.ndarray, lacking: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The multipliers, between 0 and `bounds`, that minimise a.gram.a / 2 - a.lacking.

    `gram` has the labels' signs in it, and `lacking` is the margin that each row still lacks. The
    method is liblinear's coordinate descent, whose own interface takes no starting scores.
    """
    duals = np.zeros(len(gram))
    if _descend(np.ascontiguousarray(gram), lacking.astype(float), bounds, duals) > 1e-3:
        warnings.warn("The SVM did not converge. Standardise the cues.", ConvergenceWarning, 2)
    return duals


def signs_of(y: np.ndarray, classes: int) -> np.ndarray:
    """(Class, row): each class against the rest."""
    return np.where(y == np.arange(classes)[:, None], 1.0, -1.0)
