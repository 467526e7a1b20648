"""A column as numbers, with a decimal point or a decimal comma."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, quote
from usermodel.events import notation
from usermodel.events.columns.casts import to_text
from usermodel.events.columns.decimal_marks import SAMPLE, bare, fits, marks_shown
from usermodel.events.columns.labels import as_floats, is_text, matches, undictionaried
from usermodel.events.columns.text_bytes import swapped
from usermodel.events.log import Log

_CONTINENTAL = {",", ";"}  # decimal commas between semicolons, and no decimal point anywhere
_ACCOUNTING = r"^(\([\d.,]+\)|[\d.,]+-)$"  # (1.84) or 1.84-


def _fitting_marks(numbers: pa.Array) -> set[str]:
    counts = fits(numbers)
    return {mark for mark, count in counts.items() if count == max(counts.values())}


def _cast(texts: pa.Array, mark: str) -> np.ndarray | None:
    """The floats, if every text is a plain number with this decimal mark."""
    if mark == ",":
        texts = swapped(texts, ",", ".")  # and a point, which is now a comma, is no number
    try:
        as_floats(texts[:SAMPLE])  # failing on a whole column is slow
        return as_floats(texts)
    except pa.ArrowInvalid:
        return None


def decimal_marks(log: Log, column: str) -> set[str] | None:
    """The marks that the column's numbers could have; None if it shows neither."""
    if not is_text(array := log.arrow(column)):
        return None
    marks = _fitting_marks(bare(array[:SAMPLE]))
    if len(marks) == 1 and _cast(array, *marks) is not None:
        return marks
    if not pc.any(pc.match_substring_regex(array, "[.,]")).as_py():
        return None
    return {"."} if _sure_points(log, cells := bare(array)).any() else _fitting_marks(cells)


def _sure_points(log: Log, cells: pa.Array) -> np.ndarray:
    """Numbers such as 1.234, in each file that shows decimal points and nothing against them."""
    if not log.files:
        return np.zeros(len(cells), bool)
    sure = np.array([marks == {"."} for marks in log.files.marks])
    return matches(cells, notation.POINTED) & sure[log.files.pieces_at(np.asarray(log.rows))]


def has_decimal_commas(log: Log) -> bool:
    """Whether one of its files plainly has, in any column."""
    return bool(log.files and _CONTINENTAL in log.files.marks)


def read_numbers(log: Log, column: str, decimal: str | None = None) -> np.ndarray:
    """Floats, with NaN for an empty cell. By default a point is decimal unless commas must be."""
    array = undictionaried(log.arrow(column))
    if pa.types.is_duration(array.type):
        return array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if pa.types.is_temporal(array.type):
        array = to_text(array)
    if not is_text(array):
        return as_floats(array)
    in_doubt = decimal is None and _points_in_doubt(log, array)
    if not in_doubt and (numbers := _cast(array, decimal or ".")) is not None:
        return numbers
    cells = bare(array)
    mark = decimal or _mark_of(log, column, cells, in_doubt)
    filled = cells.is_valid().to_numpy(zero_copy_only=False)
    if (wrong := ~matches(cells, notation.pattern(mark)) & filled).any():
        raise log.error(wrong, notation.unreadable(array[wrong.argmax()], column, mark))
    cells = pc.replace_substring_regex(cells, notation.separators(mark), "")
    return as_floats(pc.replace_substring(cells, ",", ".")) / _divisors(log, column, array)


def _points_in_doubt(log: Log, texts: pa.Array) -> bool:
    """Whether something beside the column hints that a point may set off thousands."""
    if log.files:
        return any(marks & _CONTINENTAL for marks in log.files.marks)
    if marks_shown([texts]) or not pc.any(pc.match_substring(texts, ".")).as_py():
        return False
    return "," in marks_shown(log.texts())


def _mark_of(log: Log, column: str, cells: pa.Array, in_doubt: bool) -> str:
    """The column's own mark, or else that of the files around it, if they leave no doubt."""
    marks = _fitting_marks(cells)
    shown = set().union(*log.files.marks) if log.files else set()
    if marks == {","} or ("," in marks and shown == _CONTINENTAL):
        if (contrary := _sure_points(log, cells)).any():
            raise log.error(contrary, notation.ambiguous(cells[contrary.argmax()], column))
        return ","
    doubtful = matches(cells, notation.EITHER) & ("," in marks)
    if in_doubt:
        doubtful |= _doubtful_points(log, cells, "," in shown)
    if doubtful.any():
        raise log.error(doubtful, notation.ambiguous(cells[doubtful.argmax()], column))
    return "."


def _doubtful_points(log: Log, cells: pa.Array, commas_elsewhere: bool) -> np.ndarray:
    """Numbers such as 1.234, in each file that hints at decimal commas and has no plain point."""
    pointed = matches(cells, notation.POINTED)
    plain = matches(cells, r"^[^.]*\.[^.]*$") & ~pointed
    if not log.files:
        return pointed & ~plain.any()
    hinting = np.array(
        [
            "," in marks or ("." not in marks and (";" in marks or commas_elsewhere))
            for marks in log.files.marks
        ]
    )
    pieces = log.files.pieces_at(np.asarray(log.rows))
    hinting[pieces[plain]] = False
    return pointed & hinting[pieces]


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
    """None for a column of other things. Numbers with a few faults among them are an error.

    So are numbers whose negatives are written as accountants do, however many those are.
    """
    try:
        return read_numbers(log, column, decimal)
    except LogError as error:
        array = undictionaried(log.arrow(column))
        faults = to_text(array[:0] if error.rows is None else array.take(error.rows))
        filled = len(log) - array.null_count
        negatives = matches(pc.utf8_trim_whitespace(faults), _ACCOUNTING) & (len(faults) < filled)
        if (~negatives).sum() < 0.1 * filled or "`decimal`" in str(error):
            raise
        return None
