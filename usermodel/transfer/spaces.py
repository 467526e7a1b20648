"""The spaces in which `Adapter` compares rows, and its models of the known contexts."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize

from usermodel.transfer.members import Rows

MOST_ROWS = 2000  # in a kernel matrix
_WIDE = 32  # from this many cues, a row's direction says more than its length
_WIDEST = 8  # a cue's range, in units of its scale: it keeps a rare cue from ruling
_STEADY = 5, 30  # rows that the known contexts' centre and scale are worth in a new one


class Space(NamedTuple):
    """Cues centred and scaled, so that rows are about one long. Sparse rows are only normalised."""

    centre: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def of(cls, X: Any, usual: "Space | None" = None) -> "Space":
        """With few rows, it stays near the `usual` space."""
        if sparse.issparse(X):
            return cls()
        centre, scale = X.mean(axis=0), np.maximum(X.std(axis=0), np.ptp(X, axis=0) / _WIDEST)
        if usual is None:
            return cls(centre, np.where(scale > 1e-12 * abs(centre), scale, 1))
        near, alike = (worth / (len(X) + worth) for worth in _STEADY)
        return cls(centre + near * (usual.centre - centre), scale + alike * (usual.scale - scale))

    def __call__(self, X: Any) -> Any:
        X = X if sparse.issparse(X) else (X - self.centre) / self.scale
        return normalize(X) if sparse.issparse(X) or X.shape[1] >= _WIDE else X / X.shape[1] ** 0.5


def likeness(X: Any, Y: Any) -> np.ndarray:
    sharpness = 0.7 if X.shape[1] >= _WIDE else 1.5
    found = euclidean_distances(X, Y, squared=True)
    return np.exp(np.multiply(found, -sharpness, out=found), out=found)


def targets(y: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes)[y] - 1 / classes


class Regression(NamedTuple):
    """Class scores by least squares: linear on every row, then a kernel on what that leaves."""

    weights: np.ndarray
    bias: np.ndarray
    anchors: Any
    duals: np.ndarray

    @classmethod
    def of(cls, Z: Any, known: Rows, random: np.random.Generator) -> "Regression":
        wanted = targets(known.y, known.classes)
        ridge = Ridge(alpha=2.0).fit(Z, wanted)
        weights = ridge.coef_.reshape(known.classes, -1).T
        some = random.permutation(known.size)[:MOST_ROWS]
        left = wanted[some] - Z[some] @ weights - ridge.intercept_
        duals = np.linalg.solve(likeness(Z[some], Z[some]) + np.eye(len(some)), left)
        return cls(weights, ridge.intercept_, Z[some], duals)

    def __call__(self, Z: Any) -> np.ndarray:
        return Z @ self.weights + self.bias + likeness(Z, self.anchors) @ self.duals
