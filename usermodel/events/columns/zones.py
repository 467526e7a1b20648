"""Time zones for whole columns.

Arrow's own need a system database, which Windows and slim images lack. These rest on `zoneinfo`,
which falls back on the `tzdata` package, and ask it about each distinct day and not each row.
"""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote

DAY = 86400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAYS = -719_000, 2_932_000  # within the years 1 to 9999, which `datetime` can hold


def _zone(name: str) -> tzinfo | None:
    if re.fullmatch(r"[+-]\d\d:?\d\d", name):  # as Arrow names a fixed offset
        return datetime.strptime(name, "%z").tzinfo
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise LogError(f"unknown time zone {quote(name)}. Convert the times to UTC.") from None


def offsets_at(seconds: np.ndarray, name: str) -> np.ndarray:
    """How many seconds a zone's clocks are ahead of UTC at each Unix time."""
    if name == "UTC":
        return np.zeros(len(seconds), np.int64)
    zone = _zone(name)

    def offset(second: int) -> int:
        local = (_EPOCH + timedelta(seconds=second)).astimezone(zone)
        return int((local.utcoffset() or timedelta()).total_seconds())

    def change_after(start: int) -> int:
        first = offset(start)
        return start + bisect_left(
            range(start, start + DAY), True, key=lambda s: offset(s) != first
        )

    whole = np.floor(np.nan_to_num(seconds)).clip(DAY * _DAYS[0], DAY * _DAYS[1]).astype(np.int64)
    days = pa.array(whole // DAY).dictionary_encode()
    starts = (DAY * days.dictionary.to_numpy()).tolist()
    before = np.array([offset(start) for start in starts], np.int64)
    after = np.array([offset(start + DAY) for start in starts], np.int64)
    changes = np.zeros(len(starts), np.int64)
    for day in np.flatnonzero(before != after):
        changes[day] = change_after(starts[day])
    day_of = days.indices.to_numpy()
    return np.where(whole < changes[day_of], before[day_of], after[day_of])


def offsets_of_local(local: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The offset of each time on a zone's clocks, and whether the clocks show that time twice.

    As in `zoneinfo`, a time that is repeated or skipped takes the offset from before the change.
    """
    offsets, later = offsets_at(local - DAY, name), offsets_at(local + DAY, name)
    twice, near = np.zeros(len(local), bool), np.flatnonzero(offsets != later)
    fits_earlier = offsets_at(local[near] - offsets[near], name) == offsets[near]
    fits_later = offsets_at(local[near] - later[near], name) == later[near]
    offsets[near] = np.where(fits_later & ~fits_earlier, later[near], offsets[near])
    twice[near] = fits_earlier & fits_later
    return offsets, twice


def is_zoned(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and kind.tz is not None


def zoned_text(stamps: pa.Array) -> pa.Array:
    """Zoned times as text, such as `2024-03-01 14:30:00+0200`, or with `Z` for UTC."""
    unit, name = stamps.type.unit, stamps.type.tz
    per_second = 1000 ** ("s", "ms", "us", "ns").index(unit)
    ticks = stamps.cast(pa.int64())
    minutes = offsets_at(ticks.fill_null(0).to_numpy() // per_second, name) // 60
    local = pc.add(ticks, minutes * 60 * per_second).cast(pa.timestamp(unit)).cast(pa.string())
    coded = pa.array(minutes).dictionary_encode()
    endings = [
        "Z" if name == "UTC" else f"{'-' if m < 0 else '+'}{abs(m) // 60:02}{abs(m) % 60:02}"
        for m in coded.dictionary.to_pylist()
    ]
    return pc.binary_join_element_wise(
        local, pa.array(endings, pa.string()).take(coded.indices), ""
    )
