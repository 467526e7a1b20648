"""An affect frame: its contexts, sequences and labels, and the kind of cue in each other column."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel.errors import LogError, listing, quote
from usermodel.events.calibration import rank_edges
from usermodel.events.columns.labels import read_labels
from usermodel.events.columns.numbers import numbers_if_any
from usermodel.events.columns.times import read_times
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log, Table
from usermodel.events.usual_names import lookalikes
from usermodel.events.values import LogWarning, text_of
from usermodel.learning.completion import seen_states
from usermodel.learning.survey import spellings
from usermodel.model.names import Names
from usermodel.model.network import Network
from usermodel.model.schema import LogKeys, read_keys
from usermodel.model.variable import CATCH_ALL, Variable

LABEL, ABSENT = "label", "(absent)"
UNNAMED = "default"  # the context of rows that name none
BINS = 8
_KEYS = ("context", LABEL, "sequence", "time", "user", "session")
_NAMELESS = ("(column", "Unnamed: ")
_MOST_STATES = 100
_FINITE = (-1e300, 1e300)  # as a cue's range, it leaves an infinite number unobserved


class Recordings:
    """The columns `context`, `label`, `sequence` and `time`; every other column is a cue.

    `session` stands for `sequence`. `user` tells apart the people within a context, and is the
    context where there is none.
    """

    def __init__(self, source: Table | Log, options: Mapping[str, Any]) -> None:
        """`options` are keys of a network's `log:`."""
        self.options, keys = options, read_keys(LogKeys, options, "log")
        names = dict(
            zip(
                _KEYS,
                ("context", LABEL, "sequence", keys.time, keys.users[0], keys.session),
                strict=True,
            )
        )
        self.log = Log.of(source, Reading(keys, (*names.values(), *keys.users)))
        self.keys = {key: column for key, name in names.items() if (column := self.log.find(name))}
        if "user" in self.keys:
            self.keys.setdefault("context", self.keys["user"])
        taken = {*self.keys.values(), *map(self.log.find, (*keys.users, keys.id or ""))}
        # These are no cues either. The reader refuses them, if they would change anything.
        for key, columns in lookalikes(self.log.columns, keys, _KEYS).items():
            taken.update(() if key == "session" and "sequence" in self.keys else columns)
        self.cues = [c for c in self.log.columns if c not in taken and not c.startswith(_NAMELESS)]

    def contexts(self, default: str) -> dict[str, np.ndarray]:
        """The rows of each context, in order of first appearance."""
        if "context" not in self.keys:
            return {default: np.arange(len(self.log))}
        labels = read_labels(self.log, self.keys["context"])
        names = np.array([text_of(value) or default for value in labels.values()], object)
        distinct, firsts, numbers = np.unique(
            names[labels.numbers].astype(str), return_index=True, return_inverse=True
        )
        groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        return {str(distinct[number]): groups[number] for number in np.argsort(firsts)}

    def __getitem__(self, rows: np.ndarray) -> "Recordings":
        return Recordings(self.log[rows], self.options)

    def reading(self, network: Network) -> Network:
        """The network, set to read this frame's sequences."""
        return network.with_log(**{"session": self.keys.get("sequence"), **self.options})

    def labels(self, column: str | None = None) -> list[str]:
        column = column or self.keys.get(LABEL)
        return seen_states(spellings(read_labels(self.log, column))) if column else []

    def order(self) -> np.ndarray:
        """The rows by context, user and sequence, and then in order of time."""
        by = [np.arange(len(self.log))]
        if "time" in self.keys:
            by.append(
                read_times(self.log, self.keys["time"], read_keys(LogKeys, self.options, "log"))
            )
        owners = ("sequence" if "sequence" in self.keys else "session", "user", "context")
        by += [read_labels(self.log, self.keys[key]).numbers for key in owners if key in self.keys]
        return np.lexsort(by)

    def numbers(self, column: str) -> np.ndarray | None:
        """A column's numbers, with NaN for an empty cell; None if it holds other things."""
        return numbers_if_any(self.log, column, self.options.get("decimal"))

    def state_numbers(self, states: Sequence[str]) -> np.ndarray:
        """The place of each row's label among some states, or -1 if it has none of them."""
        if LABEL not in self.keys:
            return np.full(len(self.log), -1)
        labels = read_labels(self.log, self.keys[LABEL])
        found = map(Names(states).candidates, labels.values()[:-1])
        return np.array([*(each[0] if each else -1 for each in found), -1])[labels.numbers]

    def cue(self, column: str, absence: Collection[str], relative: bool) -> Variable | None:
        """A cue with its states, but no table; None if the column is empty.

        Numbers are binned unless they are only 0 and 1. If a column only ever has one value, its
        absence is the evidence.
        """
        labels = read_labels(self.log, column)
        outline = Variable(column.replace(":", "_"), "cue", parents=(LABEL,))
        outline = replace(outline, column=column if ":" in column else None)
        if pa.types.is_temporal(labels.distinct.type):
            raise LogError(f"{quote(column)} holds times, which are no cue. Name it `time`.")
        numbers = self.numbers(column)
        if numbers is None and len(labels.distinct) > _MOST_STATES:
            raise LogError(
                f"{quote(column)} has over {_MOST_STATES} values that are not numbers, so it is "
                "no cue. Drop the column, or name it `time` if it holds times."
            )
        numbers = np.empty(0) if numbers is None else numbers
        if len(numbers) > 20 and np.mean(numbers[1:] > numbers[:-1]) > 0.95:
            problem = f"The cue {quote(column)} only rises. Drop it if it is a time or an index."
            warnings.warn(problem, LogWarning, stacklevel=2)
        seen = numbers[np.isfinite(numbers)]
        binary = np.isin(numbers[~np.isnan(numbers)], (0, 1)).all()
        states = (
            seen_states(spellings(labels))
            if binary
            else [f"q{number + 1}" for number in range(BINS)]
        )
        if not states or (len(numbers) and not len(seen)):
            return None
        silent = column in absence or (
            len(states) == 1 and (labels.numbers == len(labels.distinct)).any()
        )
        if binary:
            states = ["0", "1"] if len(seen) and set(states) < {"0", "1"} else states
            outline = replace(outline, otherwise=CATCH_ALL)
            states.append(CATCH_ALL)
        else:
            outline = replace(
                outline, bins=rank_edges(seen, BINS), calibrate="user" if relative else None
            )
            outline = replace(outline, range=_FINITE)
        return replace(
            outline, states=(*states, *[ABSENT] * bool(silent)), missing=ABSENT if silent else None
        )

    def check_cues(self, wanted: Collection[str]) -> None:
        if unknown := [name for name in wanted if name not in self.cues]:
            raise LogError(f"{quote(unknown[0])} is not a cue. The cues are {listing(self.cues)}.")
