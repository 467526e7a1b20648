"""Refining the scores of concepts that go together in a context (Jiang and others, 2009)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from usermodel.errors import UserModelError, check_count
from usermodel.transfer.columns import in_order, names_of


class ConceptRelations(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Smooths detectors' scores (row, concept) over each concept's strongest correlations.

    Parameters
    ----------
    links
        How many of its strongest correlations each concept keeps.
    strength
        How hard linked concepts pull on each other's scores. At 0 nothing changes.

    Attributes
    ----------
    graph_
        After `fit`: the kept correlations (concept, concept).

    Examples
    --------
    >>> from usermodel.transfer import ConceptRelations
    >>> scores = np.array([[0.9, 0.8], [0.1, 0.2], [0.8, 0.9], [0.2, 0.1]])
    >>> ConceptRelations().fit_transform(scores).shape
    (4, 2)
    """

    def __init__(self, links: int = 6, strength: float = 0.5) -> None:
        self.links, self.strength = links, strength

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, context: ArrayLike | None = None
    ) -> Self:
        """Learn which concepts go together.

        Parameters
        ----------
        X
            The detectors' scores (row, concept).
        y
            The truth (row, concept), as 0 and 1. Without it the scores' own correlations are used.
        context
            Ignored. It lets this be called as the other estimators are.

        Returns
        -------
        Self
            This transformer, now fitted.

        Raises
        ------
        ValueError
            If `links` is below 1, or `y` does not have a column for each concept.

        Examples
        --------
        >>> from usermodel.transfer import ConceptRelations
        >>> scores = np.array([[0.9, 0.8], [0.1, 0.2], [0.8, 0.9], [0.2, 0.1]])
        >>> ConceptRelations().fit(scores).graph_.round(2).tolist()
        [[0.0, 0.96], [0.96, 0.0]]
        """
        check_count("links", self.links)
        scores = validate_data(self, X, dtype=np.float64)
        y = in_order(y, names_of(self))
        self.scaler_ = StandardScaler().fit(scores)
        presence = check_array(y) if y is not None and np.asarray(y).ndim == 2 else scores
        if presence.shape[1] != self.n_features_in_:
            raise UserModelError(f"y needs {self.n_features_in_} columns, one a concept.")
        standard = StandardScaler().fit_transform(presence)
        links = standard.T @ standard / len(presence)
        np.fill_diagonal(links, 0)
        strongest = np.argsort(np.argsort(-abs(links), axis=1), axis=1) < self.links
        self.graph_ = np.where(strongest | strongest.T, links, 0)
        return self

    def adapt(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn which concepts go together in a new context.

        Parameters
        ----------
        X
            The detectors' scores (row, concept).
        y
            The truth (row, concept), as 0 and 1. Without it the scores' own correlations are used.

        Returns
        -------
        Self
            A new transformer with that context's graph. This one stays as it is.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If the concepts are not the known ones.

        Examples
        --------
        >>> from usermodel.transfer import ConceptRelations
        >>> scores = np.array([[0.9, 0.8], [0.1, 0.2], [0.8, 0.9], [0.2, 0.1]])
        >>> ConceptRelations().fit(scores).adapt([[1, 0], [0, 1]]).graph_.tolist()
        [[0.0, -1.0], [-1.0, 0.0]]
        """
        check_is_fitted(self)
        X = in_order(X, names_of(self))
        validate_data(self, X, reset=False)
        return clone(self).fit(X, y)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Move each score towards what the linked concepts' scores suggest.

        Parameters
        ----------
        X
            The detectors' scores (row, concept).

        Returns
        -------
        numpy.ndarray
            The refined scores (row, concept), on their own scale.

        Raises
        ------
        NotFittedError
            If `fit` has not been called.
        ValueError
            If the concepts are not the known ones.

        Examples
        --------
        >>> from usermodel.transfer import ConceptRelations
        >>> scores = np.array([[0.9, 0.8], [0.1, 0.2], [0.8, 0.9], [0.2, 0.1]])
        >>> ConceptRelations().fit(scores).transform([[0.9, 0.1]]).round(1).tolist()
        [[0.7, 0.3]]
        """
        check_is_fitted(self)
        X = in_order(X, names_of(self))
        standard = self.scaler_.transform(validate_data(self, X, reset=False, dtype=np.float64))
        links = self.strength * self.graph_ * abs(self.graph_)
        system = np.diag(1 + abs(links).sum(axis=1)) - links
        return self.scaler_.inverse_transform(np.linalg.solve(system, standard.T).T)
