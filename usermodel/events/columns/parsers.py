"""How a column of each value type is read from a log, and then coded."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.engine import by_user
from usermodel.errors import LogError
from usermodel.events import values as rules
from usermodel.events.calibration import rank_all
from usermodel.events.columns.labels import Labels, read_labels
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.columns.text_scores import score_column
from usermodel.events.columns.tokens import Tokens, read_tokens
from usermodel.events.columns.vectors import read_vectors
from usermodel.model.text import ScoredTexts, Texts
from usermodel.model.variable import Variable

if TYPE_CHECKING:
    from usermodel.events.columns.reader import Reader


class Parser(NamedTuple):
    """`read` works before states, edges or a vocabulary are known. `Reader.raw` calls it."""

    read: Callable[[Variable, "Reader", str], Any]
    code: Callable[[Variable, "Reader"], Any]


def _read_labels(variable: Variable, reader: "Reader", column: str) -> Labels:
    return read_labels(reader.log, column, variable.states or (), variable.name in reader.copy_keys)


def _read_numbers(variable: Variable, reader: "Reader", column: str) -> np.ndarray:
    return read_numbers(reader.log, column, reader.keys.decimal)


def _read_tokens(variable: Variable, reader: "Reader", column: str) -> Tokens:
    return read_tokens(reader.log, column, variable.split, variable.phrases)


def _read_vectors(variable: Variable, reader: "Reader", column: str) -> np.ndarray:
    return read_vectors(reader.log, column, variable)


def _bins(variable: Variable, reader: "Reader") -> np.ndarray:
    numbers = usable_numbers(variable, reader)
    states = np.searchsorted(np.asarray(variable.bins), numbers, side="right").astype(np.int32)
    if variable.calibrate:
        order, starts = by_user(reader.skeleton)
        ranked = states[order]
        bins = len(np.asarray(variable.bins)) + 1
        rank_all(starts, numbers[order], reader.counted()[order], ranked, bins)
        states[order] = ranked
    states[np.isnan(numbers)] = rules.ABSENT
    states[np.isnan(reader.raw(variable))] = rules.absent_code(variable)
    return states


def usable_numbers(variable: Variable, reader: "Reader") -> np.ndarray:
    """The variable's numbers, checked, with NaN for those outside its range."""
    numbers = reader.raw(variable)
    if variable.range:
        numbers = np.where(rules.outside_range(variable, numbers), np.nan, numbers)
    if (refused := variable.value_type.refuses(numbers)).any():
        row = int(refused.argmax())
        raise reader.log.error(refused, rules.number_problem(variable, f"{numbers[row]:g}"))
    return numbers


def _states(variable: Variable, reader: "Reader") -> np.ndarray:
    labels: Labels = reader.raw(variable)
    values = labels.values()
    states = np.empty(len(values), np.int32)
    for number, value in enumerate(values):
        try:
            states[number] = rules.state_of(variable, value)
        except LogError as error:
            if number in labels.numbers:  # a categorical column may list values that it lacks
                raise reader.log.error(labels.numbers == number, error) from None
    return states[labels.numbers]


def _texts(variable: Variable, reader: "Reader") -> Texts:
    tokens: Tokens = reader.raw(variable)
    vocabulary = pa.array(variable.vocabulary, tokens.words.type)
    numbers = pc.index_in(tokens.words, vocabulary).fill_null(-1).to_numpy()[tokens.numbers]
    starts = np.append(0, np.cumsum(numbers >= 0))[tokens.starts]
    coded = starts[tokens.texts], starts[tokens.texts + 1], numbers[numbers >= 0]
    if variable.meaning:
        return ScoredTexts(*coded, *score_column(variable, tokens, reader.threads))
    return Texts(*coded)


PARSERS = {
    "categories": Parser(_read_labels, _states),
    "bins": Parser(_read_numbers, _bins),
    "numbers": Parser(_read_numbers, usable_numbers),
    "vectors": Parser(_read_vectors, lambda variable, reader: reader.raw(variable)),
    "text": Parser(_read_tokens, _texts),
}
