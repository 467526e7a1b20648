"""Finding the labelled rows among the unlabelled, where they would count a second time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def _fingerprints(X: Any) -> np.ndarray:
    """A hash of each row, in single precision, so that rounding errors do not tell rows apart."""
    values = X.data if sparse.issparse(X) else X
    with np.errstate(over="ignore"):
        single = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float32)
    bits = single.view(np.uint32).astype(np.uint64)
    if sparse.issparse(X):
        bits = sparse.csr_array((bits, X.indices, X.indptr), X.shape)
    factors = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)
    return bits @ (factors | np.uint64(1))


def without_labelled(unlabelled: Any, labelled: Any) -> Any:
    """The unlabelled rows, less one copy of each labelled row. Further copies are other cases."""
    prints = pd.Series(_fingerprints(unlabelled))
    copies = prints.map(pd.Series(_fingerprints(labelled)).value_counts()).dropna()
    repeated = copies.index[copies.groupby(prints[copies.index]).cumcount() < copies]
    return unlabelled[np.delete(np.arange(len(prints)), repeated)] if len(repeated) else unlabelled
