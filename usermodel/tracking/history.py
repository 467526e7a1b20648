"""A user's latest moments, which are kept for `why`, `hindsight` and `adapt`."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np

from usermodel.engine import Moment
from usermodel.events.rows.encode import Ranked
from usermodel.events.values import as_python, is_empty, list_as_text
from usermodel.tracking.stores.protocol import HISTORY
from usermodel.tracking.stores.records import Parts, Records
from usermodel.tracking.user_state import UserState


def plain(value: Any) -> Any:
    """A copy of an event's value that JSON can hold, to be read back as the same evidence."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if type(value) is Ranked:
        return value
    if isinstance(value, list | tuple | set):
        return list_as_text(list(value))
    if hasattr(value, "__array__") and np.ndim(value):
        return list_as_text(np.asarray(value).tolist())
    if is_empty(value):
        return None
    value = as_python(value)
    simple = type(value) in (str, int, bool) or (type(value) is float and isfinite(value))
    return value if simple else str(value)


def moments_of(records: Records, user: str, state: UserState) -> list[Moment]:
    """The history, oldest first."""
    found = records.parts(user, HISTORY) if state.kept else {}
    turns = map(str, range(state.turn - state.kept + 1, state.turn + 1))
    return [found[turn] for turn in turns if turn in found]


def remember(
    user: str, new: UserState, parts: Parts, moment: Moment, limit: int, amends: bool = False
) -> None:
    """Add to the history of a state that is not yet stored, or replace its last moment."""
    oldest, added = new.turn - new.kept + 1, not amends
    new.turn, new.kept = new.turn + added, min(new.kept + added, limit)
    changes = parts.setdefault((user, HISTORY), {})
    changes[str(new.turn)] = moment
    for turn in range(oldest, new.turn - new.kept + 1):
        changes[str(turn)] = None
