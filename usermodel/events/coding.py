"""One event's values as the row of codes and of log-likelihoods that a stream takes."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from usermodel.engine.kernels.situation import SOFT
from usermodel.engine.parameters import Parameters
from usermodel.errors import LogError, quote, suggest
from usermodel.events import values as rules
from usermodel.events.event import Values
from usermodel.events.notation import number_in
from usermodel.model.kinds.words import Texts, tokens
from usermodel.model.network import Network
from usermodel.model.variable import Variable

RANKED = "\0ranked"  # [RANKED, number, bin] is a number that its user's calibration has binned
_ONE_SLOT = np.zeros(1, np.int64)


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
    if type(value) is list:  # which JSON Lines give as text
        text = rules.list_as_text(value)
        value = text if variable.kind == "words" or text in variable.names.exact else value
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
    if value is None:
        return np.nan
    if isinstance(value, str):
        return number_in(value, variable.name)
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
