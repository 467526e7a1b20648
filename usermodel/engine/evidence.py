"""What the engine takes in: a log as coded arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.model.kinds import LEAF_KINDS
from usermodel.model.kinds.words import Texts
from usermodel.model.network import Network
from usermodel.model.variable import Variable

ABSENT, SOFT = -1, -2  # the codes of no value, and of soft evidence, beside those of the states


def check_states(variable: Variable, codes: np.ndarray) -> np.ndarray:
    """Refuse codes that a kernel could not use as offsets into the variable's tables."""
    if len(codes) and not ABSENT <= codes.min() <= codes.max() < variable.size:
        raise LogError(f"the evidence for {quote(variable.name)} is of no state that it has.")
    return codes


@dataclass(frozen=True)
class Evidence:
    """One entry an event, in the log's order.

    `users` and `sessions` are int32 labels from 0, and `times` are seconds. `values` holds, by
    variable, int32 states (-1 if absent), floats (NaN if absent) or `Texts`. `soft` holds
    likelihoods (event, state), with NaN rows where there are none. Events with equal times
    are taken in order of `tie_ranks`, or else in the log's order.
    """

    users: np.ndarray
    sessions: np.ndarray | None
    times: np.ndarray | None
    values: Mapping[str, Any]
    soft: Mapping[str, np.ndarray]
    tie_ranks: np.ndarray | None = None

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
        )

    def check(self, network: Network) -> None:
        """Refuse arrays that do not fit each other and the network, before a kernel reads them."""
        columns = [self.sessions, self.times, *self.values.values(), *self.soft.values()]
        if any(column is not None and len(column) != len(self) for column in columns):
            raise LogError("the evidence has columns of different lengths.")
        if self.sessions is not None and self.sessions.min(initial=0) < 0:
            raise LogError("a session's number is out of range.")
        for name in filter(network.__contains__, self.values):
            variable, values = network[name], self.values[name]
            if variable.discrete:
                check_states(variable, values)
            elif isinstance(values, Texts) and not values.within(len(variable.vocabulary)):
                raise LogError(f"the evidence for {quote(name)} is of no token that it has.")
        for name in filter(network.__contains__, self.soft):
            if self.soft[name].shape[1:] != (network[name].size,):
                raise LogError(f"the soft evidence for {quote(name)} is not over its states.")

    def present(self, variable: Variable) -> np.ndarray:
        """Which events have a value of the variable, leaving soft evidence aside."""
        if (values := self.values.get(variable.name)) is None:
            return np.zeros(len(self), bool)
        return values >= 0 if variable.discrete else LEAF_KINDS[variable.kind].present(values)

    def without(self, names: Collection[str]) -> "Evidence":
        return replace(
            self,
            values={name: each for name, each in self.values.items() if name not in names},
            soft={name: each for name, each in self.soft.items() if name not in names},
        )

    def without_last(self, names: Collection[str]) -> "Evidence":
        """The same, but with nothing seen of these variables at the last event."""
        cut = self[np.arange(len(self))]
        for name in names:
            if isinstance(values := cut.values.get(name), Texts):
                values.ends[-1] = values.starts[-1]
            elif values is not None:
                values[-1] = np.nan if values.dtype.kind == "f" else -1
            if name in cut.soft:
                cut.soft[name][-1] = np.nan
        return cut
