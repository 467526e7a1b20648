"""Telling apart the events that share a user's latest time, by a mark of what each held.

Without ids, that is all there is to say whether a log's event of that time has counted already.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any
from zlib import crc32

import numpy as np

from usermodel.tracking.user_state import UserState

MOST_BYTES = 4 * 256  # of the marks that a state keeps


def mark_of(codes: Any, others: Mapping[int, Any], label: str) -> bytes:
    """Four bytes, from a buffer of the variables' codes, their other values, and the session."""
    mark = crc32(codes, crc32(label.encode()) if label else 0)
    for number, value in others.items():
        if type(value) is list:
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
