"""A column as numbers, with a decimal point or a decimal comma."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote
from usermodel.events.columns import as_floats, is_text, matches, trimmed, undictionaried
from usermodel.events.log import Log
from usermodel.events.values import NOT_A_NUMBER

_OTHER = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    """A number with this decimal mark, whose thousands may be set off by the other or by spaces."""
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER[decimal]} \x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"(?i)^[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf(inity)?)$"


def decimal_marks(array: pa.Array) -> set[str] | None:
    """The marks that the column's numbers could have; None if it shows neither."""
    if not is_text(array) or not pc.any(pc.match_substring_regex(array, "[.,]")).as_py():
        return None
    array = trimmed(array, NOT_A_NUMBER)
    fits = {mark: matches(array, _pattern(mark)).sum() for mark in _OTHER}
    return {mark for mark, count in fits.items() if count == max(fits.values())}


def read_numbers(log: Log, column: str, decimal: str | None = None) -> np.ndarray:
    """Floats, with NaN for an empty cell. By default a point is decimal unless commas must be."""
    array = undictionaried(log.arrow(column))
    if pa.types.is_duration(array.type):
        return array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.string())
    if not is_text(array):
        return as_floats(array)
    if decimal != ",":
        try:
            return as_floats(array)
        except pa.ArrowInvalid:
            pass
    array = pc.replace_substring(trimmed(array, NOT_A_NUMBER), "\N{MINUS SIGN}", "-")
    marks = {decimal} if decimal else decimal_marks(array) or {"."}
    if len(marks) > 1 and (doubtful := matches(array, r"^[+-]?\d+,\d+$")).any():
        example = f"{quote(array[doubtful.argmax()])} in the column {quote(column)}"
        raise log.error(
            doubtful, f'{example} could be a fraction or thousands. Set `decimal` to "," or ".".'
        )
    mark = max(marks)
    if (
        wrong := ~matches(array, _pattern(mark)) & array.is_valid().to_numpy(zero_copy_only=False)
    ).any():
        problem = f"{quote(array[wrong.argmax()])} in the column {quote(column)} is not a number."
        raise log.error(wrong, f"{problem} Write it as in 1234{mark}5, or leave it empty.")
    bare = pc.replace_substring_regex(array, rf"[{_OTHER[mark]} \x{{a0}}\x{{202f}}]", "")
    return as_floats(pc.replace_substring(bare, ",", "."))


def numbers_if_any(log: Log, column: str, decimal: str | None) -> np.ndarray | None:
    """None for a column of other things. Numbers with a few faults among them are an error."""
    try:
        return read_numbers(log, column, decimal)
    except LogError as error:
        filled = len(log) - log.arrow(column).null_count
        if len(() if error.rows is None else error.rows) < 0.1 * filled or "`decimal`" in str(
            error
        ):
            raise
        return None
