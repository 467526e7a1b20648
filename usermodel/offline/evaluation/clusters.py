"""Scoring latent states against labels that they were never told."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from usermodel.engine import ABSENT, Judged
from usermodel.errors import LogError, UserModelError, quote
from usermodel.events.columns.labels import as_text, read_labels
from usermodel.events.dataset import Dataset, Part
from usermodel.events.log import Log
from usermodel.model.names import Names, loosen
from usermodel.model.network import Network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.offline.evaluation.labels import labels_column

_MOST_LABELS = 1000


class Labelling(NamedTuple):
    """A `column` of labels for clusters, and the `names` in it."""

    column: str
    names: tuple[str, ...]

    def codes(self, log: Log) -> np.ndarray:
        numbers, texts = _texts(log, self.column)
        known = {loosen(name): number for number, name in enumerate(self.names)}
        return np.array([known.get(loosen(t), ABSENT) if t else ABSENT for t in texts])[numbers]


def _texts(log: Log, column: str) -> tuple[np.ndarray, list[str | None]]:
    numbers, distinct = read_labels(log, labels_column(log, column))
    return numbers, [*as_text(distinct).to_pylist(), None]


def _names_in(part: Part, column: str, needed: bool) -> set[str]:
    log = part.load()
    if not (needed or log.find(column)):
        return set()
    numbers, texts = _texts(log, column)
    return {text for number in np.flatnonzero(np.bincount(numbers)) if (text := texts[number])}


def reading_labels(network: Network, target: str, labels: str) -> Network:
    """The network whose target has this column, so that files are read with it."""
    variable = network[target]
    if not variable.discrete or variable.role in EVIDENCE_ROLES or variable.derive:
        raise UserModelError(
            f"`labels` is for the latent states of a hidden variable, and {quote(target)} has none."
        )
    return network.with_variables([replace(variable, column=labels, fallbacks=())])


def labelling_of(dataset: Dataset, target: str, asked: bool) -> Labelling | None:
    """The target's labels, if its states are clusters: numbered, and not what the labels name."""
    variable, training = dataset.network[target], dataset.network.training
    numbered = variable.states == tuple(map(str, range(variable.size))) and variable.bins is None
    if not asked and (not numbered or variable.role in EVIDENCE_ROLES or variable.derive):
        return None
    column = variable.column or target
    found = set().union(*dataset.map(partial(_names_in, column=column, needed=asked)))
    clustered = variable.lineage and training and target in training.unlabelled
    named = variable.otherwise or any(map(Names(variable.states or ()).candidates, found))
    if not asked and (not found or (named and not clustered)):
        return None
    names = tuple({loosen(name): name for name in sorted(found)}.values())
    if not 0 < len(names) <= _MOST_LABELS:
        raise LogError(
            f"{dataset.name} has {len(names):,} different labels in {quote(column)}. Clusters are "
            f"scored against 1 to {_MOST_LABELS:,}."
        )
    return Labelling(column, names)


def label_shares(counts: np.ndarray) -> np.ndarray:
    """Each label's probability in each cluster, from counts (cluster, label) and one more event."""
    overall = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
    return (counts + overall) / (counts.sum(axis=1, keepdims=True) + 1)


def judged_by(shares: np.ndarray, clusters: np.ndarray, labels: np.ndarray) -> Judged:
    """How each event's most probable cluster fares as a prediction of its label."""
    ranks = np.argsort(np.argsort(-shares, axis=1, kind="stable"), axis=1)
    return Judged(
        shares[clusters, labels],
        ranks[clusters, labels],
        shares.max(axis=1)[clusters],
        shares.argmax(axis=1)[clusters],
        shares[clusters, min(1, shares.shape[1] - 1)],
    )
