"""What the engine takes in: a log as coded arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.model.network import Network
from usermodel.model.value_types import ABSENT as ABSENT
from usermodel.model.variable import Variable

SOFT = -2  # the code of soft evidence, beside `ABSENT` and those of the states


@dataclass(frozen=True)
class Named:
    """The copies that each event names by one key, which are `labels[starts[event]:ends[event]]`.

    A label below the key's size is that state, and each new value has a label of its own above
    those. An event names a copy once, and its entry in `Evidence.values` is that of its last.
    """

    starts: np.ndarray
    ends: np.ndarray
    labels: np.ndarray

    @classmethod
    def one_each(cls, labels: np.ndarray) -> "Named":
        """From a label for each event, which is negative where it names none."""
        starts = np.arange(len(labels))
        return cls(starts, starts + (labels >= 0), np.maximum(labels, 0))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, events: Any) -> "Named":
        return Named(self.starts[events], self.ends[events], self.labels)

    @property
    def several(self) -> bool:
        """Whether any event names more than one copy."""
        return bool((self.ends - self.starts > 1).any())

    def last(self) -> np.ndarray:
        """Each event's last label, or ABSENT."""
        found, some = np.full(len(self), ABSENT), self.ends > self.starts
        found[some] = self.labels[self.ends[some] - 1]
        return found

    def check(self, name: str) -> None:
        spans = (self.starts >= 0) & (self.starts <= self.ends) & (self.ends <= len(self.labels))
        if not spans.all() or self.labels.min(initial=0) < 0:
            raise LogError(f"the copies that {quote(name)} names are out of range.")


@dataclass(frozen=True)
class Evidence:
    """One entry an event, in the log's order.

    `users` and `sessions` are int32 labels from 0, and `times` are seconds. `values` holds, by
    variable, a column of its value type. `soft` holds
    likelihoods (event, state), with NaN rows where there are none. Events with equal times
    are taken in order of `tie_ranks`, or else in the log's order. The engine derives
    what comes from the past, except for the `hidden` variables and what derives from them.
    `named` has the copies that each key of `per` names; without it, a key's states name them.
    """

    users: np.ndarray
    sessions: np.ndarray | None
    times: np.ndarray | None
    values: Mapping[str, Any]
    soft: Mapping[str, np.ndarray]
    tie_ranks: np.ndarray | None = None
    hidden: frozenset[str] = frozenset()
    named: Mapping[str, Named] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, events: np.ndarray) -> "Evidence":
        return Evidence(
            self.users[events],
            None if self.sessions is None else self.sessions[events],
            None if self.times is None else self.times[events],
            {name: values[events] for name, values in self.values.items()},
            {name: rows[events] for name, rows in self.soft.items()},
            None if self.tie_ranks is None else self.tie_ranks[events],
            self.hidden,
            {name: copies[events] for name, copies in self.named.items()},
        )

    def check(self, network: Network) -> None:
        """Refuse arrays that do not fit each other and the network, before a kernel reads them."""
        columns = [self.sessions, self.times, *self.values.values(), *self.soft.values()]
        columns += self.named.values()
        if any(column is not None and len(column) != len(self) for column in columns):
            raise LogError("the evidence has columns of different lengths.")
        if self.sessions is not None and self.sessions.min(initial=0) < 0:
            raise LogError("a session's number is out of range.")
        for name, copies in self.named.items():
            copies.check(name)
        for name in filter(network.__contains__, self.values):
            network[name].value_type.check(network[name], self.values[name])
        for name in filter(network.__contains__, self.soft):
            if self.soft[name].shape[1:] != (network[name].size,):
                raise LogError(f"the soft evidence for {quote(name)} is not over its states.")

    def present(self, variable: Variable) -> np.ndarray:
        """Which events have a value of the variable, leaving soft evidence aside."""
        if (values := self.values.get(variable.name)) is None:
            return np.zeros(len(self), bool)
        return variable.value_type.present(values)

    def copies(self, key: str, events: np.ndarray) -> Named:
        """The copies that some events name by a key."""
        if key in self.named:
            return self.named[key][events]
        states = self.values[key][events] if key in self.values else np.full(len(events), ABSENT)
        return Named.one_each(states)

    def without(self, names: Collection[str]) -> "Evidence":
        return replace(
            self,
            values={name: each for name, each in self.values.items() if name not in names},
            soft={name: each for name, each in self.soft.items() if name not in names},
            hidden=self.hidden.union(names),
            named={name: each for name, each in self.named.items() if name not in names},
        )

    def without_last(self, network: Network, names: Collection[str]) -> "Evidence":
        """The same, but with nothing seen of these variables at the last event."""
        cut = self[np.arange(len(self))]
        for name in names:
            if name in cut.values:
                network[name].value_type.blank(cut.values[name], -1)
            if name in cut.soft:
                cut.soft[name][-1] = np.nan
        return cut
