"""A column as numbers, with a decimal point or a decimal comma."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote
from usermodel.events import notation
from usermodel.events.columns import as_floats, is_text, matches, trimmed, undictionaried
from usermodel.events.log import Log
from usermodel.events.notation import MARKS, NOT_A_NUMBER

_SAMPLE = 1000


def _bare(array: pa.Array) -> pa.Array:
    array = pc.replace_substring(trimmed(array, NOT_A_NUMBER), "\N{MINUS SIGN}", "-")
    return pc.replace_substring_regex(array, notation.SPACED_SIGN, "", max_replacements=1)


def _fitting_marks(bare: pa.Array) -> set[str]:
    fits = {mark: matches(bare, notation.pattern(mark)).sum() for mark in MARKS}
    return {mark for mark, count in fits.items() if count == max(fits.values())}


def _cast(texts: pa.Array, mark: str) -> np.ndarray | None:
    """The floats, if every text is a plain number with this decimal mark."""
    if mark == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        as_floats(texts[:_SAMPLE])  # failing on a whole column is slow
        return as_floats(texts)
    except pa.ArrowInvalid:
        return None


def decimal_marks(array: pa.Array) -> set[str] | None:
    """The marks that the column's numbers could have; None if it shows neither."""
    if not is_text(array):
        return None
    if (
        len(marks := _fitting_marks(_bare(array[:_SAMPLE]))) == 1
        and _cast(array, *marks) is not None
    ):
        return marks
    shown = pc.any(pc.match_substring_regex(array, "[.,]")).as_py()
    return _fitting_marks(_bare(array)) if shown else None


def read_numbers(log: Log, column: str, decimal: str | None = None) -> np.ndarray:
    """Floats, with NaN for an empty cell. By default a point is decimal unless commas must be."""
    array = undictionaried(log.arrow(column))
    if pa.types.is_duration(array.type):
        return array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.string())
    if not is_text(array):
        return as_floats(array)
    if (numbers := _cast(array, decimal or ".")) is not None:
        return numbers
    bare = _bare(array)
    marks = {decimal} if decimal else _fitting_marks(bare)
    if len(marks) > 1 and (doubtful := matches(bare, notation.EITHER)).any():
        raise log.error(doubtful, notation.ambiguous(array[doubtful.argmax()], column))
    mark, filled = max(marks), bare.is_valid().to_numpy(zero_copy_only=False)
    if (wrong := ~matches(bare, notation.pattern(mark)) & filled).any():
        raise log.error(wrong, notation.unreadable(array[wrong.argmax()], column, mark))
    bare = pc.replace_substring_regex(bare, notation.separators(mark), "")
    return as_floats(pc.replace_substring(bare, ",", ".")) / _divisors(log, column, array)


def _divisors(log: Log, column: str, texts: pa.Array) -> np.ndarray:
    """100 for a percentage, and else 1. Amounts in two currencies cannot be compared."""
    signs = pc.extract_regex(texts, f"(?P<sign>{notation.SIGN})").flatten()[0]
    first, *others = signs.drop_null().unique().to_pylist() or [None]
    if others:
        wrong = pc.not_equal(signs, first).fill_null(False).to_numpy(zero_copy_only=False)
        problem = f"the column {quote(column)} mixes {first} and {others[0]}. Give it one unit."
        raise log.error(wrong, problem)
    return np.where(signs.is_valid().to_numpy(zero_copy_only=False) & (first == "%"), 100, 1)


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
