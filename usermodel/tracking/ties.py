"""Telling apart the events that share a user's latest time, by a mark of what each held.

Without ids, that is all there is to say whether a log's event of that time has counted already.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any
from zlib import crc32

import numpy as np

from usermodel.events.copies import name_of
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.user_state import UserState

MOST_BYTES = 4 * 256  # of the marks that a state keeps


def uncoded(live: EventFilter, name: str, value: Any) -> str:
    """What an input's code does not say of its value: a new one's text, or a list's members."""
    variable = live.network[name]
    states = variable.names.exact
    if value is None or (type(value) is str and value in states):
        return ""
    if name in live.keys:
        names = live.coder.copies_named(name, value)
    elif type(value) is list:  # which is taken only where it spells a state
        return ""
    else:
        names = [name_of(variable, value)]
    if not any(names) or (len(names) == 1 and names[0] in states):
        return ""
    return "\0".join(["", name, *names])


def mark_of(codes: Any, others: Mapping[int, Any], label: str) -> bytes:
    """Four bytes, from a buffer of the variables' codes, their other values, and a text.

    The `label` is the session, followed by what is `uncoded` of each of the open inputs.
    """
    mark = crc32(codes, crc32(label.encode(errors="replace")) if label else 0)
    for number, value in others.items():
        if isinstance(value, list):
            value = sum(value)  # of tokens, whose order does not matter
        elif type(value) is np.ndarray:
            value = crc32(value.tobytes())
        mark += (2 * number + 1) * (hash(value) % 4_294_967_291)
    return (mark & 0xFFFFFFFF).to_bytes(4)


def counted_already(state: UserState, marks: list[bytes]) -> list[bool]:
    """Which of some events at the time of the state's last, in order, it may have counted."""
    if 4 * state.tied > len(state.marks):  # too many to have been marked, so go by their number
        return [turn < state.tied for turn in range(len(marks))]
    left, found = Counter(state.marks[at : at + 4] for at in range(0, len(state.marks), 4)), []
    for mark in marks:
        left[mark] -= 1
        found.append(left[mark] >= 0)
    return found
