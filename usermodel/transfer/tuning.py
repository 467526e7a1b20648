"""Adapters that nudge a trained model's parameters."""

from copy import deepcopy
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.learning.adaptation.evolution import evolve
from usermodel.transfer.base import Probabilistic
from usermodel.transfer.members import Member, Model, Rows, train


class _Scaled(NamedTuple):
    scaler: StandardScaler
    member: Member

    def __call__(self, X: Any) -> np.ndarray:
        return self.member(self.scaler.transform(X))


class GradientSteps(Probabilistic):
    """Takes some more steps of gradient descent, on the new labels. Cues are standardised.

    Parameters
    ----------
    estimator
        A classifier that has `partial_fit`, such as an MLP; by default, logistic regression by
        small steps.
    passes
        How many times to go over the new labels.
    seed
        The seed of every random choice. The same seed gives the same result.

    Examples
    --------
    >>> from usermodel.transfer import GradientSteps
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = GradientSteps().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _derives_cues = True

    def __init__(
        self, estimator: BaseEstimator | None = None, passes: int = 20, seed: int = 0
    ) -> None:
        self.estimator, self.passes, self.seed = estimator, passes, seed

    def _general(self, known: Rows) -> Model:
        usual = SGDClassifier("log_loss", learning_rate="constant", eta0=0.01)
        estimator = usual if self.estimator is None else clone(self._classifier())
        if not hasattr(estimator, "partial_fit"):
            raise UserModelError(f"{type(estimator).__name__} has no partial_fit to take steps by.")
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=self.seed)
        scaler = StandardScaler().fit(known.X)
        return _Scaled(scaler, train(estimator, known.with_cues(scaler.transform(known.X))))

    def _adapted(self, few: Rows, rows: Any) -> Model:
        check_count("passes", self.passes)
        model: Any = deepcopy(self.general_)
        X = model.scaler.transform(few.X)
        for _ in range(self.passes if few.classes > 1 else 0):
            model.member.classifier.partial_fit(X, few.y)
        return model


class _Nudged(NamedTuple):
    """A model with changes (candidate, parameter): each cue's shift and gain, each class's bias."""

    model: Model
    scaler: StandardScaler
    changes: np.ndarray

    def logs(self, X: np.ndarray) -> np.ndarray:
        shift, gain, bias = np.split(self.changes[:, None], [X.shape[1], 2 * X.shape[1]], axis=2)
        moved = (self.scaler.transform(X) + shift) * (1 + gain)
        chances = self.model(self.scaler.inverse_transform(moved.reshape(-1, X.shape[1])))
        return np.log(chances + 1e-12).reshape(len(bias), len(X), -1) + bias

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return softmax(self.logs(X)[0], axis=1)


class EvolvedParameters(Probabilistic):
    """Differential evolution of a few parameters around any classifier, on the new labels.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    parameters
        Which to evolve, of each cue's "shift", its "gain", which can reverse it, and each class's
        "bias".
    generations
        How many generations to evolve.
    seed
        The seed of every random choice. The same seed gives the same result.

    Attributes
    ----------
    progress_
        After `adapt`: the best loss in each generation.

    Examples
    --------
    >>> from usermodel.transfer import EvolvedParameters
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = EvolvedParameters(generations=10).fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _derives_cues = True

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        parameters: tuple[Literal["shift", "gain", "bias"], ...] = ("gain", "bias"),
        generations: int = 60,
        seed: int = 0,
    ) -> None:
        self.estimator, self.parameters = estimator, parameters
        self.generations, self.seed = generations, seed

    def _general(self, known: Rows) -> Model:
        self.scaler_ = StandardScaler().fit(known.X)
        return super()._general(known)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        sizes = {"shift": rows.shape[1], "gain": rows.shape[1], "bias": few.classes}
        for name in self.parameters or [None]:
            check_choice("a parameter", name, sizes)
        free = np.repeat([name in self.parameters for name in sizes], list(sizes.values()))

        def nudged(steps: np.ndarray) -> _Nudged:
            changes = np.zeros((len(steps), len(free)))
            changes[:, free] = steps
            return _Nudged(self.general_, self.scaler_, changes)

        def losses(steps: np.ndarray) -> np.ndarray:
            right = log_softmax(nudged(steps).logs(few.X), axis=2)[:, np.arange(few.size), few.y]
            return 0.25 * (steps**2).sum(axis=1) - right.sum(axis=1)

        spread = np.full(free.sum(), min(0.7, 3 / np.sqrt(free.sum())))
        random = np.random.default_rng(self.seed)
        best, self.progress_ = evolve(losses, spread, self.generations, random)
        return nudged(best[None])
