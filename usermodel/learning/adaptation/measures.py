"""What evolution minimises: log-loss, errors, macro-F1, or the costs of the user's own table."""

import numpy as np

from usermodel.model.schema import Measure

_MISTAKEN = 0.002  # the share of labels taken to be wrong, which bounds the pull of each
_LOG_LOSS_SHARE = 0.1  # beside another measure, so that probabilities stay near honest


def losses(
    beliefs: np.ndarray, truth: np.ndarray, weights: np.ndarray, measure: Measure
) -> np.ndarray:
    """Each candidate's loss, from beliefs (label, candidate, state) and weights that sum to 1."""
    right = beliefs[np.arange(len(truth)), :, truth]
    log_loss = -weights @ np.log(_MISTAKEN + (1 - _MISTAKEN) * right)
    if measure == "log_loss":
        return log_loss
    confusion = _confusion(beliefs, truth, weights)
    if measure == "macro_f1":
        hits, occurs = np.diagonal(confusion, axis1=1, axis2=2), confusion[0].sum(axis=1) > 0
        totals = confusion.sum(axis=1) + confusion.sum(axis=2)
        own = 1 - (2 * hits[:, occurs] / totals[:, occurs]).mean(axis=1)
    else:
        costs = 1 - np.eye(beliefs.shape[-1]) if measure == "error" else np.array(measure)
        # Scaled so that guessing at random costs what it does in errors.
        guessing = confusion[0].sum(axis=1) @ costs.sum(axis=1) / (len(costs) - 1)
        own = (confusion * costs).sum(axis=(1, 2)) / max(guessing, 1e-12)
    return 2 * own + _LOG_LOSS_SHARE * log_loss


def _confusion(beliefs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shares (candidate, true state, likeliest state)."""
    _, candidates, states = beliefs.shape
    cells = (np.arange(candidates) * states + truth[:, None]) * states + beliefs.argmax(axis=-1)
    shares = np.bincount(cells.ravel(), np.repeat(weights, candidates), candidates * states**2)
    return shares.reshape(candidates, states, states)
