"""What every transfer estimator shares: `fit` on known contexts, and `adapt` to a new one."""

from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from usermodel.errors import UserModelError, listing
from usermodel.transfer.classifiers import split_at_columns
from usermodel.transfer.columns import Columns, Matrix, as_pandas, in_order, names_of
from usermodel.transfer.members import Model, Rows, shares, stacked, train
from usermodel.transfer.repeats import without_labelled


class Transfer(ClassifierMixin, BaseEstimator):
    """A subclass gives the `_general` model and the `_adapted` one."""

    _sparse = _missing = False  # what it accepts
    _keeps_rows = False  # whether adapting needs the known rows
    _needs_labels = True
    _derives_cues = False  # whether the estimator gets other values than the user's own
    _named_: Columns | None = None
    _first_steps_: Any = None  # of an estimator that gets derived cues, those that pick columns
    known_: Rows
    general_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = self._sparse, self._missing
        return tags

    def _general(self, known: Rows) -> Model:
        return train(self._classifier(), known)

    def _classifier(self) -> Any:
        """The `estimator`, less any first steps that the rows have already been through."""
        estimator = getattr(self, "estimator", None)
        return estimator if self._first_steps_ is None else split_at_columns(estimator)[1]

    def _columns_of(self, X: Any) -> Columns | None:
        """Columns may hold text if they reach the user's own classifier unchanged."""
        given = getattr(self, "estimator", None) is not None
        return Columns.of(X, text=given and not self._derives_cues)

    def _meeting(self, *tables: Any) -> Self:
        """This estimator, or a copy whose members can be given these frames' unseen values too."""
        named = self._named_
        for table in tables:
            named = named and named.meeting(table)
        return self if named is self._named_ else deepcopy(self, {id(self._named_): named})

    def _adapted(self, few: Rows, rows: Any) -> Model:
        """`rows` are all the new context's: first the labelled ones, then the unlabelled."""
        raise NotImplementedError

    def _valid(self, X: Any, *y: Any, **options: Any) -> Any:
        X = X if self._named_ is None else self._named_.encoded(X)
        if self._first_steps_ is not None:
            X = self._first_steps_.transform(X)
            X = X.toarray() if sparse.issparse(X) and not self._sparse else X
            X = X.to_numpy() if hasattr(X, "columns") else X
        finite = "allow-nan" if self._missing else True
        options |= {"accept_sparse": self._sparse and "csr", "ensure_all_finite": finite}
        return validate_data(self, X, *y, dtype=np.float64, **options)

    def _read(self, X: Any, least: int = 1) -> Any:
        """Rows to adapt to or to predict, held as the known ones were."""
        X = self._valid(in_order(X, names_of(self)), reset=False, ensure_min_samples=least)
        if self._was_sparse_ == sparse.issparse(X):
            return X
        return sparse.csr_array(X) if self._was_sparse_ else X.toarray()

    def fit(self, X: Matrix, y: ArrayLike, context: ArrayLike | None = None) -> Self:
        """Learn from the known contexts.

        Parameters
        ----------
        X
            Cues (row, cue). A frame's columns go by name.
        y
            Each row's class.
        context
            The name of each row's context. Without it the rows are of one context.

        Returns
        -------
        Self
            This estimator, now fitted, with `classes_` and `contexts_`.

        Raises
        ------
        ValueError
            If an option of the estimator is not valid, the lengths differ, or it cannot take such
            cues.

        Examples
        --------
        >>> from usermodel.transfer import Adapter
        >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
        >>> Adapter().fit(X, y, context=["home"] * 8 + ["car"] * 4).contexts_.tolist()
        ['car', 'home']
        """
        X, self._first_steps_ = as_pandas(X), None
        self._named_ = named = self._columns_of(X)
        if self._derives_cues and (steps := split_at_columns(self._classifier())[0]) is not None:
            self._first_steps_, named = clone(steps).fit(X, y), None
        X, y = self._valid(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        names = np.zeros(len(y), int) if context is None else column_or_1d(context).astype(str)
        check_consistent_length(names, y)
        self.contexts_, contexts = np.unique(names, return_inverse=True)
        known = Rows(X, codes, contexts, len(self.classes_), named)
        self._was_sparse_ = sparse.issparse(X)
        if self._keeps_rows:
            self.known_ = known
        self.general_ = self.model_ = self._general(known)
        return self

    def adapt(
        self, X: Matrix | None = None, y: ArrayLike | None = None, unlabelled: Matrix | None = None
    ) -> Self:
        """Adapt to a new context, from a few labelled rows, unlabelled rows, or both.

        It starts from the known contexts, so adapting again counts nothing twice.

        Parameters
        ----------
        X
            The cues of the labelled rows.
        y
            Their classes. They may lack a known class, but not bring a new one.
        unlabelled
            More rows of the new context. A labelled row that is among them counts only once.

        Returns
        -------
        Self
            A new estimator for that context. This one stays as it is.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If a class is new, the cues are not the known ones, or the method needs labels and has
            none.

        Examples
        --------
        >>> from usermodel.transfer import Adapter
        >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
        >>> adapted = Adapter().fit(X, y).adapt(X[:4] + 5, y[:4], unlabelled=X + 5)
        >>> adapted.predict([[3], [7]]).tolist()
        ['low', 'high']
        """
        check_is_fitted(self)
        X, unlabelled = as_pandas(X), as_pandas(unlabelled)
        adapted = copy(self._meeting(X, unlabelled))
        if adapted._named_ is None:  # then the first frame sets the order of columns
            first = in_order(X if hasattr(X, "columns") else unlabelled, names_of(self))
            adapted._named_ = Columns.of(first, text=False)
        adapted.model_ = adapted._adapted(*adapted._new_rows(X, y, unlabelled))
        return adapted

    def _new_rows(self, X: Any, y: Any, unlabelled: Any) -> tuple[Rows, Any]:
        """The labelled rows, and all the rows, as `_adapted` takes them."""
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
        rows = X if unlabelled is None else stacked([X, without_labelled(unlabelled, X)])
        if not len(y) and (self._needs_labels or not rows.shape[0]):
            raise UserModelError(f"{type(self).__name__} needs some labelled rows to adapt.")
        codes = np.array([numbers[label] for label in y], int)
        contexts = np.full(len(y), len(self.contexts_))
        named = self._named_ if self._first_steps_ is None else None
        return Rows(X, codes, contexts, len(numbers), named), rows

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = as_pandas(X)
        return self._meeting(X).model_(self._read(X))

    def predict(self, X: Matrix) -> np.ndarray:
        """Predict each row's class.

        Parameters
        ----------
        X
            Cues (row, cue). A frame's columns go by name.

        Returns
        -------
        numpy.ndarray
            One of `classes_` for each row.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If the cues are not the known ones.

        Examples
        --------
        >>> from usermodel.transfer import Adapter
        >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
        >>> Adapter().fit(X, y).predict([[-2], [2]]).tolist()
        ['low', 'high']
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


class Probabilistic(Transfer):
    def predict_proba(self, X: Matrix) -> np.ndarray:
        """The probability of each class at each row.

        Parameters
        ----------
        X
            Cues (row, cue). A frame's columns go by name.

        Returns
        -------
        numpy.ndarray
            Probabilities (row, class), in the order of `classes_`.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If the cues are not the known ones.

        Examples
        --------
        >>> from usermodel.transfer import Adapter
        >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
        >>> Adapter().fit(X, y).predict_proba([[2]]).round().tolist()
        [[1.0, 0.0]]
        """
        return shares(self._scores(X))


class MaxMargin(Transfer):
    def decision_function(self, X: Matrix) -> np.ndarray:
        """The margin of each class at each row.

        Parameters
        ----------
        X
            Cues (row, cue). A frame's columns go by name.

        Returns
        -------
        numpy.ndarray
            Margins (row, class) of each class against the rest. With two classes it is one for each
            row, of the second against the first.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If the cues are not the known ones.

        Examples
        --------
        >>> from usermodel.transfer import AdaptiveSVC
        >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
        >>> (AdaptiveSVC().fit(X, y).decision_function([[-2], [2]]) > 0).tolist()
        [True, False]
        """
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores
