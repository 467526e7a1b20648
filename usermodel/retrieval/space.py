"""Distances between a collection's images, by each group of features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from usermodel.errors import UserModelError, quote

ALL = "all"


class Space:
    """Each group is scaled so that two images are usually 1 apart.

    A *view* is one group, or, where there are several, all of them alike.
    """

    def __init__(self, groups: Mapping[str, Any]) -> None:
        self.groups = {str(name): self._scaled(name, each) for name, each in groups.items()}
        if len({len(each) for each in self.groups.values()}) != 1:
            raise UserModelError("Give some groups of features, each with a row for every image.")
        self._norms = [np.einsum("if,if->i", each, each) for each in self.groups.values()]
        self.views, self.size = [*self.groups, *[ALL] * (len(groups) > 1)], len(self._norms[0])

    @staticmethod
    def _scaled(name: str, features: Any) -> np.ndarray:
        try:
            found = np.array(features, np.float32)
        except (ValueError, TypeError):
            found = np.empty(0, np.float32)
        if found.ndim != 2 or not found.size:
            raise UserModelError(f"{quote(name)} must be numbers, with a row for each image.")
        if (wrong := ~np.isfinite(found).all(axis=1)).any():
            raise UserModelError(f"{quote(name)}, row {wrong.argmax()}: a number is not finite.")
        found -= found.mean(axis=0, dtype=float).astype(np.float32)
        found /= np.sqrt(2 * np.median(np.einsum("if,if->i", found, found))) or 1
        return found

    def squared(self, some: Sequence[int] | np.ndarray, others: Any = slice(None)) -> np.ndarray:
        """Squared distances (view, one of `some`, one of `others`)."""
        found = [
            norms[some, None] + norms[others] - 2 * (each[others] @ each[some].T).T
            for each, norms in zip(self.groups.values(), self._norms, strict=True)
        ]
        return np.maximum([*found, *[sum(found) / len(found)] * (len(found) > 1)], 0)

    def rows(self, images: Any) -> np.ndarray:
        """Images as distinct row numbers."""
        rows = np.atleast_1d(images if np.isscalar(images) else list(images))
        if rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= self.size):
            raise UserModelError(f"Images are row numbers from 0 to {self.size - 1}, not {images}.")
        return np.array(list(dict.fromkeys(rows.tolist())), int)
