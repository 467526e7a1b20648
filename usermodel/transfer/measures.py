"""Risks under covariate shift, and how much a transfer gained."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_array, check_consistent_length

from usermodel.errors import UserModelError
from usermodel.transfer.columns import as_pandas
from usermodel.transfer.members import stacked
from usermodel.transfer.spaces import Space, likeness

_LANDMARKS, _HEAVIEST = 100, 20


def importance_weights(X_source: Any, X_target: Any) -> np.ndarray:
    """Estimates of P_target(x) / P_source(x) at the source's rows, with a mean of 1.

    They are the odds of a logistic regression that tells the two apart, cut off at 20.
    """
    X_source, X_target = as_pandas(X_source), as_pandas(X_target)
    if hasattr(X_source, "columns") and hasattr(X_target, "columns"):
        if set(X_source.columns) != set(X_target.columns):
            raise UserModelError("The source and the target have different columns.")
        X_target = X_target[list(X_source.columns)]
    parts = [check_array(X, accept_sparse="csr") for X in (X_source, X_target)]
    rows, count = stacked(parts), parts[0].shape[0]
    rows, new = Space.of(rows)(rows), np.arange(rows.shape[0]) >= count
    if not sparse.issparse(rows):
        rows = np.hstack([rows, likeness(rows, rows[:: -(-len(rows) // _LANDMARKS)])])
    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(rows, new)
    odds = np.exp(np.minimum(model.decision_function(rows[:count]), np.log(_HEAVIEST)))
    return odds / odds.mean()


def importance_weighted_risk(y_true: Any, y_predicted: Any, weights: Any) -> float:
    """The error rate on one sample, weighted to stand for another."""
    check_consistent_length(y_true, y_predicted, weights)
    return float(np.average(np.asarray(y_true) != np.asarray(y_predicted), weights=weights))


def _risks(*given: Any) -> list[np.ndarray]:
    risks = np.broadcast_arrays(*(np.asarray(each, float) for each in given))
    if not all(each.size and (each >= 0).all() for each in risks):
        raise UserModelError("Risks are error rates or losses, of 0 or more.")
    return list(risks)


def transfer_gain(transferred: Any, baseline: Any) -> float:
    """The mean fall in risk from the target's own model; below 0 is negative transfer."""
    transferred, baseline = _risks(transferred, baseline)
    return float(np.mean(baseline - transferred))


def transfer_ratio(transferred: Any, baseline: Any, floor: float = 1e-3) -> float:
    """The mean, over pairs of contexts, of the transferred model's risk over the target's own.

    A risk counts as at least `floor`, such as half an error in the test rows, so that a perfect
    baseline gives a finite ratio, and two perfect models give 1.
    """
    transferred, baseline = np.maximum(_risks(transferred, baseline), floor)
    return float(np.mean(transferred / baseline))


def in_domain_ratio(represented: Any, baseline: Any, floor: float = 1e-3) -> float:
    """The same ratio, for models trained and tested within each context on new features."""
    return transfer_ratio(represented, baseline, floor)
