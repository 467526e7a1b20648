"""Times written as text, in the forms that people and their tools write.

Each is split into a date, a time of day and a zone. Each distinct hour is read once.
"""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from usermodel.events.columns.labels import as_floats
from usermodel.events.columns.text_bytes import bytes_of, with_bytes

ORDERS = ("day-first", "month-first", "year-first")
_PARTS = (
    r"^(?P<before>.*?)(?:(?:[T\s,:_]+|\s+at\s+)"
    r"(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"[\s\x{202f}]*(?P<half>[AaPp]\.?[Mm]\b\.?)?\s*(?P<utc>(?:Z|UTC|GMT)\b)?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_hour>\d{1,2}):?(?P<zone_minute>\d\d)?)?"
    r"\s*\[?(?P<zone>[A-Za-z][\w/+-]*)?\]?\s*(?P<year>\d{4})?\s*(?:\(.*\))?)?$"
)
_NUMERIC = re.compile(
    r"(\d{1,4})\s*[-/.]\s*(\d{1,2})\s*[-/.]\s*(\d{1,4})\.?|(\d{4})(\d\d)(\d\d)", re.ASCII
)
_SHORT_ISO = re.compile(r"\d\d-\d\d-\d\d")
_CLOCK = len(" 09:41:07.")
_EPOCH = date(1970, 1, 1).toordinal()


def _whole_year(year: str) -> str:
    return year if len(year) != 2 else ("20" if year < "69" else "19") + year


def _day(text: str, order: str) -> float:
    """Days since 1970, or NaN if the text is no whole date in this order."""
    from dateutil.parser import parse

    try:
        if numeric := _NUMERIC.fullmatch(text.strip()):
            first, second, third = (part for part in numeric.groups() if part)
            if len(first) != 4 and order == "year-first":
                first = _whole_year(first) if _SHORT_ISO.fullmatch(text.strip()) else ""
            elif len(first) != 4:
                day, month = (first, second) if order == "day-first" else (second, first)
                first, second, third = _whole_year(third), month, day
            return (
                date(int(first), int(second), int(third)).toordinal() - _EPOCH
                if len(first) == 4
                else np.nan
            )
        # Whatever the text leaves out would come from the default, so two of them must agree.
        found = {
            parse(
                text, default=datetime(year, year - 1999, year - 1999), dayfirst=True, ignoretz=True
            )
            for year in (2000, 2004)
        }
    except (ValueError, OverflowError):
        return np.nan
    (moment, *others) = found
    named = re.search("[a-z]{3}", text.lower()) and moment.time() == datetime.min.time()
    return moment.toordinal() - _EPOCH if named and not others else np.nan


def _whole_hours(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The texts with zeros for plain minutes and seconds, as in "9:41:07", and the seconds lost."""
    (data, starts), colons = bytes_of(texts), pc.find_substring(texts, ":").fill_null(-1).to_numpy()
    data = np.concatenate([data, np.zeros(_CLOCK, np.uint8)])
    at = starts[:-1] + np.maximum(colons - 3, 0)
    near = sliding_window_view(data, _CLOCK)[at].T.copy()  # from three bytes before the colon
    digits, room = near - np.uint8(ord("0")), starts[1:] - at
    is_digit, is_colon = digits < 10, near == ord(":")
    apart = (near[:2] == ord(" ")) | (near[:2] == ord("T"))
    plain = (colons >= 3) & (room >= 6) & is_digit[2] & (apart[1] | (apart[0] & is_digit[1]))
    plain &= (digits[4] < 6) & is_digit[5]
    has_seconds = (room >= 9) & is_colon[6] & (digits[7] < 6) & is_digit[8]
    goes_on = is_digit[6::3] | is_colon[6::3]
    plain &= np.where(has_seconds, (room == 9) | ~goes_on[1], (room == 6) | ~goes_on[0])
    lost = np.zeros(len(texts))
    for place, seconds in ((4, 600.0), (5, 60.0), (7, 10.0), (8, 1.0)):
        rows = plain if place < 6 else plain & has_seconds
        lost += seconds * (digits[place] * rows)
        data[np.where(rows, at + place, -1)] = ord("0")
    return with_bytes(texts, data), lost


class WrittenTimes:
    """`readings` holds, for each order of day and month, the local seconds; NaN where it fails."""

    def __init__(self, texts: pa.Array) -> None:
        hours, lost = _whole_hours(texts)
        coded = hours.dictionary_encode(null_encoding="encode")
        texts, self._rows = coded.dictionary, coded.indices.to_numpy()
        texts = pc.replace_substring_regex(texts, r"^(\d{8}T?\d\d)(\d\d)$", r"\1\200")
        compact = r"^(\d{8})T?(\d\d)(\d\d)(\d\d)"
        parts = pc.extract_regex(pc.replace_substring_regex(texts, compact, r"\1 \2:\3:\4"), _PARTS)
        self._parts = {
            field.name: part.fill_null("")
            for field, part in zip(parts.type, parts.flatten(), strict=True)
        }
        blank = pa.scalar(" ", self._parts["before"].type)
        dates = pc.binary_join_element_wise(
            self._parts["before"], self._parts["year"], blank
        ).dictionary_encode()
        hour, half = (
            self._number("hour"),
            pc.utf8_lower(pc.utf8_slice_codeunits(self._parts["half"], 0, 1)),
        )
        morning, evening = (
            pc.equal(half, letter).to_numpy(zero_copy_only=False) for letter in "ap"
        )
        hour = np.where(hour > np.where(morning | evening, 12, 24), np.nan, hour)
        hour = np.where(morning | evening, hour % 12 + 12 * evening, hour)
        clock = 3600 * hour + 60 * self._number("minute") + self._number("second")
        distinct, numbers = dates.dictionary.to_pylist(), dates.indices.to_numpy()
        self.readings = {}
        for order in ORDERS:
            days = np.array([_day(text, order) for text in distinct])[numbers]
            self.readings[order] = (86400.0 * days + clock)[self._rows] + lost

    def _number(self, part: str) -> np.ndarray:
        coded = self._parts[part].dictionary_encode()
        numbers = pc.replace_substring(pc.utf8_lpad(coded.dictionary, 1, "0"), ",", ".")
        return as_floats(numbers)[coded.indices.to_numpy()]

    def _has(self, part: str) -> np.ndarray:
        return pc.not_equal(self._parts[part], "").to_numpy(zero_copy_only=False)

    def orders(self) -> set[str] | None:
        """The orders that the most dates fit; None if the order makes no difference."""
        first, *others = self.readings.values()
        if all(np.array_equal(first, other, equal_nan=True) for other in others):
            return None
        fits = {order: np.count_nonzero(~np.isnan(each)) for order, each in self.readings.items()}
        return {order for order, count in fits.items() if count == max(fits.values())}

    def offsets(self) -> np.ndarray:
        """The seconds ahead of UTC that each time states; NaN where it states none."""
        ahead = 3600 * self._number("zone_hour") + 60 * self._number("zone_minute")
        behind = pc.equal(self._parts["sign"], "-").to_numpy(zero_copy_only=False)
        stated = self._has("utc") | self._has("sign")
        return np.where(stated, np.where(behind, -ahead, ahead), np.nan)[self._rows]

    def zones(self) -> dict[str | None, np.ndarray]:
        """The rows of each zone's name: "" for none, and None for names that are not known."""
        coded, found = self._parts["zone"].dictionary_encode(), dict[str | None, np.ndarray]()
        for number, name in enumerate(coded.dictionary.to_pylist()):
            try:
                zone = name and ZoneInfo(name).key
            except (KeyError, ValueError, OSError):
                zone = None
            found[zone] = found.get(zone, False) | (coded.indices.to_numpy() == number)
        return {zone: hours[self._rows] for zone, hours in found.items()}
