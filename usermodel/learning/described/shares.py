"""What guesses say of how common each state is, and weights that make the log an even one.

Texts are placed by how they differ from the log's centre, and keywords count by their rarity. If
one state had most of the log, it would be that centre, and its keywords would be the commonest.
"""

from typing import NamedTuple

import numpy as np

from usermodel.learning.described.recipes import Recipe

_IMAGINED = 3.0  # texts in each state
_STEPS = 5


class Balance(NamedTuple):
    prior: np.ndarray  # (state,) even, but for the states that are plainly common
    weights: np.ndarray  # (event,)


def balance_of(
    posterior: np.ndarray, counts: np.ndarray, labelled: np.ndarray, recipe: Recipe
) -> Balance:
    """From the `posterior` (event, state), and what each event `counts` for.

    A description that is near to many texts also seems common, and a prior would confirm that. So
    an excess must be plain, unless the labels have it too.
    """
    excess = _excess(counts @ posterior)
    prior = _from(recipe.plain / _excess((counts * labelled) @ posterior), excess)
    return Balance(prior / prior.sum(), counts / (posterior @ _from(recipe.heavy, excess)))


def under_own_shares(posterior: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The posterior after some steps of EM on the shares alone."""
    found = posterior
    for _ in range(_STEPS):
        found = posterior * (counts @ found + 1)
        found /= found.sum(axis=1, keepdims=True)
    return found


def _excess(texts: np.ndarray) -> np.ndarray:
    """How many times each state is as common as the others' geometric mean, and at least 1."""
    logs = np.log(texts + _IMAGINED)
    return np.maximum(np.exp(logs - (logs.sum() - logs) / max(len(logs) - 1, 1)), 1)


def _from(threshold: np.ndarray | float, excess: np.ndarray) -> np.ndarray:
    """The excess where it is well over the threshold, and 1 where it is well under."""
    return excess ** (1 / (1 + (threshold / excess) ** 4))
