"""Splitting a log so that a fit can be judged on events that it has not seen."""

import numpy as np

from usermodel.engine import Evidence, by_session, by_user
from usermodel.model.network import Network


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
