"""One column of a log as labels, numbers or tokens."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import quote
from usermodel.events.log import Log
from usermodel.events.values import NOT_A_NUMBER
from usermodel.model.kinds.words import tokens


class Labels(NamedTuple):
    """A column's distinct values, and which of them each row has. An empty cell has the last."""

    numbers: np.ndarray
    distinct: pa.Array

    def values(self) -> list[Any]:
        return [*self.distinct.to_pylist(), None]

    def first_row(self, number: int) -> int:
        return int((self.numbers == number).argmax())


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def read_labels(log: Log, column: str) -> Labels:
    array = log.arrow(column)
    if pa.types.is_null(array.type):
        return Labels(np.zeros(len(array), np.int32), pa.array([], pa.string()))
    coded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    numbers, distinct = coded.indices.cast(pa.int32()), coded.dictionary
    if pa.types.is_string_view(distinct.type):
        distinct = distinct.cast(pa.large_string())
    return Labels(numbers.fill_null(len(distinct)).to_numpy(), distinct)


def read_ids(log: Log, column: str) -> tuple[np.ndarray, np.ndarray]:
    """A label for each row, and which rows are empty. All empty cells share a label."""
    numbers, distinct = read_labels(log, column)
    empty = distinct.is_null(nan_is_null=True)
    if is_text(distinct):
        empty = pc.or_kleene(empty, pc.equal(pc.utf8_trim_whitespace(distinct), ""))
    empty = np.append(empty.to_numpy(zero_copy_only=False), True)
    rows = empty[numbers] if empty[:-1].any() else numbers == len(distinct)
    return np.where(rows, np.int32(len(distinct)), numbers), rows


def trimmed(array: pa.Array, empty: tuple[str, ...] = ("",)) -> pa.Array:
    """Text without outer spaces, and null where it is one of the `empty` words."""
    array = pc.utf8_trim_whitespace(array)
    return pc.if_else(pc.is_in(pc.utf8_lower(array), pa.array(empty, array.type)), None, array)


def undictionaried(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return array.dictionary.cast(pa.large_string()).take(array.indices)
    return array


def first_failure(array: pa.Array, target: pa.DataType) -> int:
    """The first entry that cannot be cast, given that one cannot."""
    low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            array[low:middle].cast(target)
            low = middle
        except pa.ArrowException:
            high = middle
    return low


def as_floats(array: pa.Array) -> np.ndarray:
    return np.array(array.cast(pa.float64(), safe=False).fill_null(np.nan))


def read_numbers(log: Log, column: str) -> np.ndarray:
    """Floats, with NaN for an empty cell."""
    array = undictionaried(log.arrow(column))
    if pa.types.is_duration(array.type):
        return array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    array = trimmed(array, NOT_A_NUMBER) if is_text(array) else array
    try:
        return as_floats(array)
    except pa.ArrowException:
        row = first_failure(array, pa.float64())
        problem = f"{quote(array[row].as_py())} in the column {quote(column)} is not a number."
        raise log.error(row, f"{problem} Write it as in 1234.5, or leave it empty.") from None


class Tokens(NamedTuple):
    """Distinct texts as tokens: text `n` has `words[numbers[starts[n]:starts[n + 1]]]`."""

    texts: np.ndarray  # the text of each row
    starts: np.ndarray
    numbers: np.ndarray
    words: list[str]


def read_tokens(log: Log, column: str) -> Tokens:
    labels = read_labels(log, column)
    each = [[] if text is None or text != text else tokens(str(text)) for text in labels.values()]
    lists = pa.array(each, pa.large_list(pa.large_string()))
    coded = lists.flatten().dictionary_encode()
    numbers = coded.indices.to_numpy()
    return Tokens(labels.numbers, lists.offsets.to_numpy(), numbers, coded.dictionary.to_pylist())
