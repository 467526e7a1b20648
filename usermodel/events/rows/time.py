"""One time, in any form that a log's column takes, as Unix seconds."""

import re
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.events.time_units import (
    COMPACT,
    DAY_NUMBERS,
    FAR_FUTURE,
    LATEST,
    far_problem,
    unix_seconds,
)
from usermodel.model.schema import LogKeys

_UNIX = re.compile(r"\s*[+-]?\d+\.?\d*\s*")


def seconds_of(time: Any, keys: LogKeys) -> float:
    """One time, in any form that a log's column takes, in seconds."""
    if type(time) in (float, int) and keys.unit is None and -1e11 <= time <= 1e11:
        if DAY_NUMBERS[0] <= time <= DAY_NUMBERS[1] and _is_compact(time):
            return _compact_number(time, keys)
        return float(time)
    number = np.nan
    try:
        if isinstance(time, np.datetime64):
            time = time.astype("datetime64[us]").item()
        if isinstance(time, str) and not _UNIX.fullmatch(time):
            time = datetime.fromisoformat(time.strip())
        if isinstance(time, datetime):
            seconds = (
                time if time.tzinfo else time.replace(tzinfo=ZoneInfo(keys.timezone))
            ).timestamp()
        else:
            seconds = float(unix_seconds(number := float(time), keys.unit))
    except (TypeError, ValueError, OverflowError):
        seconds = np.nan
    if keys.unit is None and _is_compact(number):
        return _as_a_column(time, keys) if isinstance(time, str) else _compact_number(number, keys)
    if keys.unit is None and abs(number) > 1e11 and FAR_FUTURE < abs(seconds) < np.inf:
        raise LogError(far_problem(number))
    written = isinstance(time, str) and np.isnan(seconds)
    if written or type(time) is date or (keys.unit == "days" and type(time) in (str, int, float)):
        return _as_a_column(time, keys)
    if not abs(seconds) < LATEST:
        raise LogError(
            f"cannot read the time {quote(time)}. Give a datetime, ISO text or Unix time."
        )
    return seconds


def _is_compact(number: float) -> bool:
    return number % 1 == 0 and number < 1e14 and bool(re.match(COMPACT, str(int(number))))


def _compact_number(number: float, keys: LogKeys) -> float:
    """One number of eight digits could as well be a count of seconds, unlike a column of them."""
    if number <= DAY_NUMBERS[1] and keys.dates != "year-first":
        raise LogError(
            f"the time {number:.0f} could be a date or seconds. Set `unit` to s, or `dates` to "
            "year-first, or give the date as text."
        )
    return _as_a_column(str(int(number)), keys)


def _as_a_column(time: Any, keys: LogKeys) -> float:
    """The rarer forms are left to the reader of logs, which is slow to start."""
    import pyarrow as pa

    from usermodel.events.columns.times import read_times
    from usermodel.events.log import Log

    cell = time.encode(errors="replace").decode() if isinstance(time, str) else time
    try:
        return float(read_times(Log(pa.table({"time": [cell]})), "time", keys)[0])
    except LogError as error:
        raise LogError(error.problem) from None
