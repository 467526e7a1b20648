"""Checksums of which scored events share a label, to tell if two networks had the same task."""

from collections import Counter

import numpy as np

from usermodel.engine import Evidence, by_user
from usermodel.model.names import loosen
from usermodel.offline.evaluation.labels import Truth


def marks_of(
    truth: Truth, labels: np.ndarray, users: np.ndarray, hashes: np.ndarray, rows: np.ndarray
) -> Counter[int | str]:
    """For each of the `labels`, the sum of a hash of its events among these `rows`.

    The sums depend neither on the states' names and order, nor on how the log is grouped. Each new
    label has its own. Numbers have one sum, of the events with their values.
    """
    from pandas.util import hash_array

    runs, labels = by_user(Evidence(users, None, None, {}, {})), labels[rows]
    events = hashes[rows] + runs.by_row(runs.steps())[rows].astype(np.uint64)
    names: list[int | str] = list(range(size := truth.variable.size))
    if not truth.variable.discrete:
        events, labels = events + hash_array(labels.astype(float)), np.zeros(len(rows), int)
    elif (new := labels == size).any():
        raw = truth.reader.raw(truth.variable)
        labels = np.where(new, size + raw.numbers[rows].astype(int), labels)
        names += [loosen(str(value)) for value in raw.values()]
    sums, marks = np.zeros(len(names), np.uint64), Counter[int | str]()
    np.add.at(sums, labels, hash_array(events) >> np.uint64(32))
    for label in np.flatnonzero(sums):
        marks[names[label]] += int(sums[label])
    return marks
