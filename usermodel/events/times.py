"""A log's time column as Unix seconds, and what can be derived from it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import quote
from usermodel.events.clock import LATEST, unix_seconds
from usermodel.events.columns import as_floats, first_failure, is_text, trimmed, undictionaried
from usermodel.events.log import Log
from usermodel.model.schema import LogKeys

_ZONED = r"\d:\d\d(\.\d+)?\s*(Z|[+-]\d\d(:?\d\d)?)$"


def read_times(log: Log, column: str, keys: LogKeys) -> np.ndarray:
    array = undictionaried(log.arrow(column))
    if is_text(array):
        seconds = _from_text(log, trimmed(array), keys)
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        seconds = _from_dates(array, keys.timezone)
    elif pa.types.is_duration(array.type):
        seconds = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    elif pa.types.is_temporal(array.type) and len(array):
        raise log.error(0, "the time has no date. Give a date and time, or Unix time.")
    else:
        seconds = _from_numbers(array, keys)
    if not (usable := abs(seconds) < LATEST).all():
        row = int(usable.argmin())
        problem = "is empty" if np.isnan(seconds[row]) else f"{quote(array[row])} is out of range"
        raise log.error(row, f"the time {problem}. Give every row a time, or drop the column.")
    return seconds


def _from_numbers(array: pa.Array, keys: LogKeys) -> np.ndarray:
    numbers = as_floats(array)
    in_seconds = keys.unit is None and not (abs(numbers) > 1e11).any()
    return numbers if in_seconds else unix_seconds(numbers, keys.unit)


def _from_dates(array: pa.Array, zone: str) -> np.ndarray:
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    if array.type.tz is None and zone != "UTC":
        array = pc.assume_timezone(array, zone, ambiguous="earliest", nonexistent="latest")
    return unix_seconds(as_floats(array.cast(pa.int64())), array.type.unit)


def _from_text(log: Log, array: pa.Array, keys: LogKeys) -> np.ndarray:
    if len(array) == 0 or pc.match_substring_regex(array[:1], r"^[-+]?[\d.]+([eE].*)?$")[0].as_py():
        kinds = {pa.float64(): array}
    else:
        zoned = pc.match_substring_regex(array, _ZONED)
        kinds = {
            pa.timestamp("ns", "UTC"): pc.if_else(zoned, array, None),
            pa.timestamp("ns"): pc.if_else(zoned, None, array),
        }
    seconds = np.full(len(array), np.nan)
    for kind, texts in kinds.items():
        try:
            cast = texts.cast(kind)
        except pa.ArrowException:
            row = first_failure(texts, kind)
            problem = f"cannot read the time {quote(texts[row].as_py())}."
            raise log.error(
                row, f"{problem} Write it as 2024-03-01 14:30:00, or as Unix time."
            ) from None
        numeric = kind == pa.float64()
        seconds = np.fmin(
            seconds, _from_numbers(cast, keys) if numeric else _from_dates(cast, keys.timezone)
        )
    return seconds


def calendar(seconds: np.ndarray, part: str, zone: str) -> np.ndarray:
    """The local "hour" or "weekday" (0 is Monday) of each time."""
    stamps = pa.array(np.floor(seconds).astype(np.int64), pa.timestamp("s", zone))
    return (pc.hour if part == "hour" else pc.day_of_week)(stamps).to_numpy()
