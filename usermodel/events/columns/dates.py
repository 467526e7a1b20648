"""Times written as text, in the forms that people and their tools write.

Each is split into a date, a time of day and a zone. Each distinct date is read once.
"""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events.columns.labels import as_floats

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


class WrittenTimes:
    """`readings` holds, for each order of day and month, the local seconds; NaN where it fails."""

    def __init__(self, texts: pa.Array) -> None:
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
        self.readings = {
            order: 86400.0 * np.array([_day(t, order) for t in distinct])[numbers] + clock
            for order in ORDERS
        }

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
        return np.where(
            self._has("utc") | self._has("sign"), np.where(behind, -ahead, ahead), np.nan
        )

    def zones(self) -> dict[str | None, np.ndarray]:
        """The rows of each zone's name: "" for none, and None for names that are not known."""
        coded, found = self._parts["zone"].dictionary_encode(), dict[str | None, np.ndarray]()
        for number, name in enumerate(coded.dictionary.to_pylist()):
            try:
                zone = name and ZoneInfo(name).key
            except (KeyError, ValueError, OSError):
                zone = None
            found[zone] = found.get(zone, False) | (coded.indices.to_numpy() == number)
        return found
