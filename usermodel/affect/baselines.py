"""The plain methods that an affect model is scored beside."""

from collections.abc import Callable

import numpy as np

from usermodel.affect.frame import Recordings
from usermodel.events.columns.labels import read_labels

_MOST_DEVIATIONS = 5  # so that one artefact does not decide a baseline's log-loss


def design(frame: Recordings, people: dict[str, np.ndarray]) -> np.ndarray:
    """(row, column): numbers standardised within each person, 0 where missing; others one-hot."""
    columns = [np.empty((len(frame.log), 0))]
    for cue in frame.cues:
        numbers = frame.numbers(cue)
        if numbers is None:
            labels = read_labels(frame.log, cue).numbers
            columns.append(labels[:, None] == np.unique(labels)[:100])
            continue
        standard = np.zeros(len(numbers))
        for rows in people.values():
            if len(rows := rows[np.isfinite(numbers[rows])]) and np.ptp(numbers[rows]):
                own = numbers[rows] / abs(numbers[rows]).max()  # so that no square overflows
                standard[rows] = (own - own.mean()) / own.std()
        columns.append(standard.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)[:, None])
    return np.hstack(columns)


def shares(labels: np.ndarray, states: int) -> np.ndarray:
    return np.bincount(labels, minlength=states) / len(labels)


def logistic(
    design: np.ndarray, labels: np.ndarray, states: int
) -> Callable[[np.ndarray], np.ndarray]:
    """A fitted logistic regression, as a function from a design to probabilities (row, state)."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(max_iter=1000).fit(design, labels)
    return lambda rows: fitted.predict_proba(rows) @ np.eye(states)[fitted.classes_]
