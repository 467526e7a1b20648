"""The plain methods that an affect model is scored beside."""

from collections.abc import Callable

import numpy as np

from usermodel.affect.frame import Recordings
from usermodel.events.columns.labels import read_labels

# Each baseline's guesses, from the rows whose labels are given and the rows to be scored.
Guesses = Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]]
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


def of_states(design: np.ndarray, truth: np.ndarray, training: np.ndarray, states: int) -> Guesses:
    """Logistic regression on the training rows, and their shares of the states."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(max_iter=1000).fit(design[training], truth[training])
    shares = np.bincount(truth[training], minlength=states) / training.sum()
    return lambda given, scored: {
        "logistic": fitted.predict_proba(design[scored]) @ np.eye(states)[fitted.classes_],
        "majority": np.tile(shares, (len(scored), 1)),
    }


def of_ratings(design: np.ndarray, truth: np.ndarray, training: np.ndarray) -> Guesses:
    """Ridge regression plus its mean residual on the given labels, and those labels' mean."""
    from sklearn.linear_model import RidgeCV

    fitted = RidgeCV(np.logspace(0, 5, 6)).fit(design[training], truth[training])

    def guesses(given: np.ndarray, scored: np.ndarray) -> dict[str, np.ndarray]:
        offset = np.mean(truth[given] - fitted.predict(design[given])) if len(given) else 0
        return {
            "ridge": fitted.predict(design[scored]) + offset,
            "mean": np.full(len(scored), truth[given if len(given) else training].mean()),
        }

    return guesses
