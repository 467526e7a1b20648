"""One column of a log as labels, ids or text."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import quote
from usermodel.events.columns.casts import is_text as is_text
from usermodel.events.columns.casts import to_text
from usermodel.events.columns.spoilt import spoilt_cells, spoilt_problem
from usermodel.events.log import Log
from usermodel.events.values import text_of
from usermodel.model.limits import MAX_TEXT


class Labels(NamedTuple):
    """A column's distinct values, and which of them each row has. An empty cell has the last."""

    numbers: np.ndarray
    distinct: pa.Array

    def values(self) -> list[Any]:
        return [*self.distinct.to_pylist(), None]


def read_labels(log: Log, column: str, states: Collection[str] = (), lists: bool = False) -> Labels:
    """A file's spoilt cells are refused, unless they are among the `states`.

    With `lists`, a cell may be a list, whose label is its JSON text.
    """
    array = log.lists_as_text(column) if lists else log.arrow(column)
    if pa.types.is_null(array.type):
        return Labels(np.zeros(len(array), np.int32), pa.array([], pa.string()))
    coded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    numbers, distinct = coded.indices.cast(pa.int32()), coded.dictionary
    if is_text(distinct) and (pc.max(pc.binary_length(distinct)).as_py() or 0) > MAX_TEXT:
        long = np.append(pc.utf8_length(distinct).to_numpy() > MAX_TEXT, False)
        if (rows := long[numbers.fill_null(len(distinct)).to_numpy()]).any():
            problem = f"the text in {quote(column)} is over the limit of {MAX_TEXT:,} characters."
            raise log.error(rows, f"{problem} Shorten it.")
    labels = Labels(numbers.fill_null(len(distinct)).to_numpy(), distinct)
    if log.files and is_text(distinct) and (spoilt := spoilt_cells(distinct, states)).true_count:
        rows = np.append(spoilt.to_numpy(zero_copy_only=False), False)[labels.numbers]
        if rows.any():
            first = distinct[labels.numbers[rows.argmax()]].as_py()
            raise log.error(rows, spoilt_problem(first, column))
    return labels


def read_ids(log: Log, column: str) -> tuple[np.ndarray, np.ndarray]:
    """A label for each row, and which rows are empty. All empty cells share a label."""
    numbers, distinct = read_labels(log, column)
    empty = distinct.is_null(nan_is_null=True)
    if is_text(distinct):
        empty = pc.or_kleene(empty, pc.equal(pc.utf8_trim_whitespace(distinct), ""))
    empty = np.append(empty.to_numpy(zero_copy_only=False), True)
    rows = empty[numbers] if empty[:-1].any() else numbers == len(distinct)
    return np.where(rows, np.int32(len(distinct)), numbers), rows


def read_users(log: Log, column: str) -> np.ndarray:
    users, empty = read_ids(log, column)
    if empty.any():
        raise log.error(
            empty, "the user is empty. Give every row a user, or name a fallback column."
        )
    return users


def trimmed(array: pa.Array) -> pa.Array:
    """Text without outer spaces, and null where it is empty."""
    array = pc.utf8_trim_whitespace(array)
    return pc.if_else(pc.equal(array, ""), None, array)


def undictionaried(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return array.dictionary.take(array.indices)
    return array


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def as_text(array: pa.Array) -> pa.Array:
    """Values as text, in which 1.0 is "1"; null where they are empty."""
    array = undictionaried(array)
    if pa.types.is_floating(array.type):
        coded = array.dictionary_encode()
        array = pa.array(list(map(text_of, coded.dictionary.to_pylist())), pa.string()).take(
            coded.indices
        )
    texts = to_text(array)
    return pc.if_else(pc.equal(pc.utf8_trim_whitespace(texts), ""), None, texts)


def hash_ids(log: Log, column: str, seed: int = 0) -> np.ndarray:
    """A hash of each row's id, which is the same in every process and for every type of column."""
    from pandas.util import hash_array

    numbers, distinct = read_labels(log, column)
    texts = np.append(as_text(distinct).fill_null("").to_numpy(zero_copy_only=False), "")
    return hash_array(texts, hash_key=f"{seed % 10**16:016}", categorize=False)[numbers]


def as_floats(array: pa.Array) -> np.ndarray:
    return np.array(array.cast(pa.float64(), safe=False).fill_null(np.nan))
