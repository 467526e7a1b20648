"""What one value in a log or an event means. Whole columns follow the same rules."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from usermodel.engine import ABSENT
from usermodel.errors import LogError, listing, quote, suggest
from usermodel.model.limits import MAX_DIMENSIONS, MAX_TEXT
from usermodel.model.variable import WEEKDAYS, Variable

_MOST_LEVELS = 16


class LogWarning(UserWarning):
    """Some of a log was passed over, as the network or an option asked."""


def check_size(value: Any, what: str, depth: int = 0) -> None:
    """Refuse a caller's value that is too long, large or deep to be made text."""
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise LogError(f"{what} is over the limit of {MAX_TEXT:,} characters. Shorten it.")
    elif isinstance(value, int):
        if value.bit_length() > 1024:
            raise LogError(f"{what} is too large a number.")
    elif isinstance(value, Mapping | list | tuple):
        if depth == _MOST_LEVELS:
            raise LogError(f"{what} is nested over the limit of {_MOST_LEVELS} levels.")
        for each in chain(value, value.values()) if isinstance(value, Mapping) else value:
            check_size(each, what, depth + 1)


def is_empty(value: Any) -> bool:
    return value is None or (not value.strip() if isinstance(value, str) else _is_nan(value))


def _is_nan(value: Any) -> bool:
    return (value != value) is not False and bool(str(value) in ("nan", "NaN", "NaT", "<NA>"))


def text_of(label: Any) -> str:
    """An id as text, in which 1 and 1.0 are "1"; "" if it is empty."""
    if type(label) is int:
        return str(label)
    if is_empty(label):
        return ""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def list_as_text(values: Sequence[Any]) -> str:
    """A list as the cell that a JSON file gives for it."""
    return json.dumps(values, ensure_ascii=False, separators=(",", ":"), default=_member)


def _member(value: Any) -> Any:
    """What JSON holds for a value that it has no type for."""
    if isinstance(value, np.number | np.bool_):
        return as_python(value)
    return None if is_empty(value) else str(value)


def as_python(value: Any) -> Any:
    """A NumPy scalar, or a duration, as the plain value that a log's column gives for it."""
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.float32):  # 0.1, and not 0.10000000149
        return float(str(value))
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value.total_seconds() if hasattr(value, "total_seconds") else value


def absent_code(variable: Variable) -> int:
    """The code of an empty cell."""
    return ABSENT if variable.missing is None else variable.names.candidates(variable.missing)[0]


def state_of(variable: Variable, value: Any) -> int:
    """The state that a value means. An error says what is wrong, but not where."""
    if is_empty(value):
        return absent_code(variable)
    found = variable.names.candidates(value)
    if not found and variable.otherwise is not None:
        found = variable.names.candidates(variable.otherwise)
    if len(found) == 1:
        return found[0]
    if not found and variable.is_input:
        return ABSENT
    name, states = quote(variable.name), variable.states or ()
    if found:
        choices = listing(states[state] for state in found)
        raise LogError(f"{quote(value)} could be any of the states {choices} of {name}. Match one.")
    raise LogError(f"{quote(value)} is not a state of {name}. {suggest(value, states)}")


def vector_of(variable: Variable, value: Any, length: int) -> np.ndarray | None:
    """The numbers of a list or of its JSON text, or None if it has none. A `length` of 0 is any."""
    if not isinstance(value, list | tuple | np.ndarray) and is_empty(value):
        return None
    try:
        vector = np.array(json.loads(value) if isinstance(value, str) else value, float)
    except (TypeError, ValueError, OverflowError, RecursionError):
        vector = np.array(np.inf)
    name = quote(variable.name)
    if vector.ndim != 1 or np.any(variable.value_type.refuses(vector)):
        raise LogError(f"{name} must be a list of finite numbers, not {quote(value)}.")
    if len(vector) > MAX_DIMENSIONS or (length and len(vector) not in (0, length)):
        wanted = f"{length:,}" if length else f"at most {MAX_DIMENSIONS:,}"
        raise LogError(f"{name} takes {wanted} numbers, but this has {len(vector):,}.")
    return vector if len(vector) else None


def outside_range(variable: Variable, numbers: Any) -> Any:
    low, high = variable.range or (-np.inf, np.inf)
    return (numbers < low) | (numbers > high)


def number_problem(variable: Variable, value: Any) -> str:
    return f"{quote(variable.name)} must be {variable.value_type.expects}, not {quote(value)}."


def derived_states(variable: Variable) -> list[Any]:
    """The value that each hour, or each weekday from Monday, has for a variable without bins."""
    if variable.derive == "hour":
        return list(range(24))
    return [day if variable.names.candidates(day) else n for n, day in enumerate(WEEKDAYS)]


def soft_problem(name: str, likelihoods: np.ndarray, hard: Any) -> tuple[np.ndarray, str] | None:
    """Rows of likelihoods (event, state) that are not soft evidence, and why."""
    given = ~np.isnan(likelihoods)
    some = given.any(axis=1)
    for wrong, problem in (
        (some & ~given.all(axis=1), "is given for some states only. Give all of them, or none."),
        (
            ((likelihoods < 0) | (likelihoods == np.inf)).any(axis=1),
            "must be finite and not negative.",
        ),
        (some & ~(likelihoods > 0).any(axis=1), "is zero for every state. Leave it empty instead."),
        (some & hard, "is given beside a value. Give one or the other."),
    ):
        if wrong.any():
            return wrong, f"soft evidence for {quote(name)} {problem}"
    return None
