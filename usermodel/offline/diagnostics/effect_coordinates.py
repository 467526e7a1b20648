"""The free weights of a variable's effects, as coordinates."""

from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine import Statistics
from usermodel.learning.terms.effects import OFF
from usermodel.model.kinds import KINDS
from usermodel.model.terms import Coefficients
from usermodel.model.variable import Variable
from usermodel.offline.diagnostics.coordinates import Bounds, Coordinates, about_positive

_ALIASED = 1e-6  # an eigenvalue of a correlation matrix, below which it is only rounding
_NUDGE = 1e-4
_MOST_PULL, _MOST_PRIOR = 1e4, 1.0  # precisions
_WRITTEN = 1e-3  # in sds, a weight that no log could give a term that is held


def free_weights(given: Coefficients) -> np.ndarray:
    """All but those of terms that are held as written. A term that is held at zero may be wrong."""
    free = np.ones(len(given.weights), bool)
    for span, shrinkage in zip(given.sparsity.spans(), given.shrinkage or (), strict=False):
        if (shrinkage or 0) >= OFF and (abs(given.weights[span]) > _WRITTEN * given.sd).any():
            free[span] = False
    return free


class Effects(Coordinates):
    """The directions in which the weights change some probability, and then the log of any sd.

    Adding to all the states of a row changes nothing, nor does moving a term's mean into the
    intercept. Shrinkage settles those directions, and they are left as it has them.
    """

    def __init__(self, variable: Variable, statistics: Statistics) -> None:
        super().__init__(variable, "effects")
        assert variable.coefficients
        self._given = given = variable.coefficients
        self._has_sd = "sd" in KINDS[variable.kind].parameters
        self.values = np.append(given.weights, [given.sd] * self._has_sd)
        shrinkage = given.shrinkage or (None,) * len(given.sparsity.supports)
        self._shrinkage = np.repeat(
            [each or 1.0 for each in shrinkage], np.diff(given.sparsity.bounds)
        )
        self.free = free_weights(given)
        self._basis = self._directions(statistics.parts.get(self.key, []))
        self.size = self._basis.shape[1] + self._has_sd

    def _directions(self, examples: list[Any]) -> np.ndarray:
        given, places = self._given, np.flatnonzero(self.free)
        curvature = np.zeros((len(places), len(places)))
        for row, place in zip(curvature, places, strict=True):
            nudge = _NUDGE * given.sd * (np.arange(len(self.free)) == place)
            up, down = (_loss(examples, given.weights + each)[1] for each in (nudge, -nudge))
            row[:] = (up - down)[places]
        used = np.diag(curvature) > 0  # a weight that no event has is unknown, and not aliased
        scales = np.sqrt(np.where(used, np.diag(curvature), 1.0))
        sizes, vectors = np.linalg.eigh(curvature / np.outer(scales, scales) + np.diag(~used))
        aliased = vectors[:, sizes < _ALIASED] / scales[:, None]
        pulls = np.minimum(self._shrinkage[places], _MOST_PULL)
        whole = np.linalg.qr(aliased * pulls[:, None], mode="complete")[0]
        basis = np.zeros((len(self.free), len(places) - aliased.shape[1]))
        basis[places] = whole[:, aliased.shape[1] :] * given.sd
        return basis

    def prior(self) -> np.ndarray:
        """The fit's own shrinkage, but never so much that a silent log seems to prove a zero."""
        found, basis = super().prior(), self._basis / self._given.sd
        count, precisions = basis.shape[1], np.minimum(self._shrinkage, _MOST_PRIOR)
        found[:count, :count] = (basis.T * precisions) @ basis
        return found

    def moved(self, step: np.ndarray) -> Variable:
        weights = self._given.weights + self._basis @ step[: self._basis.shape[1]]
        sd = self._given.sd * float(np.exp(step[-1] * self._has_sd))
        return replace(self.variable, coefficients=replace(self._given, weights=weights, sd=sd))

    def gradient(self, at: Variable, statistics: list[Any]) -> np.ndarray:
        assert at.coefficients
        (loss, slopes), variance = _loss(statistics, at.coefficients.weights), at.coefficients.sd**2
        by_sd = 2 * loss / variance - sum(each.mass.sum() for each in statistics)
        return np.append(-slopes @ self._basis / variance, [by_sd] * self._has_sd)

    def changes(self, steps: np.ndarray) -> np.ndarray:
        count = self._basis.shape[1]
        return np.vstack([self._basis @ steps[:count], self._given.sd * steps[count:]])

    def bounds(self, centre: np.ndarray, error: np.ndarray, quantile: float) -> Bounds:
        low, high = centre - quantile * error, centre + quantile * error
        if self._has_sd:
            low[-1:], high[-1:] = about_positive(
                self.values[-1:], centre[-1:], quantile * error[-1:]
            )
        return low, high


def _loss(examples: list[Any], weights: np.ndarray) -> tuple[float, np.ndarray]:
    slopes = np.zeros(len(weights))
    return sum(float(each.losses(weights, slopes).sum()) for each in examples), slopes
