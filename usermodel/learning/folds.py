"""Splitting a log so that a fit can be judged on events that it has not seen."""

import numpy as np

from usermodel.engine import Evidence, by_session, by_user
from usermodel.model.network import Network

GROUPS = 20  # of users, whose spread gives a standard error
_ERRORS = 2.0


def folds_of(
    network: Network, evidence: Evidence, count: int, enough: int, most: float = np.inf
) -> np.ndarray:
    """Each event's fold: by user; with fewer than `enough`, by session; else by stretch of time.

    Of a log with over `most` events, about that many are in a fold, and the others have -1.
    """
    runs = by_user(evidence)
    if len(runs.starts) <= enough:
        runs = by_session(evidence, runs, network.session_gap)
    lengths = np.diff(runs.starts)
    if len(lengths) < enough:
        lengths = np.diff(np.linspace(0, len(evidence), enough + 1).astype(int))
    turns = np.argsort(np.argsort(-lengths, kind="stable")) + 1  # dealt by length, for even folds
    stride = max(round(len(evidence) / most), 1)
    folds = np.empty(len(evidence), np.int64)
    folds[runs.rows] = np.repeat(np.where(turns // count % stride, -1, turns % count), lengths)
    return folds


def clear_gain(gains: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether the groups' gains, over so many events each, add up to more than chance gives."""
    gains, sizes = gains[sizes > 0], sizes[sizes > 0]
    if len(gains) < 2:
        return False
    error = np.sqrt(len(gains)) * np.std(gains - sizes * gains.sum() / sizes.sum(), ddof=1)
    return bool(gains.sum() > _ERRORS * error)
