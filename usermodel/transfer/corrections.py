"""Small corrections to a fitted model's probabilities, which a few labels can support."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax, softmax

from usermodel.transfer.members import Model, Rows, shares


def logs_of(chances: np.ndarray) -> np.ndarray:
    """Logarithms with a floor, so that a sure member can still be overruled."""
    return np.log(chances + 1e-6)


def likeliest_weights(
    logs: np.ndarray, terms: np.ndarray, y: np.ndarray, usual: np.ndarray, least: float = -np.inf
) -> np.ndarray:
    """The weights with which `terms` (term, row, class), added to `logs`, best explain `y`.

    Each has a standard normal prior about its `usual` value.
    """
    truth = np.eye(terms.shape[2])[y]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        found, moves = log_softmax(logs + np.tensordot(weights, terms, 1), axis=1), weights - usual
        slope = moves + np.tensordot(terms, np.exp(found) - truth, 2)
        return moves @ moves / 2 - (found * truth).sum(), slope

    return minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=Bounds(least, np.inf)).x


def _is_reversed(logs: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows give their own class less than other rows do, by three standard errors."""
    if not len(y):
        return False
    centred = logs - logs.mean(axis=1, keepdims=True)
    leads = (centred - centred.mean(axis=0))[np.arange(len(y)), y]
    return bool(leads.sum() < -3 * np.linalg.norm(leads))


class Rebiased(NamedTuple):
    """A model with a bias added to each class's log-probability. It sits out the same rows.

    Its `power` is 1, unless the labels show that its cues have reversed their meaning.
    """

    model: Model
    bias: np.ndarray
    power: float = 1.0

    @classmethod
    def of(cls, model: Model, few: Rows) -> "Rebiased":
        chances = model(few.X)
        there = chances.any(axis=1)
        terms = np.repeat(np.eye(few.classes)[:, None], there.sum(), axis=1)
        usual = np.zeros(few.classes)
        logs, y = logs_of(chances[there]), few.y[there]
        if not _is_reversed(logs, y):
            return cls(model, likeliest_weights(logs, terms, y, usual))
        found = likeliest_weights(0 * logs, np.vstack([terms, logs[None]]), y, np.append(usual, 0))
        return cls(model, found[:-1], float(found[-1]))

    def __call__(self, X: Any) -> np.ndarray:
        chances = self.model(X)
        return softmax(self.power * logs_of(chances) + self.bias, axis=1) * chances.any(
            axis=1, keepdims=True
        )


class Completed(NamedTuple):
    """A model of the new labels, with the `general` one's chances of the classes that they lack."""

    own: Model
    general: Model
    labelled: np.ndarray  # by class

    @classmethod
    def of(cls, own: Model, general: Model, few: Rows) -> Model:
        labelled = np.bincount(few.y, minlength=few.classes) > 0
        return own if labelled.all() else cls(own, general, labelled)

    def __call__(self, X: Any) -> np.ndarray:
        chances = shares(self.general(X))
        left = chances[:, self.labelled].sum(axis=1, keepdims=True)
        return np.where(self.labelled, left * shares(self.own(X)), chances)
