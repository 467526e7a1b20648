"""Fitted models that score every class, whichever of them their own rows had."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from usermodel.transfer.classifiers import decision_scores, fit_copy, for_columns
from usermodel.transfer.columns import Columns, as_fitted


class Model(Protocol):
    def __call__(self, X: Any, /) -> np.ndarray:
        """Scores (row, class)."""


def stacked(parts: Sequence[Any]) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)


class Rows(NamedTuple):
    """Labelled rows. `y` numbers the `classes`, and `contexts` numbers each row's context.

    `named` has the columns of the frame that they came from.
    """

    X: Any
    y: np.ndarray
    contexts: np.ndarray
    classes: int
    named: Columns | None = None

    @property
    def size(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Rows":
        return self._replace(X=self.X[rows], y=self.y[rows], contexts=self.contexts[rows])

    def joined(self, other: "Rows") -> "Rows":
        X, contexts = stacked([self.X, other.X]), np.append(self.contexts, other.contexts)
        return self._replace(X=X, y=np.append(self.y, other.y), contexts=contexts)

    def with_cues(self, X: Any) -> "Rows":
        """The same rows, described by derived cues, which have no names."""
        return self._replace(X=X, named=None)

    def by_context(self) -> list["Rows"]:
        return [self.take(self.contexts == each) for each in np.unique(self.contexts)]


def class_scores(classifier: Any, X: Any, classes: Sequence[Any], margins: bool) -> np.ndarray:
    """Probabilities of these classes, or `margins`, from whatever the classifier can give."""
    decides, own = hasattr(classifier, "decision_function"), list(classifier.classes_)
    if decides and (margins or not hasattr(classifier, "predict_proba")):
        found = decision_scores(classifier, X)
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
    named: Columns | None = None

    def _scores(self, X: Any) -> np.ndarray:
        if self.named is not None and self.columns is not None:
            X = self.named.frame(X, self.columns)
        else:
            X = as_fitted(self.classifier, X, self.named)
        return class_scores(self.classifier, X, self.classes, self.margins)

    def __call__(self, X: Any) -> np.ndarray:
        if self.columns is None:
            return self._scores(X)
        X, found = X[:, self.columns], np.zeros((len(X), len(self.classes)))
        if (whole := ~np.isnan(X).any(axis=1)).any():
            found[whole] = self._scores(X[whole])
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
    X, y, named = rows.X, rows.y, None if estimator is None else rows.named
    has_cues = columns is None or len(columns) > 0
    if columns is not None:
        whole = ~np.isnan(X[:, columns]).any(axis=1)
        X, y, weights = X[whole][:, columns], y[whole], None if weights is None else weights[whole]
        if named is not None:
            absent = set(named.names) - {named.names[each] for each in columns}
            estimator = for_columns(estimator, absent)
            has_cues = has_cues and estimator is not None
    if len(set(y)) < 2 or not has_cues:
        y = y if len(y) else np.arange(rows.classes)
        return Member(DummyClassifier().fit(y[:, None], y), range(rows.classes), columns)
    estimator = usual_classifier(X) if estimator is None else estimator
    model = fit_copy(estimator, X if named is None else named.frame(X, columns), y, weights)
    return Member(model, range(rows.classes), columns, named=named)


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
    """The name and model of the way of learning that does best on held-out labels.

    A way that the classifier refuses, for having too few rows, comes last.
    """

    def rating(name: Any) -> float:
        try:
            return float(fit_of(held_out(ways[name], few), few.y))
        except ValueError:
            return -1.0

    name = max(ways, key=rating)
    return name, ways[name](few)
