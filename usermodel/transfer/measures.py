"""Risks under covariate shift, and how much a transfer gained."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_array, check_consistent_length

from usermodel.errors import UserModelError
from usermodel.transfer.columns import Matrix, as_pandas
from usermodel.transfer.members import stacked
from usermodel.transfer.spaces import Space, likeness

_LANDMARKS, _HEAVIEST = 100, 20


def importance_weights(X_source: Matrix, X_target: Matrix) -> np.ndarray:
    """Estimate P_target(x) / P_source(x) at the source's rows.

    The weights are the odds of a logistic regression that tells the two apart, cut off at 20.

    Parameters
    ----------
    X_source
        Cues (row, cue) from the known context.
    X_target
        The same cues from the new context.

    Returns
    -------
    numpy.ndarray
        A weight for each row of the source, with a mean of 1.

    Raises
    ------
    ValueError
        If the two have different columns, or a value is not a finite number.

    Examples
    --------
    >>> from usermodel.transfer import importance_weights
    >>> int(importance_weights([[0], [1], [2]], [[2], [3]]).argmax())
    2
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
        landmarks = rows[:: ceil(len(rows) / _LANDMARKS)]
        rows = np.hstack([rows, likeness(rows, landmarks)])
    model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(rows, new)
    odds = np.exp(np.minimum(model.decision_function(rows[:count]), np.log(_HEAVIEST)))
    return odds / odds.mean()


def importance_weighted_risk(
    y_true: ArrayLike, y_predicted: ArrayLike, weights: ArrayLike
) -> float:
    """The error rate on one sample, weighted to stand for another.

    Parameters
    ----------
    y_true
        Each row's class.
    y_predicted
        The class that was predicted for it.
    weights
        Each row's weight, as from `importance_weights`.

    Returns
    -------
    float
        The weighted share of rows that are wrong.

    Raises
    ------
    ValueError
        If the lengths differ.

    Examples
    --------
    >>> from usermodel.transfer import importance_weighted_risk
    >>> importance_weighted_risk(["a", "b"], ["a", "a"], weights=[3, 1])
    0.25
    """
    check_consistent_length(y_true, y_predicted, weights)
    wrong = np.asarray(y_true) != np.asarray(y_predicted)
    return float(np.average(wrong, weights=np.asarray(weights)))


def _risks(*given: Any) -> list[np.ndarray]:
    risks = np.broadcast_arrays(*(np.asarray(each, float) for each in given))
    if not all(each.size and (each >= 0).all() for each in risks):
        raise UserModelError("Risks are error rates or losses, of 0 or more.")
    return list(risks)


def transfer_gain(transferred: ArrayLike, baseline: ArrayLike) -> float:
    """The mean fall in risk from the target's own model to the transferred one.

    Parameters
    ----------
    transferred
        The risk of the transferred model, such as an error rate, for each pair of contexts.
    baseline
        The risk of the target's own model, for each pair of contexts.

    Returns
    -------
    float
        The gain. Below 0 is negative transfer.

    Raises
    ------
    UserModelError
        If there are no risks, or one is below 0.

    Examples
    --------
    >>> from usermodel.transfer import transfer_gain
    >>> transfer_gain([0.25, 0.25], baseline=[0.5, 0.25])
    0.125
    """
    transferred, baseline = _risks(transferred, baseline)
    return float(np.mean(baseline - transferred))


def transfer_ratio(transferred: ArrayLike, baseline: ArrayLike, floor: float = 1e-3) -> float:
    """The mean, over pairs of contexts, of the transferred model's risk over the target's own.

    Parameters
    ----------
    transferred
        The risk of the transferred model, such as an error rate, for each pair of contexts.
    baseline
        The risk of the target's own model, for each pair of contexts.
    floor
        The least that a risk counts as, such as half an error in the test rows. So a perfect
        baseline gives a finite ratio, and two perfect models give 1.

    Returns
    -------
    float
        The ratio. Below 1, the transferred model is the better.

    Raises
    ------
    UserModelError
        If there are no risks, or one is below 0.

    Examples
    --------
    >>> from usermodel.transfer import transfer_ratio
    >>> transfer_ratio([0.25, 0.25], baseline=[0.5, 0.25])
    0.75
    """
    transferred, baseline = np.maximum(_risks(transferred, baseline), floor)
    return float(np.mean(transferred / baseline))


def in_domain_ratio(represented: ArrayLike, baseline: ArrayLike, floor: float = 1e-3) -> float:
    """The mean, over contexts, of the risk on new features over that on the original ones.

    Parameters
    ----------
    represented
        For each context, the risk of a model trained and tested there on the new features.
    baseline
        The same on the original features.
    floor
        The least that a risk counts as, as in `transfer_ratio`.

    Returns
    -------
    float
        The ratio. Below 1, the new features are the better.

    Raises
    ------
    UserModelError
        If there are no risks, or one is below 0.

    Examples
    --------
    >>> from usermodel.transfer import in_domain_ratio
    >>> in_domain_ratio([0.1], baseline=[0.2])
    0.5
    """
    return transfer_ratio(represented, baseline, floor)
