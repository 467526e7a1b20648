"""One ranking for several people."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from scipy.optimize import nnls
from scipy.stats import rankdata

from usermodel.errors import UserModelError

Strategy = Literal["average", "least_misery", "voting"]
STRATEGIES = get_args(Strategy)


def shares_of(users: Any) -> np.ndarray:
    """Each member's influence: as mapped, or equal for a list."""
    if isinstance(users, Collection) and not isinstance(users, str):
        shares: list[Any] = list(users.values()) if isinstance(users, Mapping) else [1] * len(users)
        if all(isinstance(s, Real) and 0 <= float(s) < np.inf for s in shares) and any(shares):
            return np.array(shares, float)
    raise UserModelError("Give a list of users, or map each to an influence of 0 or more.")


def combined(scores: np.ndarray, strategy: str, influence: np.ndarray) -> np.ndarray:
    """From scores (member, item). Voting is Borda's count, as a share of the items."""
    if strategy == "least_misery":
        return scores.min(axis=0)
    votes = rankdata(scores, axis=1) / scores.shape[1] if strategy == "voting" else scores
    return influence @ votes / influence.sum()


def influence_of(scores: np.ndarray, together: np.ndarray) -> np.ndarray:
    """The members' shares in the group's ratings, held lightly to equal ones."""
    count, centred = len(scores), scores.T - scores.mean(axis=1)
    pull = 0.5 * (together.std() or 1.0)
    system = np.vstack([centred, pull * np.eye(count)])
    weights = nnls(system, np.append(together - together.mean(), np.full(count, pull / count)))[0]
    return (weights + 1e-12) / (weights + 1e-12).sum()
