"""Unix times of any unit as seconds, and the numbers that are more likely dates."""

from typing import Any

import numpy as np

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SPREADSHEET_EPOCH = 25569  # the day that spreadsheets give to 1 January 1970
# A date as digits alone: 20240301, 202403011430 or 20240301143059.
COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){1,2})?$"
DAY_NUMBERS = 19_000_101, 20_991_231  # the least and the most that such a date can be
FAR_FUTURE = 7.3e9  # about the year 2200, which no unit that was guessed may lead past
LATEST = 2.5e11  # about the year 9892, so that any time has a date


def unix_seconds(times: Any, unit: str | None) -> Any:
    """Seconds from a number or an array. Without a unit, each time's size tells it."""
    if unit == "days":
        return np.round((times - _SPREADSHEET_EPOCH) * 86400, 3)
    if unit:
        return times / _PER_SECOND[unit]
    size = abs(times)
    return times / 1000.0 ** (np.int8(1) * (size > 1e11) + (size > 1e14) + (size > 1e17))


def in_unit(seconds: Any, unit: str | None) -> Any:
    """The reverse of `unix_seconds`."""
    return (
        seconds / 86400 + _SPREADSHEET_EPOCH
        if unit == "days"
        else seconds * _PER_SECOND[unit or "s"]
    )


def far_problem(number: float) -> str:
    return (
        f"the time {number:.0f} would be centuries away as Unix time. Write it as a date, or set "
        "`unit` to what it counts."
    )
