"""Refining the scores of concepts that go together in a context (Jiang and others, 2009)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from usermodel.errors import UserModelError, check_count
from usermodel.transfer.columns import in_order, names_of


class ConceptRelations(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Smooths detectors' scores (row, concept) over each concept's strongest correlations.

    `graph_` is learnt from a row of 0 and 1 for each row in `y`, or else from the scores.
    """

    def __init__(self, links: int = 6, strength: float = 0.5) -> None:
        self.links, self.strength = links, strength

    def fit(self, X: Any, y: Any = None, context: Any = None) -> Self:
        check_count("links", self.links)
        X = validate_data(self, X, dtype=np.float64)
        y = in_order(y, names_of(self))
        self.scaler_ = StandardScaler().fit(X)
        X = check_array(y) if y is not None and np.asarray(y).ndim == 2 else X
        if X.shape[1] != self.n_features_in_:
            raise UserModelError(f"y needs {self.n_features_in_} columns, one a concept.")
        standard = StandardScaler().fit_transform(X)
        links = standard.T @ standard / len(X)
        np.fill_diagonal(links, 0)
        strongest = np.argsort(np.argsort(-abs(links), axis=1), axis=1) < self.links
        self.graph_ = np.where(strongest | strongest.T, links, 0)
        return self

    def adapt(self, X: Any, y: Any = None) -> Self:
        """A new transformer with the new context's graph."""
        check_is_fitted(self)
        X = in_order(X, names_of(self))
        validate_data(self, X, reset=False)
        return clone(self).fit(X, y)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = in_order(X, names_of(self))
        standard = self.scaler_.transform(validate_data(self, X, reset=False, dtype=np.float64))
        links = self.strength * self.graph_ * abs(self.graph_)
        system = np.diag(1 + abs(links).sum(axis=1)) - links
        return self.scaler_.inverse_transform(np.linalg.solve(system, standard.T).T)
