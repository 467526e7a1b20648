"""Which copies a value of a `per` key names. A log and a live event share these rules."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.events.values import is_empty, state_of, text_of
from usermodel.model.limits import MAX_NAMED
from usermodel.model.variable import Variable


def listed(value: Any) -> list[Any] | None:
    """The members of a list, or of its JSON text; None for any other value."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return list(value) if isinstance(value, list | tuple | set | np.ndarray) else None


def copies_named(key: Variable, value: Any, approximate: bool) -> list[str]:
    """Each copy's name, which is its state or else its text. Their order is not the list's."""
    is_state = isinstance(value, str) and value in key.names.exact
    members = None if is_state else listed(value)
    names = {_name(key, each) for each in ([value] if members is None else members)} - {""}
    if len(names) > 1 and not approximate:
        raise LogError(
            f"{quote(key.name)} names several copies at once, which cannot be exact. Add "
            "`approximate: true` to the network, or give each event one value."
        )
    if len(names) > MAX_NAMED:
        raise LogError(
            f"{quote(key.name)} names {len(names):,} copies, and the limit is {MAX_NAMED}."
        )
    return sorted(names)


def _name(key: Variable, value: Any) -> str:
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        raise LogError(f"{quote(key.name)} takes a value or a list of values, not {quote(value)}.")
    if is_empty(value):
        return ""
    state = state_of(key, value)
    return key.states[state] if key.states and state >= 0 else text_of(value).strip()
