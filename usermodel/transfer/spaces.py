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


def _outsized(X: Any) -> np.ndarray:
    """For sparse rows: what brings each column's entries down to twice the usual size, at most."""
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sizes = np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]) / np.maximum(counts, 1))
    return np.maximum(sizes / (2 * np.median(sizes[sizes > 0])), 1) if sizes.any() else sizes + 1


def _without_outliers(X: np.ndarray) -> np.ndarray:
    """Values are held to half a range beyond all but the outer hundredths."""
    low, high = (
        np.quantile(X, [0.01], 0, method="higher"),
        np.quantile(X, [0.99], 0, method="lower"),
    )
    room = np.where(high > low, (high - low) / 2, np.inf)
    return np.clip(X, low - room, high + room)


class Space(NamedTuple):
    """Cues centred and scaled, so that rows are about one long. Sparse rows are not centred."""

    centre: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def of(cls, X: Any, usual: "Space | None" = None) -> "Space":
        """With few rows, it stays near the `usual` space."""
        if sparse.issparse(X):
            return usual or cls(0.0, _outsized(X))
        X = _without_outliers(X)
        centre, scale = X.mean(axis=0), np.maximum(X.std(axis=0), np.ptp(X, axis=0) / _WIDEST)
        if usual is None:
            return cls(centre, np.where(scale > 1e-12 * abs(centre), scale, 1))
        near, alike = (worth / (len(X) + worth) for worth in _STEADY)
        return cls(centre + near * (usual.centre - centre), scale + alike * (usual.scale - scale))

    def __call__(self, X: Any) -> Any:
        if sparse.issparse(X):
            return normalize(sparse.csr_array(X.multiply(1 / self.scale)))
        X = np.clip((X - self.centre) / self.scale, -_WIDEST, _WIDEST)
        return normalize(X) if X.shape[1] >= _WIDE else X / X.shape[1] ** 0.5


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
