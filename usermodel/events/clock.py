"""Unix times of any unit, and single times of any form, as seconds."""

import re
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.model.schema import LogKeys

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SPREADSHEET_EPOCH = 25569  # the day that spreadsheets give to 1 January 1970
_UNIX = re.compile(r"\s*[+-]?\d+\.?\d*\s*")
COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?$"  # as in 20240301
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


def seconds_of(time: Any, keys: LogKeys) -> float:
    """One time, in any form that a log's column takes, in seconds."""
    if type(time) in (float, int) and keys.unit is None and -1e11 <= time <= 1e11:
        return float(time)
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
            seconds = float(unix_seconds(float(time), keys.unit))
    except (TypeError, ValueError, OverflowError):
        seconds = np.nan
    written = isinstance(time, str) and (np.isnan(seconds) or re.match(COMPACT, time))
    if written or type(time) is date or (keys.unit == "days" and type(time) in (str, int, float)):
        return _as_a_column(time, keys)
    if not abs(seconds) < LATEST:
        raise LogError(
            f"cannot read the time {quote(time)}. Give a datetime, ISO text or Unix time."
        )
    return seconds


def _as_a_column(time: Any, keys: LogKeys) -> float:
    """The rarer forms are left to the reader of logs, which is slow to start."""
    import pyarrow as pa

    from usermodel.events.log import Log
    from usermodel.events.times import read_times

    cell = time.encode(errors="replace").decode() if isinstance(time, str) else time
    try:
        return float(read_times(Log(pa.table({"time": [cell]})), "time", keys)[0])
    except LogError as error:
        raise LogError(error.problem) from None
