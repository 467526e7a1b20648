"""One event's values as the row of codes that a stream takes."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import SOFT
from usermodel.errors import LogError, quote, suggest
from usermodel.events import values as rules
from usermodel.events.copies import copies_named
from usermodel.events.encoders.scoring import encoder_of, score_text
from usermodel.events.notation import number_in
from usermodel.events.rows.fields import Values
from usermodel.model.network import Network
from usermodel.model.text import ScoredTokens, tokens
from usermodel.model.variable import Variable

_SAFE = 2.0**53  # up to which an integer is its float


class Ranked(NamedTuple):
    """A number that its user's calibration has binned. No data that a caller parses is one."""

    number: float
    bin: int


class _Shortcut(NamedTuple):
    """How a variable's usual values are coded. `read_value` has the rules, and takes the rest."""

    number: int
    variable: Variable
    states: Mapping[str, int]
    absent: int
    low: float  # numbers between this and `high` need no check
    high: float

    @classmethod
    def of(cls, number: int, variable: Variable) -> "_Shortcut":
        states, (low, high) = variable.names.exact, variable.range or (-_SAFE, _SAFE)
        absent = rules.absent_code(variable)
        if not variable.value_type.numeric:
            return cls(number, variable, states, absent, 0.0, 0.0)
        least, most = variable.value_type.takes_all
        return cls(number, variable, {}, absent, max(low, least), min(high, most))


class EventCoder:
    """Turns values into codes. `others` are the values that are not one state."""

    def __init__(self, network: Network) -> None:
        self._blank = array("i", [rules.ABSENT]) * len(network.variables)
        self._shortcuts: dict[str, Any] = {
            variable.name: tuple(_Shortcut.of(number, variable))  # which unpacks faster
            for number, variable in enumerate(network.variables.values())
        }
        self._keys = {key: network[key] for key in network.structure.copy_keys}
        self._approximate = bool(network.approximate)
        # An encoder that cannot be had is an error now, and not at some event.
        self.encoders = {v.name: e for v in network.variables.values() if (e := encoder_of(v))}

    def copies_named(self, key: str, value: Any) -> list[str]:
        """The names of the copies that a value of a `per` key names, the main branch's last."""
        variable = self._keys[key]
        if type(value) is str and value in variable.names.exact:
            return [value]
        rules.check_size(value, f"the value of {quote(key)}")
        if type(value) is list and (text := rules.list_as_text(value)) in variable.names.exact:
            return [text]
        names = copies_named(variable, value, self._approximate)
        for name in names:
            if name.encode(errors="replace").decode() != name:
                raise LogError(f"the value {quote(name)} of {quote(key)} is not valid Unicode.")
        return names

    def code_numbers(
        self, name: str, numbers: np.ndarray, odd: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """`code` for a column, with `odd` for any to be checked; and what codes do not hold."""
        _, variable, _, absent, low, high = self._shortcuts[name]
        usual, bins = (low < numbers) & (numbers < high), variable.bins
        codes = 0 if bins is None else np.searchsorted(bins, numbers, side="right")
        codes = np.where(usual, codes, np.where(np.isnan(numbers), absent, odd))
        return codes, np.where(usual, numbers, np.nan) if bins is None else None

    def code(self, values: Values) -> tuple["array[int]", dict[int, Any]]:
        codes, others = self._blank[:], {}
        for name, value in values.items():
            number, variable, states, absent, low, high = self._shortcuts[name]
            kind = type(value)
            if kind is str and value in states:
                codes[number] = states[value]
            elif (kind is float or kind is int) and low < value < high:
                if variable.bins is None:
                    codes[number], others[number] = 0, value
                else:
                    codes[number] = bisect_right(variable.bins, value)
            elif value is None or (kind is float and value != value):
                codes[number] = absent
            elif kind is int and -_SAFE < value < _SAFE and str(value) in states:
                codes[number] = states[str(value)]
            elif name in self._keys:
                names = self.copies_named(name, value)
                codes[number] = states.get(names[-1], rules.ABSENT) if names else absent
            else:
                codes[number], other = read_value(variable, value)
                if other is not None:
                    others[number] = other
        return codes, others


def value_naming(names: list[str]) -> str:
    """A value of a `per` key that names just these copies."""
    return names[0] if len(names) == 1 and names[0][0] != "[" else rules.list_as_text(names)


def raw(value: Any) -> Any:
    """A value as it was given, before any calibration."""
    return value.number if type(value) is Ranked else value


def read_value(variable: Variable, value: Any) -> tuple[int, Any]:
    """The value's code, and what the code does not hold of it."""
    if type(value) is Ranked:
        if variable.bins and type(value.bin) is int and 0 <= value.bin < variable.size:
            return value.bin, None
        return read_value(variable, value.number)  # it was ranked under another network
    rules.check_size(value, f"the value of {quote(variable.name)}")
    return PARSERS[variable.value_type.name](variable, value)


def _category(variable: Variable, value: Any) -> tuple[int, Any]:
    if isinstance(value, Mapping) and not variable.is_input:
        return SOFT, _likelihoods(variable, value)
    return rules.state_of(variable, _single(variable, value)), None


def _bin(variable: Variable, value: Any) -> tuple[int, Any]:
    if isinstance(value, Mapping) and not variable.is_input:
        return SOFT, _likelihoods(variable, value)
    code, number = _number(variable, value)
    if number is None:
        return code, None
    return int(np.searchsorted(np.asarray(variable.bins), number, side="right")), None


def _number(variable: Variable, value: Any) -> tuple[int, Any]:
    value = _single(variable, value)
    number = np.nan if rules.is_empty(value) else number_of(variable, value)
    if number != number:
        return rules.absent_code(variable), None
    if variable.range and rules.outside_range(variable, number):
        return rules.ABSENT, None
    if variable.value_type.refuses(number):
        raise LogError(rules.number_problem(variable, value))
    return 0, number


def _text(variable: Variable, value: Any) -> tuple[int, Any]:
    value = rules.list_as_text(value) if type(value) is list else _single(variable, value)
    if rules.is_empty(value):
        return rules.ABSENT, None
    known = variable.word_numbers
    found = tokens(str(value), variable.split, variable.phrases)
    numbers = [known[each] for each in found if each in known]
    if variable.meaning and (scores := score_text(variable, str(value))) is not None:
        scored = ScoredTokens(numbers)
        scored.scores = scores
        return 0, scored
    return (0, numbers) if numbers else (rules.ABSENT, None)


def _vector(variable: Variable, value: Any) -> tuple[int, Any]:
    vector = rules.vector_of(variable, value, len(variable.centre))
    return (rules.ABSENT, None) if vector is None else (0, vector)


PARSERS: dict[str, Callable[[Variable, Any], tuple[int, Any]]] = {
    "categories": _category,
    "bins": _bin,
    "numbers": _number,
    "vectors": _vector,
    "text": _text,
}


def _single(variable: Variable, value: Any) -> Any:
    """Refuse a collection, unless it is a list that names a state, as JSON Lines write it."""
    if type(value) is list and (text := rules.list_as_text(value)) in variable.names.exact:
        return text
    if isinstance(value, Mapping | list | tuple | set | np.ndarray):
        raise LogError(f"{quote(variable.name)} takes one value, not {quote(value)}.")
    return value


def number_of(variable: Variable, value: Any) -> float:
    """A value as a number, which is NaN if it is empty."""
    if value is None:
        return np.nan
    if isinstance(value, str):
        return number_in(value, variable.name)
    try:
        return float(rules.as_python(value))
    except (TypeError, ValueError, OverflowError):
        raise LogError(rules.number_problem(variable, value)) from None


def _likelihoods(variable: Variable, given: Mapping[Any, Any]) -> np.ndarray:
    row = np.full((1, variable.size), np.nan)
    for written, value in given.items():
        if (state := variable.names.find(written)) is None:
            raise LogError(
                f"{quote(written)} is not a state of {quote(variable.name)}. "
                f"{suggest(written, variable.states or ())}"
            )
        row[0, state] = number_of(variable, value)
    if problem := rules.soft_problem(variable.name, row if given else np.zeros_like(row), False):
        raise LogError(problem[1])
    if np.isnan(row).all():
        raise LogError(f"soft evidence for {quote(variable.name)} holds no numbers.")
    return row[0]
