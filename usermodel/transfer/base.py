"""What every transfer estimator shares: `fit` on known contexts, and `adapt` to a new one."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from usermodel.errors import UserModelError, listing
from usermodel.transfer.members import Model, Rows, shares, stacked, train


class Transfer(ClassifierMixin, BaseEstimator):
    """A subclass gives the `_general` model and the `_adapted` one."""

    _sparse = _missing = False  # what it accepts
    _keeps_rows = False  # whether adapting needs the known rows
    _needs_labels = True
    known_: Rows
    general_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = self._sparse, self._missing
        return tags

    def _general(self, known: Rows) -> Model:
        return train(getattr(self, "estimator", None), known)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        """`rows` are all the new context's: first the labelled ones, then the unlabelled."""
        raise NotImplementedError

    def _valid(self, *arrays: Any, **options: Any) -> Any:
        finite = "allow-nan" if self._missing else True
        options |= {"accept_sparse": self._sparse and "csr", "ensure_all_finite": finite}
        return validate_data(self, *arrays, dtype=np.float64, **options)

    def _read(self, X: Any, least: int = 1) -> Any:
        """Rows to adapt to or to predict, held as the known ones were."""
        X = self._valid(X, reset=False, ensure_min_samples=least)
        if self._was_sparse_ == sparse.issparse(X):
            return X
        return sparse.csr_array(X) if self._was_sparse_ else X.toarray()

    def fit(self, X: Any, y: Any, context: Any = None) -> Self:
        """Learn from known contexts. `context` names each row's; without it they are one."""
        X, y = self._valid(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        names = np.zeros(len(y), int) if context is None else column_or_1d(context).astype(str)
        check_consistent_length(names, y)
        self.contexts_, contexts = np.unique(names, return_inverse=True)
        known = Rows(X, codes, contexts, len(self.classes_))
        self._was_sparse_ = sparse.issparse(X)
        if self._keeps_rows:
            self.known_ = known
        self.general_ = self.model_ = self._general(known)
        return self

    def adapt(self, X: Any = None, y: Any = None, unlabelled: Any = None) -> Self:
        """A new estimator for the context of these few labelled rows. This one stays as it is.

        It starts from the known contexts, so adapting again counts nothing twice.
        """
        check_is_fitted(self)
        if (X is None) != (y is None) or (X is None and unlabelled is None):
            raise UserModelError("Give labelled rows as X and y, or `unlabelled` rows, or both.")
        unlabelled = None if unlabelled is None else self._read(unlabelled, least=0)
        X, y = (unlabelled[:0], []) if X is None else (self._read(X, least=0), column_or_1d(y))
        check_consistent_length(X, y)
        numbers = {label: number for number, label in enumerate(self.classes_)}
        if new := [label for label in dict.fromkeys(y) if label not in numbers]:
            raise UserModelError(
                f"The labels {listing(new)} are not among the known {listing(self.classes_)}. "
                "Give labels of the same type, and fit with some rows of every class."
            )
        rows = X if unlabelled is None else stacked([X, unlabelled])
        if not len(y) and (self._needs_labels or not rows.shape[0]):
            raise UserModelError(f"{type(self).__name__} needs some labelled rows to adapt.")
        codes = np.array([numbers[label] for label in y], int)
        few = Rows(X, codes, np.full(len(y), len(self.contexts_)), len(numbers))
        adapted = copy(self)
        adapted.model_ = adapted._adapted(few, rows)
        return adapted

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_(self._read(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


class Probabilistic(Transfer):
    def predict_proba(self, X: Any) -> np.ndarray:
        return shares(self._scores(X))


class MaxMargin(Transfer):
    def decision_function(self, X: Any) -> np.ndarray:
        """Each class against the rest; with two classes, the second against the first."""
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores
