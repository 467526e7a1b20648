"""Fitting and scoring any scikit-learn classifier, whatever it takes and gives."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier, VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from usermodel.errors import UserModelError


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` that takes weights all the way to the classifier, if one does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if grids := getattr(estimator, "param_grid", getattr(estimator, "param_distributions", None)):
        options = [
            option
            for grid in (grids if isinstance(grids, list) else [grids])
            for values in grid.values()
            for option in (values if isinstance(values, list | tuple) else ())
        ]
        return _weight_keyword(estimator.estimator) if _all_take_weights(options) else None
    passes_on = isinstance(estimator, VotingClassifier | StackingClassifier)
    takes = passes_on or has_fit_parameter(estimator, "sample_weight")
    return "sample_weight" if takes and _all_take_weights(estimator.get_params().values()) else None


def _all_take_weights(parameters: Any) -> bool:
    inner = [each for each in parameters if isinstance(each, BaseEstimator) and is_classifier(each)]
    return all(_weight_keyword(each) == "sample_weight" for each in inner)


def resampled(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """About as many rows, each repeated in proportion to its weight: systematic resampling.

    No class that has any weight is lost.
    """
    order = np.argsort(y, kind="stable")
    expected = np.cumsum(weights[order]) * len(y) / weights.sum()
    rows = np.repeat(order, np.diff(np.floor(expected + 0.5), prepend=0).astype(int))
    lost = np.setdiff1d(y[weights > 0], y[rows])
    heaviest = [np.argmax(weights * (y == label)) for label in lost]
    return np.sort(np.append(rows, heaviest).astype(int))


def fit_copy(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """A fitted copy. One that takes no weights gets its rows resampled by them."""
    model, options = clone(estimator), {}
    if weights is not None and (keyword := _weight_keyword(model)):
        options[keyword] = weights
    elif weights is not None:
        rows = resampled(y, weights)
        X, y = X.iloc[rows] if hasattr(X, "iloc") else X[rows], y[rows]
    for name, value in model.get_params().items():
        if name.endswith("n_neighbors") and isinstance(value, int) and value > len(y):
            model.set_params(**{name: len(y)})
    with config_context(enable_metadata_routing=False if options else None):
        return model.fit(X, y, **options)


class TakingWeights(ClassifierMixin, BaseEstimator):
    """Any classifier as one whose `fit` has `sample_weight`, which boosting insists on."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.fitted_ = fit_copy(self.estimator, X, y, sample_weight)
        self.classes_ = self.fitted_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.fitted_.predict(X)


def split_at_columns(estimator: Any) -> tuple[Any, Any]:
    """A pipeline's steps up to its last ColumnTransformer, or None, and the classifier after."""
    steps = estimator.steps if isinstance(estimator, Pipeline) else []
    for end in range(len(steps) - 1, 0, -1):
        last = steps[end - 1][1]
        inner = last.get_params().values() if isinstance(last, Pipeline) else [last]
        if any(isinstance(each, ColumnTransformer) for each in inner):
            return estimator[:end], estimator[end:] if end + 1 < len(steps) else estimator[end]
    return None, estimator


def for_columns(estimator: Any, absent: set[Any]) -> Any:
    """A copy whose ColumnTransformers ask for no `absent` column; None if one then has no cue."""
    estimator = clone(estimator)
    for part in estimator.get_params().values():
        if not isinstance(part, ColumnTransformer):
            continue
        kept = []
        for name, transformer, wanted in part.transformers:
            if isinstance(wanted, str):
                wanted = [] if wanted in absent else wanted
            elif np.iterable(wanted):
                wanted = [each for each in wanted if not (isinstance(each, str) and each in absent)]
            kept.append((name, transformer, wanted))
        part.transformers = kept
        if part.remainder == "drop" and all(wanted == [] for *_, wanted in kept):
            return None
    return estimator


def svm_shape(classifier: Any) -> str | None:
    """The `decision_function_shape` of the SVM, if any, that gives this classifier its scores."""
    if hasattr(classifier, "steps"):
        return svm_shape(classifier.steps[-1][1])
    if not isinstance(classifier, AdaBoostClassifier):  # which scores classes by its own votes
        for inner in ("best_estimator_", "final_estimator_", "estimator_"):
            if hasattr(classifier, inner):
                return svm_shape(getattr(classifier, inner))
    return getattr(classifier, "decision_function_shape", None)


def decision_scores(classifier: Any, X: Any) -> np.ndarray:
    """`decision_function` as (row, class). Scores of pairs become what "ovr" would have given."""
    found, classes = np.asarray(classifier.decision_function(X)), len(classifier.classes_)
    if found.ndim == 1 or (found.shape[1], classes) == (1, 2):
        return np.column_stack([-found, found])
    if found.shape[1] == classes and svm_shape(classifier) != "ovo":
        return found
    first, second = np.eye(classes)[np.transpose(list(combinations(range(classes), 2)))]
    if found.shape[1] != len(first):
        raise UserModelError(
            f"{type(classifier).__name__} gives {found.shape[1]} scores for {classes} classes."
        )
    votes = (found >= 0) @ first + (found < 0) @ second
    confidence = found @ (first - second)
    return votes + confidence / (3 * (abs(confidence) + 1))  # too small to overturn a vote
