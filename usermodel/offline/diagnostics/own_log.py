"""Whether a log is the one that a network was fitted to."""

from dataclasses import replace
from math import isclose
from typing import Literal

import numpy as np

from usermodel.engine import Evidence
from usermodel.learning.live_likelihood import with_live_likelihood
from usermodel.model.network import Network

Likeness = Literal["same", "alike", "other"]
_SAMPLES, _MOST_ERRORS = 16, 6


def likeness(network: Network, censored: Evidence, threads: int | None) -> Likeness:
    """Judged by the log-likelihood that `fit` recorded, if it did.

    That of a large log is over some of its users, and which they are depends on the order of its
    rows. So a log is "alike" if another such sample of it might have given that figure.
    """

    def score(users: np.ndarray) -> float | None:
        found = with_live_likelihood(network, replace(censored, users=users), threads).training
        return found.log_likelihood if found else None

    recorded, users = network.training.log_likelihood if network.training else None, censored.users
    if recorded is None or isclose(score(users) or 0.0, recorded, rel_tol=1e-6, abs_tol=1e-9):
        return "same"
    random, labels = np.random.default_rng(0), np.arange(users.max() + 1, dtype=np.int32)
    scores = np.array([score(random.permutation(labels)[users]) for _ in range(_SAMPLES)])
    return "alike" if abs(scores.mean() - recorded) < _MOST_ERRORS * scores.std() else "other"
