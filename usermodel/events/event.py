"""One event, given as a mapping, as the row of codes and of log-likelihoods that a stream takes."""

from array import array
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.engine.kernels.situation import SOFT
from usermodel.engine.parameters import Parameters
from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events import values as rules
from usermodel.model.kinds.words import Texts, tokens
from usermodel.model.names import Names, loosen
from usermodel.model.network import Network
from usermodel.model.variable import Variable

RANKED = "\0ranked"  # [RANKED, number, bin] is a number that its user's calibration has binned
_ONE_SLOT = np.zeros(1, np.int64)

# Values by variable: a state's name, a number, a text, or soft evidence by state. None is empty.
Values = dict[str, Any]


class EventReader:
    """Finds an event's values, by the rules for a log's columns."""

    def __init__(self, network: Network) -> None:
        self.network, keys = network, network.log
        read = [v for v in network.variables.values() if not v.derive]
        self.derived = [v for v in network.variables.values() if v.derive and not v.known]
        self.silent = {v.name: None for v in read if v.missing is not None and not v.known}
        self._by_column: dict[str, list[Variable]] = {}
        for variable in read:
            self._by_column.setdefault(variable.column or variable.name, []).append(variable)
        self._columns = Names(list(self._by_column))
        self.keys = keys.time, keys.session, keys.id or ""
        self._keys = {*keys.users, *self.keys}
        self.nested_keys = any("." in key for key in self.keys)
        # Most events name their variables outright, and need no matching.
        self._direct = {
            column
            for column, (first, *others) in self._by_column.items()
            if first.name == column and not (others or first.known)
        }

    def values(self, event: Mapping[str, Any]) -> Values:
        """The values that an event gives. Keys that name no variable are ignored."""
        if type(event) is dict and event and self._direct.issuperset(event):
            return {**self.silent, **event}
        if not hasattr(event, "items"):
            raise LogError(f"an event is a mapping, not {type(event).__name__}.")
        found: Values = {}
        matched = [self._take(found, str(key), value) for key, value in event.items()]
        if not any(matched) and not (self.silent and self._keys.issuperset(event.keys())):
            keys = listing(event.keys()) or "its keys"
            hint = suggest(next(iter(event.keys()), ""), self._by_column)
            raise LogError(f"the event has no known variable among {keys}. {hint}")
        return self.silent | found

    def facts(self, told: Mapping[str, Any]) -> Values:
        """The values of facts. Here a key that names no variable is a mistake."""
        values = {
            name: value for name, value in self.values(told).items() if not rules.is_empty(value)
        }
        for key, value in told.items():
            if key not in self._keys and not self._take({}, str(key), value):
                raise LogError(f"{quote(key)} is not a variable. {suggest(key, self._by_column)}")
        if not values:
            raise LogError("there is no fact to tell: values are empty, or known only afterwards.")
        return values

    def _leads(self, path: str) -> bool:
        return any(loosen(column).startswith(loosen(path)) for column in self._by_column)

    def _take(self, found: Values, key: str, value: Any) -> bool:
        column, state = self._columns.find(key), None
        if column is None and isinstance(value, Mapping):  # nested fields, or probabilities
            paths = [
                (key + mark + str(name), each) for name, each in value.items() for mark in ".:"
            ]
            return (
                sum(self._take(found, path, each) for path, each in paths if self._leads(path)) > 0
            )
        if column is None and ":" in key:
            name, state = key.split(":", 1)
            column = self._columns.find(name)
        if column is None:
            return False
        for variable in self._by_column[self._columns.names[column]]:
            earlier = found.get(variable.name)
            if variable.known or rules.is_empty(value):
                found |= {} if variable.known else {variable.name: earlier}
            elif earlier is not None and (state is None or not isinstance(earlier, dict)):
                raise LogError(
                    f"{quote(variable.name)} is given twice. Give a value or soft evidence."
                )
            else:
                found[variable.name] = value if state is None else (earlier or {}) | {state: value}
        return True

    def derive(self, time: float, gap: float | None) -> Values:
        """The values that come from the time."""
        local = datetime.fromtimestamp(max(time, -6e10), ZoneInfo(self.network.log.timezone))
        found: Values = {"hour": local.hour, "weekday": local.weekday(), "gap": gap}
        return {
            variable.name: found[str(variable.derive)]
            if rules.takes_numbers(variable)
            else rules.derived_states(variable)[found[str(variable.derive)]]
            for variable in self.derived
        }


class EventCoder:
    """Turns values into codes. `others` are the values that are not one state."""

    def __init__(self, network: Network, columns: int) -> None:
        self._blank = array("i", [rules.ABSENT]) * columns
        self._variables = {
            name: (number, {} if variable.bins else variable.names.exact, variable)
            for number, (name, variable) in enumerate(network.variables.items())
        }

    def code(self, values: Values) -> tuple["array[int]", dict[int, Any]]:
        codes, others = self._blank[:], {}
        for name, value in values.items():
            number, states, variable = self._variables[name]
            code = states.get(value) if type(value) is str else None
            if code is None:
                code, other = read_value(variable, value)
                if other is not None:
                    others[number] = other
            codes[number] = code
        return codes, others


def field_of(event: Mapping[str, Any], path: str) -> Any:
    """The value at a key or a dotted path, or None."""
    if path in event or "." not in path:
        return event.get(path)
    outer, inner = path.split(".", 1)
    return field_of(event[outer], inner) if isinstance(event.get(outer), Mapping) else None


def raw(value: Any) -> Any:
    """A value as it was given, before any calibration."""
    return value[1] if type(value) is list else value


def weigh(parameters: Parameters, codes: "array[int]", others: Mapping[int, Any]) -> bytes:
    """The row of log-likelihoods for the values that are not one state."""
    plan = parameters.plan
    row = np.zeros((1, plan.evidence_size))
    for number, leaf in zip(plan.computed, parameters.leaves, strict=True):
        if number in others:
            slots = _ONE_SLOT
            for parent in leaf.indexes:
                slots = slots * plan.structure.families[parent].size + codes[parent]
            leaf.kind.add_log_likelihood(
                others[number], slots, leaf.prepared, leaf.weight, row[:, leaf.span]
            )
    for number in plan.soft.intersection(others):
        with np.errstate(divide="ignore"):
            row[0, plan.evidence["soft", number].span] = np.log(others[number])
    return row.tobytes()


def read_value(variable: Variable, value: Any) -> tuple[int, Any]:
    """The value's code, and what the code does not hold of it."""
    if isinstance(value, Mapping) and variable.discrete:
        return SOFT, _likelihoods(variable, value)
    if type(value) is list and value[:1] == [RANKED]:
        return value[2], None
    if isinstance(value, Mapping | list | tuple | set | np.ndarray):
        raise LogError(f"{quote(variable.name)} takes one value, not {quote(value)}.")
    if rules.is_empty(value):
        return rules.absent_code(variable), None
    if variable.kind == "words":
        known = variable.word_numbers
        numbers = np.array([known[each] for each in tokens(str(value)) if each in known], np.int32)
        return (
            (0, Texts(_ONE_SLOT, _ONE_SLOT + len(numbers), numbers))
            if len(numbers)
            else (rules.ABSENT, None)
        )
    if not rules.takes_numbers(variable):
        return rules.state_of(variable, value), None
    number = number_of(variable, value)
    if number != number:
        return rules.absent_code(variable), None
    if variable.range and rules.outside_range(variable, number):
        return rules.ABSENT, None
    if rules.refused_numbers(variable, number):
        raise LogError(rules.number_problem(variable, value))
    if variable.discrete:
        return int(np.searchsorted(np.asarray(variable.bins), number, side="right")), None
    return 0, np.array([number])


def number_of(variable: Variable, value: Any) -> float:
    """A value as a number, which is NaN if it is empty."""
    if value is None or (isinstance(value, str) and value.strip().lower() in rules.NOT_A_NUMBER):
        return np.nan
    try:
        return float(value.total_seconds() if hasattr(value, "total_seconds") else value)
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
