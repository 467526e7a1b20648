"""A target's true values in a log."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usermodel.engine import ABSENT, derived_chunks
from usermodel.errors import LogError, quote, suggest
from usermodel.events.columns.encode import code_variable, encode
from usermodel.events.columns.labels import read_ids
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.events.values import LogWarning
from usermodel.learning.survey import spellings
from usermodel.model.names import loosen
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL, Variable

_NEW = "\0new"  # stands for any label that the network has no state for


def unlabelled(name: str, target: str) -> LogError:
    return LogError(
        f"{name} has no column of {quote(target)}'s states to score against, or only an empty "
        "one. Name the labels' `column` in the network, or "
        "score another `target`, such as the next action."
    )


def too_brief(name: str, target: str) -> LogError:
    return LogError(
        f"{name} ends too soon to score {quote(target)}: an event counts only if the log goes on "
        "for as long as the top edge of its `bins`."
    )


def labels_column(log: Log, labels: str) -> str:
    if column := log.find(labels):
        return column
    raise LogError(
        f"{log.name} has no column {quote(labels)} of labels. {suggest(labels, log.columns)}"
    )


def labelled_rows(reader: Reader, target: str | None, labels: str | None) -> np.ndarray:
    """Which rows have a value in the column of `labels`, or of the `target`; with neither, all."""
    column = labels_column(reader.log, labels) if labels else reader.hard.get(target or "")
    if target and not column:
        raise unlabelled(reader.log.name, target)
    return ~read_ids(reader.log, column)[1] if column else np.ones(len(reader.log), bool)


def meets_new_labels(variable: Variable) -> bool:
    """Whether a log can hold a label that the variable has no state of its own for."""
    named = variable.discrete and variable.bins is None and not variable.derive
    return named and variable.otherwise in (None, CATCH_ALL)


class Truth(NamedTuple):
    """The target's coded `values` by row, in which a new label is one state past the last."""

    variable: Variable
    reader: Reader
    values: np.ndarray

    @classmethod
    def of(cls, network: Network, log: Log, target: str, end: float) -> "Truth":
        """`end` is the last time in the whole log, which only a wait needs."""
        variable, reader = network[target], Reader(network, log, report=lambda error: None)
        if variable.past:
            return cls(variable, reader, _derived(network, reader, variable))
        if target not in reader.hard:
            raise unlabelled(log.name, target)
        if variable.waits:
            return cls(variable, reader, _waits(variable, reader, end))
        wider = variable
        if meets_new_labels(variable):
            wider = replace(variable, states=(*network.states(target), _NEW), otherwise=_NEW)
        return cls(variable, reader, code_variable(wider, reader))

    def among(self, states: tuple[str, ...]) -> "Truth":
        """The same labels, numbered among more states, such as those of every fold's fit."""
        if states == self.variable.states:
            return self
        variable = replace(self.variable, states=states)
        if meets_new_labels(variable):
            wider = replace(variable, states=(*states, _NEW), otherwise=_NEW)
            return Truth(variable, self.reader, code_variable(wider, self.reader))
        numbers = np.append(numbers_among(self.variable, states), ABSENT)
        return Truth(variable, self.reader, numbers[self.values])

    def new_labels(self, rows: np.ndarray) -> Counter[str]:
        """The events of these rows with each new label."""
        if not len(rows := rows[self.values[rows] == self.variable.size]):
            return Counter()
        labels = self.reader.raw(self.variable)
        return spellings(labels._replace(numbers=labels.numbers[rows]))

    def report_misspelt(self) -> None:
        """Warn of a label that `replay` would refuse."""
        try:
            if meets_new_labels(self.variable) and (self.values == self.variable.size).any():
                code_variable(self.variable, self.reader)
        except LogError as error:
            warnings.warn(f"{error} Each such label is a miss.", LogWarning, stacklevel=2)


def numbers_among(variable: Variable, states: tuple[str, ...]) -> np.ndarray:
    """The number of each of the variable's states among these, and then that of a new label."""
    numbers = {loosen(state): number for number, state in enumerate(states)}
    numbers |= {state: number for number, state in enumerate(states)}
    own = (numbers[s if s in numbers else loosen(s)] for s in variable.states or ())
    return np.array([*own, len(states)])


def _waits(variable: Variable, reader: Reader, end: float) -> np.ndarray:
    """Near the end only short waits are known, so none there is scored. The last bin has never."""
    bins, left = code_variable(variable, reader), end - np.asarray(reader.skeleton.times)
    bins = np.where(bins == ABSENT, variable.size - 1, bins)
    return np.where(reader.counted() & (left >= np.asarray(variable.bins)[-1]), bins, ABSENT)


def _derived(network: Network, reader: Reader, variable: Variable) -> np.ndarray:
    counted = np.flatnonzero(reader.counted())
    values = np.full(len(reader.log), np.int32(ABSENT) if variable.discrete else np.nan)
    for rows, chunk in derived_chunks(network, encode(network, reader)[counted]):
        values[counted[rows]] = chunk.values[variable.name]
    return values
