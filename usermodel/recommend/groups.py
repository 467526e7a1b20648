"""One ranking for several people."""

import numpy as np
from scipy.optimize import nnls
from scipy.stats import rankdata

STRATEGIES = ("average", "least_misery", "voting")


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
