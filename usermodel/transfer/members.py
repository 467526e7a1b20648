"""Fitted models that score every class, whichever of them their own rows had."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler


class Model(Protocol):
    def __call__(self, X: Any, /) -> np.ndarray:
        """Scores (row, class)."""


def stacked(parts: Sequence[Any]) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)


class Rows(NamedTuple):
    """Labelled rows. `y` numbers the `classes`, and `contexts` numbers each row's context."""

    X: Any
    y: np.ndarray
    contexts: np.ndarray
    classes: int

    @property
    def size(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X[rows], self.y[rows], self.contexts[rows], self.classes)

    def joined(self, other: "Rows") -> "Rows":
        X, contexts = stacked([self.X, other.X]), np.append(self.contexts, other.contexts)
        return Rows(X, np.append(self.y, other.y), contexts, self.classes)

    def by_context(self) -> list["Rows"]:
        return [self.take(self.contexts == each) for each in np.unique(self.contexts)]


def class_scores(classifier: Any, X: Any, classes: Sequence[Any], margins: bool) -> np.ndarray:
    """Probabilities of these classes, or `margins`, from whatever the classifier can give."""
    decides, own = hasattr(classifier, "decision_function"), list(classifier.classes_)
    if decides and (margins or not hasattr(classifier, "predict_proba")):
        found = classifier.decision_function(X)
        found = np.column_stack([-found, found]) if found.ndim == 1 else found
        found = found if margins else softmax(found, axis=1)
    else:
        if hasattr(classifier, "predict_proba"):
            found = classifier.predict_proba(X)
        else:
            found = (classifier.predict(X)[:, None] == classifier.classes_).astype(float)
        found = 2 * found - 1 if margins else found
    found = np.pad(found, ((0, 0), (0, 1)), constant_values=-1 if margins else 0)
    return found[:, [own.index(each) if each in own else -1 for each in classes]]


class Member(NamedTuple):
    """A classifier of some `columns`. At a row that lacks any of them, it scores nothing."""

    classifier: Any
    classes: Sequence[Any]
    columns: Sequence[int] | None = None
    margins: bool = False

    def __call__(self, X: Any) -> np.ndarray:
        if self.columns is None:
            return class_scores(self.classifier, X, self.classes, self.margins)
        X, found = X[:, self.columns], np.zeros((len(X), len(self.classes)))
        if (whole := ~np.isnan(X).any(axis=1)).any():
            found[whole] = class_scores(self.classifier, X[whole], self.classes, self.margins)
        return found


def usual_classifier(X: Any, C: float = 1.0) -> Any:
    regression = LogisticRegression(C=C, max_iter=1000)
    return regression if sparse.issparse(X) else make_pipeline(StandardScaler(), regression)


def train(
    estimator: Any,
    rows: Rows,
    weights: np.ndarray | None = None,
    columns: Sequence[int] | None = None,
) -> Member:
    """A copy of the estimator, by default logistic regression, fitted to the rows it can use."""
    X, y = rows.X, rows.y
    if columns is not None:
        whole = ~np.isnan(X[:, columns]).any(axis=1)
        X, y, weights = X[whole][:, columns], y[whole], None if weights is None else weights[whole]
    if len(set(y)) < 2 or not X.shape[1]:
        y = y if len(y) else np.arange(rows.classes)
        return Member(DummyClassifier().fit(y[:, None], y), range(rows.classes), columns)
    model = usual_classifier(X) if estimator is None else clone(estimator)
    step = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    options = {} if weights is None else {f"{step}sample_weight": weights}
    return Member(model.fit(X, y, **options), range(rows.classes), columns)


class Vote(NamedTuple):
    members: Sequence[Model]
    weights: Any

    def __call__(self, X: Any) -> np.ndarray:
        weighed = zip(self.members, self.weights, strict=True)
        return np.sum([weight * member(X) for member, weight in weighed if weight], axis=0)


def shares(scores: np.ndarray) -> np.ndarray:
    """Scores as probabilities along the last axis; even where there are none."""
    scores = scores + 1e-12
    return scores / scores.sum(axis=-1, keepdims=True)


def folds(y: np.ndarray, most: int = 5) -> Iterator[np.ndarray]:
    """Masks of held-out rows, with each class dealt out in turn. Any number of rows will do."""
    places = np.argsort(np.argsort(y, kind="stable")) % most
    return (places == fold for fold in range(min(most, len(y))))


def held_out(learn: Callable[[Rows], Model], few: Rows) -> np.ndarray:
    """Each row's probabilities from a model that was learnt without it."""
    found = np.zeros((few.size, few.classes))
    for held in folds(few.y):
        found[held] = learn(few.take(~held))(few.X[held])
    return shares(found)


def fit_of(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Accuracy over (..., row, class), with ties broken by the probability of the truth."""
    right = probabilities[..., np.arange(len(y)), y]
    return ((probabilities.argmax(axis=-1) == y) + 0.1 * right).mean(axis=-1) / 1.1


def best_of(ways: dict[Any, Callable[[Rows], Model]], few: Rows) -> tuple[Any, Model]:
    """The name and model of the way of learning that does best on held-out labels."""
    name = max(ways, key=lambda name: float(fit_of(held_out(ways[name], few), few.y)))
    return name, ways[name](few)
