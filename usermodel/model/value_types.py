"""What a variable's values are, apart from any distribution over them.

A value type says how values are held once they are coded. By its `name`, `events/rows/encode`
finds how to parse one value, and `events/columns/parsers` how to parse a column.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.model.text import ScoredTexts, ScoredTokens, Texts

if TYPE_CHECKING:
    from usermodel.model.variable import Variable

ABSENT = -1  # the code of no value
CATCH_ALL = "(other)"  # the state that `fit` adds for values that its log did not have
_LARGEST = 1e100  # so that no square overflows
_EXACT = 2.0**53  # up to which an integer is its float


class ValueType(ABC):
    """A column holds one coded value an event, and is sliced by indexing it with the events."""

    name: ClassVar[str]
    numeric: ClassVar[bool] = False  # whether a log writes the values as numbers

    @property
    def expects(self) -> str:
        """What a number must be, in the words of an error."""
        return "a finite number"

    @property
    def takes_all(self) -> tuple[float, float]:
        """Bounds, strictly between which a number needs no check."""
        return 0.0, 0.0

    def refuses(self, numbers: Any) -> Any:
        """Which numbers cannot be values. NaN is a missing value."""
        return abs(numbers) == np.inf

    def surveyed(self, variable: "Variable") -> bool:
        """Whether `fit` needs a tally of the values in the whole log."""
        return False

    @abstractmethod
    def present(self, column: Any) -> np.ndarray:
        """Which events have a value."""

    @abstractmethod
    def check(self, variable: "Variable", column: Any) -> None:
        """Refuse codes that a kernel could not use as offsets into the variable's tables."""

    @abstractmethod
    def bundled(self, values: list[Any]) -> Any:
        """Single coded values, of which None is a missing one, as a column."""

    @abstractmethod
    def blank(self, column: Any, events: Any) -> None:
        """Take these events' values out of the column, in place."""

    @abstractmethod
    def as_bags(self, variable: "Variable", column: Any) -> tuple[np.ndarray, ...]:
        """An input's column for terms: each event's count of levels, the levels, their amounts."""

    def as_bag(self, variable: "Variable", value: Any) -> tuple[list[int], list[float]]:
        """The levels and the amounts of one coded value."""
        _, levels, amounts = self.as_bags(variable, self.bundled([value]))
        return levels.tolist(), amounts.tolist()

    def to_arrays(self, column: Any) -> dict[str, np.ndarray]:
        """The column as plain arrays, to be saved."""
        return {"values": column}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Any:
        return arrays["values"]


class Categories(ValueType):
    """Named states. A column is their int32 numbers, or `ABSENT`."""

    name = "categories"

    def surveyed(self, variable: "Variable") -> bool:
        return variable.states is None or variable.otherwise == CATCH_ALL or variable.is_input

    def present(self, column: Any) -> np.ndarray:
        return column >= 0

    def check(self, variable: "Variable", column: Any) -> None:
        if len(column) and not ABSENT <= column.min() <= column.max() < variable.size:
            raise LogError(f"the evidence for {quote(variable.name)} is of no state that it has.")

    def bundled(self, values: list[Any]) -> Any:
        return np.array([ABSENT if each is None else each for each in values], np.int32)

    def blank(self, column: Any, events: Any) -> None:
        column[events] = ABSENT

    def as_bags(self, variable: "Variable", column: Any) -> tuple[np.ndarray, ...]:
        present = column >= 0
        return present, column[present], np.ones(np.count_nonzero(present))


class Bins(Categories):
    """Categories that a log writes as numbers."""

    name = "bins"
    numeric = True

    @property
    def takes_all(self) -> tuple[float, float]:
        return -_EXACT, _EXACT

    def surveyed(self, variable: "Variable") -> bool:
        return False  # edges are taken from a sample


@dataclass(frozen=True)
class Numbers(ValueType):
    """Numbers from `lowest` up. A column is floats, with NaN for no value."""

    name = "numbers"
    numeric = True

    description: str = "a finite number within ±1e100"
    lowest: float = -_LARGEST
    whole: bool = False

    @property
    def expects(self) -> str:
        return self.description

    @property
    def takes_all(self) -> tuple[float, float]:
        return (0.0, 0.0) if self.whole else (self.lowest, _LARGEST)

    def refuses(self, numbers: Any) -> Any:
        outside = (numbers < self.lowest) | (numbers > _LARGEST)
        return outside | (numbers > np.floor(numbers)) if self.whole else outside

    def present(self, column: Any) -> np.ndarray:
        return ~np.isnan(column)

    def check(self, variable: "Variable", column: Any) -> None:
        """No kernel uses a number as an offset."""

    def bundled(self, values: list[Any]) -> Any:
        return np.array(values, float)

    def blank(self, column: Any, events: Any) -> None:
        column[events] = np.nan

    def as_bags(self, variable: "Variable", column: Any) -> tuple[np.ndarray, ...]:
        """Each number is a level, and its amount is standardised."""
        rows = column[:, None] if column.ndim == 1 else column
        present = ~np.isnan(rows)
        amounts = (rows - (variable.centre or 0.0)) / np.asarray(variable.spread or 1.0)
        return present.sum(axis=1), np.nonzero(present)[1], amounts[present]


@dataclass(frozen=True)
class Vectors(Numbers):
    """Rows of numbers, such as an embedding. A column is (event, position), with NaN for none."""

    name = "vectors"
    numeric = False

    def present(self, column: Any) -> np.ndarray:
        return ~np.isnan(column).all(axis=1)

    def check(self, variable: "Variable", column: Any) -> None:
        if column.shape[1:] != (len(variable.centre),):
            raise LogError(f"the evidence for {quote(variable.name)} is not of its length.")


@dataclass(frozen=True)
class Bags(Texts):
    """Each event's levels, as in `Texts`, with an amount for each."""

    amounts: np.ndarray

    def __getitem__(self, events: Any) -> "Bags":
        return Bags(self.starts[events], self.ends[events], self.numbers, self.amounts)


class Text(ValueType):
    """Free text, as the numbers of its tokens in the vocabulary. A column is `Texts`."""

    name = "text"

    def surveyed(self, variable: "Variable") -> bool:
        return not variable.fixed

    def present(self, column: Any) -> np.ndarray:
        return column.rows >= 0 if isinstance(column, ScoredTexts) else column.ends > column.starts

    def check(self, variable: "Variable", column: Any) -> None:
        if not column.within(len(variable.vocabulary)):
            raise LogError(f"the evidence for {quote(variable.name)} is of no token that it has.")

    def bundled(self, values: list[Any]) -> Any:
        ends = list(accumulate(len(each or ()) for each in values))
        numbers = np.array([number for each in values for number in each or ()], np.int32)
        spans = np.array([0, *ends[:-1]]), np.array(ends)
        if isinstance(values[0], ScoredTokens):  # which is bundled with no other
            return ScoredTexts(*spans, numbers, np.zeros(1, np.int32), values[0].scores[None])
        return Texts(*spans, numbers)

    def blank(self, column: Any, events: Any) -> None:
        column.ends[events] = column.starts[events]
        if isinstance(column, ScoredTexts):
            column.rows[events] = ABSENT

    def as_bags(self, variable: "Variable", column: Any) -> tuple[np.ndarray, ...]:
        lengths = column.ends - column.starts
        places = np.arange(lengths.sum()) + np.repeat(column.ends - np.cumsum(lengths), lengths)
        amounts = column.amounts[places] if isinstance(column, Bags) else np.ones(len(places))
        return lengths, column.numbers[places], amounts

    def as_bag(self, variable: "Variable", value: Any) -> tuple[list[int], list[float]]:
        return value, [1.0] * len(value)

    def to_arrays(self, column: Any) -> dict[str, np.ndarray]:
        return dict(vars(column))

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Any:
        return (ScoredTexts if "scores" in arrays else Texts)(**arrays)


class FadingCounts(Text):
    """What `derive: {recent: ...}` gives. A column is `Bags`, and is never read from a log."""

    name = "fading counts"

    def surveyed(self, variable: "Variable") -> bool:
        return False

    def check(self, variable: "Variable", column: Any) -> None:
        """The kernels of terms check each level as they meet it."""

    def as_bag(self, variable: "Variable", value: Any) -> tuple[list[int], list[float]]:
        return value
