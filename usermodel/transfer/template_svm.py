"""Linear SVMs that keep near an old template, in the senses of Aytar and Zisserman (2011)."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import LinearSVC

from usermodel.errors import UserModelError
from usermodel.transfer.base import MaxMargin
from usermodel.transfer.dual import signs_of, solve_dual
from usermodel.transfer.members import Model, Rows


class Templates(NamedTuple):
    coef: np.ndarray  # (class, cue)
    intercept: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef.T + self.intercept


class _TemplateSVM(MaxMargin):
    """A subclass says how freely a template moves in each direction. The bias costs its square."""

    C: float
    general_: Templates

    def _general(self, known: Rows) -> Model:
        if known.classes < 2:
            raise UserModelError("A template needs two classes, and the rows have one class.")
        svm = LinearSVC(C=self.C, dual=False).fit(known.X, known.y)
        sides = np.array([-1, 1]) if known.classes == 2 else np.ones(known.classes)
        return Templates(svm.coef_ * sides[:, None], svm.intercept_ * sides)

    def _moved(self, old: np.ndarray, bias: float, X: np.ndarray, sign: np.ndarray) -> Any:
        raise NotImplementedError

    def _adapted(self, few: Rows, rows: Any) -> Model:
        olds = zip(*self.general_, signs_of(few.y, few.classes), strict=True)
        found = [self._moved(old, bias, few.X, sign) for old, bias, sign in olds]
        return Templates(*map(np.array, zip(*found, strict=True)))


class ProjectiveSVC(_TemplateSVM):
    """Projective model transfer: a linear SVM that keeps near the old template's direction.

    The new template may have any length along the old one, but not oppose it.

    Parameters
    ----------
    pull
        The part of the template across the old one costs `1 + pull` times as much.
    C
        The cost of a row on the wrong side of the margin. It must be above 0.

    Examples
    --------
    >>> from usermodel.transfer import ProjectiveSVC
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = ProjectiveSVC().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    def __init__(self, *, pull: float = 10.0, C: float = 1.0) -> None:
        self.pull, self.C = pull, C

    def _moved(self, old: np.ndarray, bias: float, X: np.ndarray, sign: np.ndarray) -> Any:
        if sign.max() < 0:  # with no row of the class, nothing would give its template a length
            return old, bias
        along = old / max(np.linalg.norm(old), 1e-300)
        rows, signs = np.vstack([sign[:, None] * X, along]), np.append(sign, 0)
        moves = (rows + self.pull * np.outer(rows @ along, along)) / (1 + self.pull)
        gram = rows @ moves.T + np.outer(signs, signs)
        duals = solve_dual(gram, abs(signs), np.append(np.full(len(X), float(self.C)), np.inf))
        return duals @ moves, duals @ signs


class DeformableSVC(_TemplateSVM):
    """A linear SVM whose old template may flow between the cells of a grid before it is changed.

    Parameters
    ----------
    grid
        The shape of the cells. Each has the same channels, which come last among the cues. By
        default each cue is a cell of one row.
    stiffness
        A flow costs this times its square, times the squared distance between the cells or 1 if
        that is more.
    transfer
        The factor on the old template.
    C
        The cost of a row on the wrong side of the margin. It must be above 0.

    Examples
    --------
    >>> from usermodel.transfer import DeformableSVC
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = DeformableSVC().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        grid: tuple[int, ...] | None = None,
        *,
        stiffness: float = 0.1,
        transfer: float = 1.0,
        C: float = 1.0,
    ) -> None:
        self.grid, self.stiffness, self.transfer, self.C = grid, stiffness, transfer, C

    def _moved(self, old: np.ndarray, bias: float, X: np.ndarray, sign: np.ndarray) -> Any:
        grid = self.grid or old.shape
        if len(old) % prod(grid):
            raise UserModelError(f"{len(old)} cues do not fill a grid of {grid} evenly.")
        cells, places = self.transfer * old.reshape(prod(grid), -1), list(np.ndindex(*grid))
        ease = 1 / (self.stiffness * np.maximum(cdist(places, places, "sqeuclidean"), 1))
        freedom = np.tensordot(ease, cells[:, :, None] * cells[:, None], 1) + np.eye(cells.shape[1])
        rows = sign[:, None] * X
        moves = np.einsum("rca,cab->rcb", rows.reshape(-1, *cells.shape), freedom).reshape(X.shape)
        start, bias = cells.ravel(), self.transfer * bias
        gram, lacking = rows @ moves.T + np.outer(sign, sign), 1 - sign * (X @ start + bias)
        duals = solve_dual(gram, lacking, np.full(len(X), float(self.C)))
        return start + duals @ moves, bias + duals @ sign
