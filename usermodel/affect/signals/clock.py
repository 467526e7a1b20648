"""The one clock that signals and labels share, in whole microseconds.

Whole numbers put a sample on the same side of a window's edge however its time was written.
"""

import re
from collections.abc import Mapping
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from usermodel.errors import LogError, UserModelError, quote
from usermodel.events.columns.labels import is_text, undictionaried
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.columns.times import read_times
from usermodel.events.log import Log
from usermodel.events.rows.time import seconds_of
from usermodel.events.time_units import LATEST, unix_seconds
from usermodel.model.duration import read_duration
from usermodel.model.schema import LogKeys, read_keys

SECOND = 1_000_000
_NUMBERS, _NAIVE, _ZONED = "numbers", "dates without a zone", "dates with a zone"
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")
_OFFSET = re.compile(r":\d\d([.,]\d+)?\s*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?|\w+/\w+)\s*$")


def microseconds(seconds: Any) -> np.ndarray:
    return np.asarray(np.rint(np.multiply(seconds, SECOND)), np.int64)


def span(option: str, duration: object) -> int:
    """An option's duration in microseconds."""
    seconds = read_duration(duration)
    if not 1 / SECOND <= seconds < LATEST:
        raise UserModelError(f"{option} must be finite, and a microsecond or more.")
    return round(seconds * SECOND)


class Clock:
    """Reads times, refuses kinds that cannot be compared, and writes times as they came."""

    def __init__(self, options: Mapping[str, Any] | None) -> None:
        """`options` are keys of a network's `log:`."""
        self.keys = read_keys(LogKeys, dict(options or {}), "log")
        self._zone_is_known = "timezone" in (options or {})
        self._zone: Any = self.keys.timezone if self._zone_is_known else None
        self._sources: dict[str, str] = {}  # the first to have each kind of time

    def column(self, log: Log, column: str, source: str) -> np.ndarray:
        if not len(log):
            return np.empty(0, np.int64)
        array = undictionaried(log.arrow(column))
        if is_text(array) or pa.types.is_temporal(array.type):
            seconds = read_times(log, column, self.keys)
        else:  # A short piece of a recording is too little to guess at other forms from.
            seconds = unix_seconds(read_numbers(log, column), self.keys.unit)
        if (wrong := ~(abs(seconds) < LATEST)).any():
            raise log.error(wrong, f"{quote(column)} of {source} is empty or out of range.")
        self._note(array[0].as_py(), source)
        return microseconds(seconds)

    def moment(self, time: Any, source: str) -> int:
        if isinstance(time, timedelta | np.timedelta64):
            seconds = pd.Timedelta(time).total_seconds()
        elif isinstance(time, Real):
            seconds = float(unix_seconds(float(time), self.keys.unit))
        else:
            seconds = seconds_of(time, self.keys)
        if not abs(seconds) < LATEST:
            raise LogError(f"The time of {source} is empty or out of range: {quote(time)}.")
        self._note(time, source)
        return round(seconds * SECOND)

    def _note(self, time: Any, source: str) -> None:
        zone = getattr(time, "tzinfo", None)
        written = isinstance(time, str)
        if isinstance(time, Real | timedelta) or (written and _NUMBER.fullmatch(time)):
            kind = _NUMBERS
        elif zone or self._zone_is_known or (written and _OFFSET.search(time)):
            kind = _ZONED
        else:
            kind = _NAIVE
        for other, earlier in self._sources.items():
            if other != kind and _NAIVE in (kind, other):
                raise LogError(
                    f"The times of {source} are {kind}, but those of {earlier} are {other}. Write "
                    "them alike, or name the dates' zone, as in log={'timezone': 'Europe/Paris'}."
                )
        self._sources.setdefault(kind, source)
        self._zone = self._zone or zone

    def written(self, times: np.ndarray) -> Any:
        """Seconds or datetimes, as the first signal had."""
        kind = next(iter(self._sources), _NUMBERS)
        if kind == _NUMBERS:
            return times / SECOND
        dates = pd.DatetimeIndex(times.astype("datetime64[us]"))
        return dates if kind == _NAIVE else dates.tz_localize("UTC").tz_convert(self._zone or "UTC")

    def text(self, time: int) -> str:
        return str(self.written(np.array([time]))[0])
