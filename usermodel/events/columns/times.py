"""A log's time column as Unix seconds, and what can be derived from it."""

import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote
from usermodel.events.columns.dates import ORDERS, WrittenTimes
from usermodel.events.columns.labels import as_floats, is_text, matches, trimmed, undictionaried
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.columns.zones import DAY, offsets_at, offsets_of_local
from usermodel.events.log import Log
from usermodel.events.time_units import (
    COMPACT,
    DAY_NUMBERS,
    FAR_FUTURE,
    LATEST,
    far_problem,
    unix_seconds,
)
from usermodel.events.values import LogWarning
from usermodel.model.schema import LogKeys

_NUMBER = r"^\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*$"
_SERIALS = 32_874, 54_789  # the days that a spreadsheet gives to 1990 and to 2050
_HOURS = 2000010100, 2049123123  # dates with an hour, which as seconds are in 2033 and 2034
_LONGEST_DATE = len("31. 12. 2024")
_ISO = (pa.timestamp("ns"), pa.timestamp("ns", "UTC"))


def read_times(log: Log, column: str, keys: LogKeys) -> np.ndarray:
    array = undictionaried(log.arrow(column))
    if is_text(array) and _written_out(array):
        seconds = _from_text(log, trimmed(array), keys)
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        seconds = _from_dates(log, array, keys.timezone)
    elif pa.types.is_time(array.type) and len(array):
        raise log.error(np.ones(len(array), bool), "the time has no date. Give both, or Unix time.")
    else:
        seconds = _from_numbers(log, read_numbers(log, column, keys.decimal), keys)
    for wrong, problem in ((np.isnan(seconds), "empty"), (abs(seconds) >= LATEST, "out of range")):
        if wrong.any():
            raise log.error(
                wrong, f"the time is {problem}. Give every row a time, or drop the column."
            )
    return seconds


def _written_out(array: pa.Array) -> bool:
    """Whether most of a sample of the texts are dates, and not numbers."""
    sample = array.drop_null()[:100]
    return 2 * matches(sample, _NUMBER).sum() < len(sample)


def date_orders(array: pa.Array, keys: LogKeys) -> set[str] | None:
    """The orders of day and month that a time column could have; None if it makes no difference."""
    array = undictionaried(array)
    if not is_text(array) or not _written_out(array) or _as_iso(array) is not None:
        return None
    array = trimmed(array.drop_null())
    starts = pc.utf8_slice_codeunits(array, 0, _LONGEST_DATE)  # only numeric dates have an order
    return WrittenTimes(array.take(pc.index_in(starts.unique(), starts))).orders()


def time_units(log: Log, column: str, keys: LogKeys) -> set[str] | None:
    """What small numbers could count, as some of a log's may look like days though not all do."""
    array = undictionaried(log.arrow(column))
    if pa.types.is_temporal(array.type) or (is_text(array) and _written_out(array)):
        return None
    with suppress(LogError):  # which reading the times will raise in its turn
        for rows in (log[np.arange(min(len(log), 1))], log):
            if (abs(numbers := read_numbers(rows, column, keys.decimal)) >= DAY_NUMBERS[0]).any():
                return {"ms", "us", "ns"}  # each time's size tells it
        return (
            {"s"} if ((numbers < _SERIALS[0]) | (numbers >= _SERIALS[1])).any() else {"s", "days"}
        )
    return None


def _from_numbers(log: Log, numbers: np.ndarray, keys: LogKeys) -> np.ndarray:
    if keys.unit == "days":
        return _in_zone(log, unix_seconds(numbers, keys.unit), keys.timezone)
    if keys.unit or np.isnan(numbers).all():
        return unix_seconds(numbers, keys.unit)
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if (dates := _as_compact(numbers, high)) is not None:
        return _from_text(log, dates, keys)
    if _SERIALS[0] <= low <= high < _SERIALS[1]:
        problem = f"the times, such as {low:g}, could be seconds or a spreadsheet's days."
        raise log.error(~np.isnan(numbers), f"{problem} Set `unit` to s or days.")
    if _HOURS[0] <= low < high <= _HOURS[1] and _are_compact(100 * numbers)[numbers > 0].all():
        problem = f"the times, such as {low:.0f}, could be seconds or dates with an hour."
        raise log.error(~np.isnan(numbers), f"{problem} Set `unit` to s, or add the minutes.")
    if max(-low, high) <= 1e11:
        return numbers
    seconds = unix_seconds(numbers, None)
    if (far := (abs(numbers) > 1e11) & (abs(seconds) > FAR_FUTURE) & (abs(seconds) < LATEST)).any():
        raise log.error(far, far_problem(numbers[far.argmax()]))
    return seconds


def _digits(numbers: np.ndarray) -> pa.Array:
    """Whole numbers as text, and others as "?"."""
    whole = np.isfinite(numbers) & (abs(numbers) < 1e14) & (np.floor(numbers) == numbers)
    digits = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=np.isnan(numbers))
    return pc.if_else(whole | np.isnan(numbers), digits.cast(pa.string()), "?")


def _are_compact(numbers: np.ndarray) -> np.ndarray:
    return matches(_digits(numbers), COMPACT)


def _as_compact(numbers: np.ndarray, most: float) -> pa.Array | None:
    """The numbers as text, if they are mostly dates such as 20240301. The rest are then faults."""
    sample = numbers[:: max(len(numbers) // 1000, 1)]
    sample = sample[~np.isnan(sample)]
    leads = sample // 10.0 ** np.floor(np.log10(np.maximum(sample, 10)) - 1)  # two digits
    if most < DAY_NUMBERS[0] or not np.isin(leads, (19, 20, 21)).any():
        return None
    if 2 * _are_compact(sample).sum() < max(len(sample), 1):
        return None
    return _digits(numbers)


def _from_dates(log: Log, array: pa.Array, zone: str) -> np.ndarray:
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    seconds = unix_seconds(as_floats(array.cast(pa.int64())), array.type.unit)
    return seconds if array.type.tz else _in_zone(log, seconds, zone)


def _in_zone(log: Log, local: np.ndarray, zone: str) -> np.ndarray:
    """Unix seconds from the seconds on a zone's clocks."""
    if zone == "UTC":
        return local
    offsets, twice = offsets_of_local(local, zone)
    if twice.any():
        first = int(twice.argmax())
        warnings.warn(
            f"{twice.sum():,} times fall in the hour that the clocks repeat in {zone}, and are "
            f"taken as its first pass. Add their offsets. The first: {log.place(first)}.",
            LogWarning,
            stacklevel=2,
        )
    return local - offsets


def _as_iso(array: pa.Array) -> pa.Array | None:
    for kind in _ISO:
        try:
            array.drop_null()[:1].cast(kind)  # failing on a whole column is slow
            return array.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _from_text(log: Log, array: pa.Array, keys: LogKeys) -> np.ndarray:
    if (stamps := _as_iso(array)) is not None:
        return _from_dates(log, stamps, keys.timezone)
    written = WrittenTimes(array)
    orders = {keys.dates} if keys.dates else written.orders() or {ORDERS[0]}
    local, offsets, zones = written.readings[min(orders)], written.offsets(), written.zones()
    unknown = np.isnan(offsets) & zones.pop(None, False)
    if (
        wrong := (np.isnan(local) | unknown) & array.is_valid().to_numpy(zero_copy_only=False)
    ).any():
        problem = (
            f"cannot read the time {quote(array[wrong.argmax()])}"
            + f" as {keys.dates}" * bool(keys.dates)
        )
        raise log.error(
            wrong,
            f"{problem}. Write it as 2024-03-01 14:30:00+02:00, or as Unix time with its `unit`.",
        )
    if len(orders) > 1:
        doubtful = np.any([written.readings[order] != local for order in orders], axis=0)
        fitting = [order for order in ORDERS if order in orders]
        firsts = " or ".join(order.removesuffix("-first") for order in fitting)
        problem = f"{quote(array[doubtful.argmax()])} and the rest could have {firsts} first."
        raise log.error(doubtful, f"{problem} Set `dates` to {' or '.join(fitting)}.")
    seconds = local - offsets
    for zone, rows in zones.items():
        rows = rows & np.isnan(offsets)
        seconds[rows] = _in_zone(log, np.where(rows, local, np.nan), zone or keys.timezone)[rows]
    return seconds


def calendar(seconds: np.ndarray, part: str, zone: str) -> np.ndarray:
    """The local "hour" or "weekday" (0 is Monday) of each time."""
    days, within = np.divmod(np.floor(seconds).astype(np.int64) + offsets_at(seconds, zone), DAY)
    return within // 3600 if part == "hour" else (days + 3) % 7  # 1970 began on a Thursday
