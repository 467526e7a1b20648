"""Adapters that train a new model, each on its own choice and weighting of rows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.utils import get_tags

from usermodel.transfer.base import Probabilistic
from usermodel.transfer.corrections import Completed
from usermodel.transfer.measures import importance_weights
from usermodel.transfer.members import Model, Rows, best_of, train, usual_classifier
from usermodel.transfer.spaces import Space, likeness


class WithEstimator(Probabilistic):
    """`estimator` is any classifier; by default, logistic regression on standardised cues."""

    def __init__(self, estimator: BaseEstimator | None = None) -> None:
        self.estimator = estimator


class _Neighbours(NamedTuple):
    rows: Rows
    space: Space

    @classmethod
    def of(cls, space: Space, rows: Rows) -> Model:
        return cls(rows, space) if rows.size else train(None, rows)

    def __call__(self, X: Any) -> np.ndarray:
        near = likeness(self.space(X), self.space(self.rows.X)) ** 8 + 1e-300
        return near @ np.eye(self.rows.classes)[self.rows.y] / near.sum(axis=1, keepdims=True)


class TunedModel(Probabilistic):
    """A model of the new labels alone: the best, when held out, of a few that suit small data.

    Attributes
    ----------
    chosen_
        After `adapt`: the name of the model that did best.

    Examples
    --------
    >>> from usermodel.transfer import TunedModel
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = TunedModel().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = True

    def _adapted(self, few: Rows, rows: Any) -> Model:
        ways: dict[str, Any] = {
            f"logistic, C={C}": partial(train, usual_classifier(rows, C)) for C in (0.03, 1, 30)
        }
        ways["neighbours"] = partial(_Neighbours.of, Space.of(rows))
        self.chosen_, model = best_of(ways, few)
        return Completed.of(model, self.general_, few)


def pooled(estimator: Any, known: Rows, weights: np.ndarray, few: Rows) -> Model:
    return train(estimator, known.joined(few), np.append(weights, np.ones(few.size)))


class ErrorWeighting(Probabilistic):
    """Retrains on every row, with errors on the known rows counting less.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    weight
        What an error on a known row counts, where one on a new label counts 1. By default it is the
        best of 1, 0.1 and 0.003 on held-out labels.

    Attributes
    ----------
    weight_
        After `adapt`: the weight that was used.

    Examples
    --------
    >>> from usermodel.transfer import ErrorWeighting
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = ErrorWeighting().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = _keeps_rows = True

    def __init__(self, estimator: BaseEstimator | None = None, weight: float | None = None) -> None:
        self.estimator, self.weight = estimator, weight

    def _adapted(self, few: Rows, rows: Any) -> Model:
        ways: dict[float, Any] = {
            weight: partial(pooled, self.estimator, self.known_, np.full(self.known_.size, weight))
            for weight in ((1, 0.1, 0.003) if self.weight is None else [self.weight])
        }
        self.weight_, model = best_of(ways, few)
        return model


class ImportanceWeighting(WithEstimator):
    """For covariate shift: known rows count by how like the new context's they are.

    It can adapt without labels.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.

    Examples
    --------
    >>> from usermodel.transfer import ImportanceWeighting
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = ImportanceWeighting().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = _keeps_rows = True
    _needs_labels = False

    def _adapted(self, few: Rows, rows: Any) -> Model:
        return pooled(self.estimator, self.known_, importance_weights(self.known_.X, rows), few)


class _InContext(NamedTuple):
    """Cues, then a copy of them in the place of their context, so that their effects can differ."""

    space: Space
    places: int
    model: Any = None
    context: int = -1
    dense: bool = False

    def cues(self, X: Any, contexts: np.ndarray) -> Any:
        scaled = sparse.csr_array(self.space(X)) * np.sqrt(min(X.shape[1], 32))
        own = sparse.hstack([scaled, np.ones((X.shape[0], 1))], "csr")
        copies = [own.multiply((contexts == each)[:, None]) for each in range(self.places)]
        cues = sparse.hstack([scaled, *copies], "csr")
        cues.eliminate_zeros()
        return cues.toarray() if self.dense else cues

    def fitted(self, estimator: Any, rows: Rows, context: int) -> "_InContext":
        model = train(estimator, rows.with_cues(self.cues(rows.X, rows.contexts)))
        return self._replace(model=model, context=context)

    def __call__(self, X: Any) -> np.ndarray:
        return self.model(self.cues(X, np.full(X.shape[0], self.context)))


class ContextFeature(WithEstimator):
    """One model of every context, with the context as an input.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression. It gets sparse rows, unless it
        takes none and the cues are dense.

    Examples
    --------
    >>> from usermodel.transfer import ContextFeature
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = ContextFeature().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = _keeps_rows = _derives_cues = True

    def _adapted(self, few: Rows, rows: Any) -> Model:
        new, classifier = len(self.contexts_), self._classifier()
        takes_sparse = classifier is None or get_tags(classifier).input_tags.sparse
        dense = not (takes_sparse or self._was_sparse_)
        blank = _InContext(Space.of(self.known_.X), new + 1, dense=dense)
        return blank.fitted(classifier, self.known_.joined(few), new)


class _ByCues(NamedTuple):
    estimator: Any
    rows: Rows
    weights: np.ndarray | None
    models: dict[bytes, Model]

    def model(self, there: np.ndarray) -> Model:
        ready = self.models.get(there.tobytes())
        return ready or train(self.estimator, self.rows, self.weights, list(np.flatnonzero(there)))

    def ready_for(self, X: np.ndarray) -> "_ByCues":
        commonest, counts = np.unique(~np.isnan(X), axis=0, return_counts=True)
        sets = commonest[np.argsort(-counts)[:64]]
        return self._replace(models={there.tobytes(): self.model(there) for there in sets})

    def __call__(self, X: np.ndarray) -> np.ndarray:
        sets, numbers = np.unique(~np.isnan(X), axis=0, return_inverse=True)
        found = np.empty((len(X), self.rows.classes))
        for number, there in enumerate(sets):
            found[numbers == number] = self.model(there)(X[numbers == number])
        return found


class ModelPerCueSet(WithEstimator):
    """A model for each set of available cues, where NaN is a missing one.

    Models for the 64 commonest sets are kept. Any other is trained when it is met.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.

    Examples
    --------
    >>> from usermodel.transfer import ModelPerCueSet
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = ModelPerCueSet().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _missing = _keeps_rows = True
    _needs_labels = False

    def _general(self, known: Rows) -> Model:
        return _ByCues(self.estimator, known, None, {}).ready_for(known.X)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        weights = np.append(np.ones(self.known_.size), np.full(few.size, 10))
        return _ByCues(self.estimator, self.known_.joined(few), weights, {}).ready_for(rows)


class _OnClusters(NamedTuple):
    space: Space
    centres: np.ndarray
    model: Any = None

    def cues(self, X: Any) -> np.ndarray:
        return likeness(self.space(X), self.centres)

    def __call__(self, X: Any) -> np.ndarray:
        return self.model(self.cues(X))


class CascadedTraining(Probabilistic):
    """Clusters the new context's rows, then learns the labels from likeness to the clusters.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    clusters
        The number of clusters, or that of the distinct rows if they are fewer.
    seed
        The seed of every random choice. The same seed gives the same result.

    Examples
    --------
    >>> from usermodel.transfer import CascadedTraining
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = CascadedTraining().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _derives_cues = True

    def __init__(
        self, estimator: BaseEstimator | None = None, clusters: int = 30, seed: int = 0
    ) -> None:
        self.estimator, self.clusters, self.seed = estimator, clusters, seed

    def _adapted(self, few: Rows, rows: Any) -> Model:
        space, count = Space.of(rows), min(self.clusters, len(np.unique(rows, axis=0)))
        centres = KMeans(count, random_state=self.seed).fit(space(rows)).cluster_centers_
        stage = _OnClusters(space, centres)
        own = stage._replace(model=train(self._classifier(), few.with_cues(stage.cues(few.X))))
        return Completed.of(own, self.general_, few)
