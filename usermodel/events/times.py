"""A log's time column as Unix seconds, and what can be derived from it."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import quote
from usermodel.events.clock import COMPACT, LATEST, unix_seconds
from usermodel.events.columns import as_floats, is_text, matches, trimmed, undictionaried
from usermodel.events.dates import ORDERS, WrittenTimes
from usermodel.events.log import Log
from usermodel.events.numbers import read_numbers
from usermodel.events.values import LogWarning
from usermodel.model.schema import LogKeys

_NUMBER = r"^\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*$"
_SERIALS = 32_874, 54_789  # the days that a spreadsheet gives to 1990 and to 2050
_LONGEST_DATE = len("31. 12. 2024")
_ISO = (pa.timestamp("ns"), pa.timestamp("ns", "UTC"))


def read_times(log: Log, column: str, keys: LogKeys) -> np.ndarray:
    array = undictionaried(log.arrow(column))
    if is_text(array) and _written_out(array, keys):
        seconds = _from_text(log, trimmed(array), keys)
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        seconds = _from_dates(log, array, keys.timezone)
    elif pa.types.is_time(array.type) and len(array):
        raise log.error(np.ones(len(array), bool), "the time has no date. Give both, or Unix time.")
    else:
        seconds = _from_numbers(log, read_numbers(log, column, keys.decimal), keys, is_text(array))
    for wrong, problem in ((np.isnan(seconds), "empty"), (abs(seconds) >= LATEST, "out of range")):
        if wrong.any():
            raise log.error(
                wrong, f"the time is {problem}. Give every row a time, or drop the column."
            )
    return seconds


def _written_out(array: pa.Array, keys: LogKeys) -> bool:
    """Whether most of a sample of the texts are dates, and not Unix times."""
    sample = array.drop_null()[:100]
    numeric = matches(sample, _NUMBER) & (
        keys.unit is not None or not matches(sample, COMPACT).all()
    )
    return 2 * numeric.sum() < len(sample)


def date_orders(array: pa.Array, keys: LogKeys) -> set[str] | None:
    """The orders of day and month that a time column could have; None if it makes no difference."""
    array = undictionaried(array)
    if not is_text(array) or not _written_out(array, keys) or _as_iso(array) is not None:
        return None
    array = trimmed(array.drop_null())
    starts = pc.utf8_slice_codeunits(array, 0, _LONGEST_DATE)  # only numeric dates have an order
    return WrittenTimes(array.take(pc.index_in(starts.unique(), starts))).orders()


def _from_numbers(log: Log, numbers: np.ndarray, keys: LogKeys, written: bool) -> np.ndarray:
    if keys.unit == "days":
        return _in_zone(log, unix_seconds(numbers, keys.unit), keys.timezone)
    if (
        keys.unit is None
        and written
        and len(numbers)
        and ((numbers >= _SERIALS[0]) & (numbers < _SERIALS[1])).all()
    ):
        problem = f"the times, such as {numbers[0]:g}, could be seconds or a spreadsheet's days."
        raise log.error(np.ones(len(numbers), bool), f"{problem} Set `unit` to s or days.")
    in_seconds = keys.unit is None and not (abs(numbers) > 1e11).any()
    return numbers if in_seconds else unix_seconds(numbers, keys.unit)


def _from_dates(log: Log, array: pa.Array, zone: str) -> np.ndarray:
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    seconds = unix_seconds(as_floats(array.cast(pa.int64())), array.type.unit)
    return seconds if array.type.tz else _in_zone(log, seconds, zone)


def _in_zone(log: Log, local: np.ndarray, zone: str) -> np.ndarray:
    """Unix seconds from the seconds on a zone's clocks."""
    if zone == "UTC":
        return local
    whole = np.floor(np.clip(np.nan_to_num(local), -LATEST, LATEST)).astype(np.int64)
    stamps = pa.array(whole, pa.timestamp("s"))
    first, second = (
        pc.assume_timezone(stamps, zone, ambiguous=which, nonexistent="latest")
        .cast(pa.int64())
        .to_numpy()
        for which in ("earliest", "latest")
    )
    if (twice := first != second).any():
        warnings.warn(
            f"{twice.sum():,} times fall in the hour that the clocks repeat in {zone}, and are "
            f"taken as its first pass. Add their offsets. The first: {log.place(twice.argmax())}.",
            LogWarning,
            stacklevel=2,
        )
    return local + (first - whole)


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
            wrong, f"{problem}. Write it as 2024-03-01 14:30:00+02:00, or as Unix time."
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
    stamps = pa.array(np.floor(seconds).astype(np.int64), pa.timestamp("s", zone))
    return (pc.hour if part == "hour" else pc.day_of_week)(stamps).to_numpy()
