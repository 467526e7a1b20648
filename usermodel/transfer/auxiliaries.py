"""Rating old classifiers for a new context, with or without its labels."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from scipy.special import softmax
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from usermodel.errors import UserModelError
from usermodel.transfer.members import Model, Rows, fit_of

Criterion = Literal["sample", "prior", "distribution", "aggregation", "meta"]
CRITERIA = get_args(Criterion)


def _separation(scores: np.ndarray) -> float:
    """How far apart two Gaussians fitted to the scores lie, in their standard deviations."""
    if len(np.unique(scores)) < 3:
        return 0.0
    mixture = GaussianMixture(2, random_state=0, reg_covar=1e-3)
    mixture.fit((scores[:, None] - scores.mean()) / scores.std())
    return float(np.ptp(mixture.means_) / np.sqrt(mixture.covariances_.sum()))


def _by_distribution(scores: np.ndarray) -> np.ndarray:
    return np.array([np.mean([_separation(column) for column in each.T]) for each in scores])


def _by_aggregation(scores: np.ndarray) -> np.ndarray:
    chances = softmax(scores, axis=-1)
    return fit_of(chances, chances.mean(axis=0).argmax(axis=1))


def _signs(scores: np.ndarray) -> np.ndarray:
    return np.column_stack([_by_distribution(scores), _by_aggregation(scores)])


class History(NamedTuple):
    """How the classifiers did in the known contexts, and a regression of that on the signs."""

    accuracies: np.ndarray
    regression: Any

    @classmethod
    def of(cls, members: Sequence[Model], known: Rows, own: bool) -> "History":
        """With `own`, each member was trained on the context of its number."""
        signs, fits, who = [], [], []
        for number, context in enumerate(known.by_context()):
            others = [n for n in range(len(members)) if not own or n != number] or [0]
            scores = np.array([members[n](context.X) for n in others])
            signs.append(_signs(scores))
            fits += list(fit_of(softmax(scores, axis=-1), context.y))
            who += others
        regression = make_pipeline(StandardScaler(), SVR(kernel="linear", epsilon=0.02))
        return cls(
            np.bincount(who, fits) / np.bincount(who), regression.fit(np.vstack(signs), fits)
        )


def ratings(
    criterion: str, scores: np.ndarray, y: np.ndarray, history: History | None
) -> np.ndarray:
    """Higher is better. `scores` is (classifier, row, class), and `y` labels the first rows."""
    if criterion == "sample":
        return fit_of(softmax(scores[:, : len(y)], axis=-1), y)
    if criterion in ("distribution", "aggregation"):
        return (_by_distribution if criterion == "distribution" else _by_aggregation)(scores)
    if history is None:
        raise UserModelError(f'select="{criterion}" goes by the known contexts. Call fit first.')
    return (
        history.accuracies if criterion == "prior" else history.regression.predict(_signs(scores))
    )
