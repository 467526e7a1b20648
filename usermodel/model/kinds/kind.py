"""What every kind of distribution provides.

A table's last axis is one row of parameters. Statistics have the same leading axes, and add up
over events. A prior is a table with, for each row, the number of events that it is worth.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.model.file.nested_tables import is_list, read_number
from usermodel.model.value_types import ValueType
from usermodel.model.variable import Variable

WRITTEN_STRENGTH = 10.0

RowPlace = Callable[[Any], str]


class Prior(NamedTuple):
    table: np.ndarray  # (*parents, row)
    worth: np.ndarray  # (*parents,)
    least: float = 0.0  # the narrowest spread that the data can support
    guessed: bool = False  # nobody vouches for `worth`, so the data may refute the row
    held: tuple[bool, ...] = ()  # which of the row's parameters stay as they are


class Kind(ABC):
    """How a row is written, checked and learnt."""

    value_type: ValueType
    vague_strength: float  # the events that the prior of an unwritten row is worth
    parameters: tuple[str, ...] = ()  # the names of a row's entries, if it has any
    default_weight: float | str = 1.0  # of a variable whose table is not written
    first_weight = 1.0  # where the search for `weight: auto` starts
    counts_per_event = 1  # about how much one event adds to a row's counts
    starts_from_prior = True  # whether `fit` takes up the table even if the log has no values
    table_label: str  # what a plot calls the table's numbers

    @abstractmethod
    def row_size(self, variable: Variable) -> int: ...

    @abstractmethod
    def read_row(self, variable: Variable, written: Any, where: str) -> Any: ...

    def write_row(self, variable: Variable, row: np.ndarray) -> Any:
        return row.tolist()

    @abstractmethod
    def checked(self, table: np.ndarray, place: RowPlace) -> np.ndarray:
        """The table, or an error at `place(mask of the bad rows)`."""

    @abstractmethod
    def vague_row(self, variable: Variable, values: Any) -> np.ndarray:
        """The row to assume where nothing is written."""

    def prior(self, variable: Variable, part: str, rows: tuple[int, ...], values: Any) -> Prior:
        """The prior of `table` or `transition`: an earlier fit, what is written, or a vague one."""
        table = getattr(variable, part)
        if table is not None and part in variable.counts:
            return Prior(table, variable.counts[part])
        worth = self.vague_strength if table is None else WRITTEN_STRENGTH
        if table is None:
            table = np.tile(self.vague_row(variable, values), (*rows, 1))
        return Prior(
            table, np.full(rows, worth if variable.strength is None else variable.strength)
        )

    @abstractmethod
    def update(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> Prior:
        """The best table given statistics gathered under `table`, with what it is now worth."""

    @abstractmethod
    def log_prior(self, table: np.ndarray, prior: Prior) -> float:
        """The log-likelihood of the prior's imagined events."""

    @abstractmethod
    def shaken(self, table: np.ndarray, values: Any, random: np.random.Generator) -> np.ndarray:
        """A random starting point near the table, to break the symmetry of unlabelled states."""

    def refutes(self, table: np.ndarray, prior: Prior) -> bool:
        """Whether some row of this estimate is too far from its guess to owe anything to it."""
        return False

    def lost_precision(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether statistics gathered under `before` had too few digits to give `after`."""
        return False

    def collapse(self, table: np.ndarray, prior: Prior) -> np.ndarray:
        """For each row that has shrunk onto one value, the nats an event that it gains by that."""
        return np.zeros(table.shape[:-1])


class LeafKind(Kind):
    """A kind whose values are not states, so that it computes their likelihood itself.

    Here a table has axes (slot, state, row): an event's observed parents choose its `slot`, and
    `state` runs over the joint states of the other parents.
    """

    def moments(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Each row's mean and variance, if its values are numbers."""
        return None

    @abstractmethod
    def prepare(self, table: np.ndarray) -> np.ndarray:
        """Whatever `add_log_likelihood` can work out before it sees an event."""

    @abstractmethod
    def add_log_likelihood(
        self, values: Any, slots: np.ndarray, prepared: np.ndarray, weight: float, out: np.ndarray
    ) -> None:
        """Add each event's weighted log-likelihood to `out` (event, state)."""

    @abstractmethod
    def statistics(
        self, values: Any, slots: np.ndarray, table: np.ndarray, posterior: np.ndarray
    ) -> np.ndarray:
        """Sufficient statistics (slot, state, statistic), from `posterior` (event, state).

        For a `Numeric` kind, the first statistic must be the expected count of events.
        """

    @abstractmethod
    def sample(self, variable: Variable, rows: np.ndarray, random: np.random.Generator) -> Any:
        """A value for each of `rows`, which number the rows of the variable's table."""


def read_parameters(written: Any, names: tuple[str, ...], where: str) -> list[float]:
    """A row of named parameters, from a mapping or a list in their order."""
    if isinstance(written, Mapping) and set(written) == set(names):
        written = [written[name] for name in names]
    if not is_list(written) or len(written) != len(names):
        form = ", ".join(f"{name}: ..." for name in names)
        raise NetworkError(f"{where}: expected {{{form}}}, but found {quote(written)}.")
    return [read_number(value, where) for value in written]


def divide_or(top: np.ndarray, bottom: np.ndarray, otherwise: Any) -> np.ndarray:
    """`top / bottom`, and `otherwise` for the rows that have neither data nor prior."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)
