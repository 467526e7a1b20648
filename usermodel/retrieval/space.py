"""Distances between a collection's images, by each group of features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from usermodel.errors import TooLargeError, UserModelError, quote

ALL, MOST_CELLS = "all", 500_000_000
_SAMPLE = 500  # rows, of which the median is taken
_STRAY = 20  # times the usual distance from the middle, past which a row does not set the scale


def _numbers(name: str, features: Any) -> np.ndarray:
    """A copy, as precise as the features are."""
    if sparse.issparse(features):
        if np.prod(features.shape, dtype=float) > MOST_CELLS:
            raise TooLargeError(
                f"{quote(name)} is held with its zeros, and would pass the limit of {MOST_CELLS:,} "
                "numbers. Give it fewer columns, as TruncatedSVD does."
            )
        features = features.toarray()
    try:
        found = np.asarray(features)
        found = found.astype(np.float32 if np.can_cast(found.dtype, np.float32) else float)
    except (ValueError, TypeError):
        found = np.empty(0)
    if found.ndim != 2 or not found.size:
        raise UserModelError(f"{quote(name)} must be numbers, with a row for each image.")
    if (wrong := ~np.isfinite(found).all(axis=1)).any():
        raise UserModelError(f"{quote(name)}, row {wrong.argmax()}: a number is not finite.")
    return found


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("if,if->i", rows, rows, dtype=float))


def _scaled(found: np.ndarray) -> np.ndarray:
    """Centred and scaled, by neither stray rows nor a row that most images share, such as zeros."""
    found -= np.median(found[:: len(found) // _SAMPLE + 1], axis=0)
    if (lengths := _lengths(found)).any():
        usual = lengths < _STRAY * np.median(lengths[lengths > 0])
        if not np.median(lengths) and np.count_nonzero(lengths) > 2:
            usual &= lengths > 0
        found -= found.mean(axis=0, dtype=float, where=usual[:, None])
        found /= np.sqrt(2 * np.median(_lengths(found)[usual] ** 2)) or lengths.max()
    return found.clip(-1e12, 1e12, out=found).astype(np.float32, copy=False)  # squares stay finite


class FeatureSpace:
    """Each group is scaled so that two images are usually 1 apart.

    A *view* is one group, or, where there are several, all of them alike.
    """

    def __init__(self, groups: Mapping[str, Any]) -> None:
        self.groups = {str(name): _scaled(_numbers(name, each)) for name, each in groups.items()}
        if len({len(each) for each in self.groups.values()}) != 1:
            raise UserModelError("Give some groups of features, each with a row for every image.")
        self._norms = [np.einsum("if,if->i", each, each) for each in self.groups.values()]
        together = " + ".join(self.groups) if ALL in self.groups else ALL
        self.views, self.size = [*self.groups, *[together] * (len(groups) > 1)], len(self._norms[0])

    def squared(self, some: Sequence[int] | np.ndarray, others: Any = slice(None)) -> np.ndarray:
        """Squared distances (view, one of `some`, one of `others`)."""
        found = np.empty((len(self.views), len(some), len(self._norms[0][others])), np.float32)
        for into, each, norms in zip(found, self.groups.values(), self._norms, strict=False):
            np.matmul(-2 * each[some], each[others].T, out=into)
            into += norms[others]
            into += norms[some, None]
        if len(self.groups) > 1:
            found[:-1].mean(axis=0, out=found[-1])
        return np.maximum(found, 0, out=found)

    def pulled(self, some: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        """For each image, its squared distances from `some` times `pulls`, up to a constant."""
        pulls = pulls.astype(np.float32)
        return sum(
            pulls.sum() * norms - each @ (2 * pulls @ each[some])
            for each, norms in zip(self.groups.values(), self._norms, strict=True)
        ) + np.zeros(self.size)

    def rows(self, images: Any) -> np.ndarray:
        """Images as distinct row numbers."""
        rows = list(images) if np.iterable(images) else [images]
        for row in rows:
            whole = hasattr(row, "__index__") and np.ndim(row) == 0 and not isinstance(row, bool)
            if not (whole and 0 <= row < self.size):
                raise UserModelError(
                    f"Images are row numbers from 0 to {self.size - 1}, not {quote(row)}."
                )
        return np.array(list(dict.fromkeys(map(int, rows))), int)
