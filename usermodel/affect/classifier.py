"""A scikit-learn classifier of the user's own, which runs outside the network and feeds it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax

from usermodel.affect import outline
from usermodel.affect.file import labels_of
from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.known import Known
from usermodel.affect.scores import score_names
from usermodel.errors import UserModelError
from usermodel.events.columns.encode import encode
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.learning.adaptation.periods import Periods
from usermodel.model.network import Network
from usermodel.model.variable import Variable

_MOST_ROWS = 50_000  # to train on


def check_classifier(classifier: Any) -> None:
    from sklearn.base import RegressorMixin

    methods = ("fit", "predict", "get_params")
    is_estimator = all(hasattr(classifier, name) for name in methods)
    if isinstance(classifier, type | RegressorMixin) or not is_estimator:
        raise UserModelError(
            "classifier must be a scikit-learn classifier, such as LogisticRegression(), not "
            f"{classifier!r}."
        )


def features_of(network: Network, frame: Recordings) -> pd.DataFrame:
    """Each number and its rank among its context's earlier ones, and a column for each state."""
    cues = [network[name] for name in outline.cues_of(network)]
    present = outline.without_lacking(network, frame)
    kept = {name: present[name] for name in (LABEL, *outline.cues_of(present))}
    plain, parts = Network(kept, log=network.log), []
    for rows in frame.contexts("").values():
        reader = Reader(frame.reading(plain), frame.log[rows], hide=[LABEL])
        codes, columns = encode(plain, reader).values, dict[str, Any]()
        for cue in cues:
            states = codes.get(cue.name, np.full(len(rows), -1))
            if cue.bins is None:
                for number, state in enumerate(cue.states or ()):
                    columns[f"{cue.name} = {state}"] = np.where(
                        states < 0, np.nan, states == number
                    )
            else:
                columns[cue.name] = usable_numbers(cue, reader) if cue.name in codes else np.nan
                columns[f"{cue.name} (rank)"] = np.where(states < 0, np.nan, states / cue.size)
        parts.append(pd.DataFrame(columns, index=rows))
    return pd.concat(parts).sort_index()


class Fitted(NamedTuple):
    """A trained classifier, and the medians that stand in for empty cells."""

    estimator: Any
    medians: dict[str, float]

    def probabilities(self, features: pd.DataFrame, states: Sequence[str]) -> np.ndarray:
        """Axes (row, state). A classifier that has none gives its margins' softmax, or its vote."""
        features, estimator = features.fillna(self.medians), self.estimator
        if hasattr(estimator, "predict_proba"):
            found = estimator.predict_proba(features)
        elif hasattr(estimator, "decision_function"):
            margins = estimator.decision_function(features)
            found = softmax(np.outer(margins, [0, 1]) if margins.ndim == 1 else margins, axis=1)
        else:
            found = np.asarray(estimator.predict(features))[:, None] == estimator.classes_
        return found @ (np.asarray(estimator.classes_)[:, None] == labels_of(states)).astype(float)

    def scored(self, general: Network, frame: Recordings) -> Recordings:
        """The frame with a column for each of the network's scores."""
        if not len(frame.log):
            return frame
        found = self.probabilities(features_of(general, frame), general.states(LABEL))
        scores = zip(score_names(found.shape[1]), map(pa.array, found.T), strict=False)
        return Recordings(frame.log.with_columns(dict(scores)), frame.options)


class Outside:
    """A `Scorer` that trains copies of the classifier, which itself stays as it is."""

    def __init__(self, classifier: Any, known: Known, frame: Recordings, seed: int) -> None:
        self.classifier, self.seed, self.states = classifier, seed, known.network.states(LABEL)
        self.features = features_of(known.network, frame).iloc[known.rows]
        self.labels = labels_of(self.states)[known.labels]

    def fit(self, periods: np.ndarray) -> None:
        from sklearn.base import clone
        from sklearn.dummy import DummyClassifier

        periods = periods[:: 1 + len(periods) // _MOST_ROWS]
        features, labels = self.features.iloc[periods], self.labels[periods]
        estimator = clone(self.classifier) if len(set(labels)) > 1 else DummyClassifier()
        unseeded = (
            k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
        )
        estimator.set_params(**dict.fromkeys(unseeded, self.seed % 2**32))
        medians = features.median().fillna(0).to_dict()
        self.fitted = Fitted(estimator.fit(features.fillna(medians), labels), medians)

    def probabilities(self, view: Periods, periods: np.ndarray) -> np.ndarray:
        return self.fitted.probabilities(self.features.iloc[periods], self.states)

    def variables(self, leaves: list[Variable]) -> list[Variable]:
        return leaves
