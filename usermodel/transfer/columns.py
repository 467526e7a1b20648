"""A frame's columns, kept by name while the methods work on its rows as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from usermodel.errors import UserModelError, listing

Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix  # a frame is array-like too


def as_pandas(X: Any) -> Any:
    """Any library's frame as pandas', and anything else as it is."""
    if hasattr(X, "columns") and hasattr(X, "to_pandas"):
        return X.to_pandas()
    return X


def in_order(X: Any, names: Sequence[Any] | None) -> Any:
    """A frame of just these columns, in their order. Anything else stays as it is."""
    X = as_pandas(X)
    if names is None or not isinstance(X, pd.DataFrame) or X.columns.has_duplicates:
        return X
    return X[list(names)] if set(names) == set(X.columns) else X


def _codes(values: pd.Series) -> np.ndarray:
    """A number from 0 to 1 for each value, the same in any batch, or NaN if it is missing."""
    hashes = pd.util.hash_array(values.astype(str).to_numpy(object))
    return np.where(values.isna(), np.nan, (hashes >> np.uint64(11)) / 2**53)


@dataclass(frozen=True, eq=False)
class Columns:
    """The `names` in order. For each column that is not of numbers, its values by their codes."""

    names: tuple[Any, ...]
    values: dict[Any, dict[float, Any]] = field(default_factory=dict)
    categorical: frozenset[Any] = frozenset()

    @classmethod
    def of(cls, X: Any, text: bool) -> "Columns | None":
        """None for an array. With `text`, columns may hold other things than numbers."""
        if not isinstance(X, pd.DataFrame) or X.columns.has_duplicates:
            return None
        others = X.infer_objects().select_dtypes(exclude=["number", "bool"]) if text else X[[]]
        categorical = frozenset(others.select_dtypes("category").columns)
        return cls(tuple(X.columns), {name: {} for name in others}, categorical).meeting(X)

    def _held(self, X: Any) -> list[Any]:
        return [name for name in self.values if name in X] if isinstance(X, pd.DataFrame) else []

    def meeting(self, X: Any) -> "Columns":
        """Columns that know the values of this frame too: these same ones, if they already do."""
        values = dict(self.values)
        for name in self._held(X):
            distinct = X[name].dropna().drop_duplicates()
            values[name] = values[name] | dict(zip(_codes(distinct), distinct, strict=True))
        grown = any(len(values[name]) > len(self.values[name]) for name in values)
        return replace(self, values=values) if grown else self

    def encoded(self, X: Any) -> Any:
        """A frame in this order, with codes in place of what is not a number."""
        X = in_order(X, self.names)
        if held := self._held(X):
            X = X.copy()
            for name in held:
                X[name] = _codes(X[name])
        return X

    def frame(self, X: Any, positions: Sequence[int] | None = None) -> pd.DataFrame:
        """The frame that some rows stand for, if they hold the columns at these `positions`."""
        names = self.names if positions is None else [self.names[each] for each in positions]
        frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=list(names))
        for name in self._held(frame):
            values = frame[name].map(self.values[name])
            frame[name] = values.astype("category") if name in self.categorical else values
        return frame


def names_of(estimator: Any) -> list[str] | None:
    """The columns that a fitted estimator was given, if they had names."""
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else list(names)


def as_fitted(classifier: Any, X: Any, columns: Columns | None) -> Any:
    """Rows as this classifier was fitted to them: its own columns by name, or else by position."""
    wanted = names_of(classifier)
    if columns is None:
        named = wanted is not None and len(wanted) == X.shape[1]
        return Columns(tuple(wanted or ())).frame(X) if named else X
    if wanted is None:
        return columns.frame(X) if columns.values else X
    if lacking := [name for name in wanted if name not in columns.names]:
        if len(wanted) == X.shape[1] and not any(isinstance(n, str) for n in columns.names):
            return columns.frame(X).set_axis(wanted, axis=1)
        raise UserModelError(
            f"A classifier was fitted with the column names {listing(lacking)}, which are not "
            f"among {listing(columns.names)}. Give it the columns that it knows."
        )
    return columns.frame(X)[wanted]
