"""What the engine takes in: a log as coded arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from usermodel.model.kinds import LEAF_KINDS
from usermodel.model.kinds.words import Texts
from usermodel.model.variable import Variable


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
