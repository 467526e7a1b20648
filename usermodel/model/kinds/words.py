"""Free text, as a bag of words and adjacent pairs of words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.jit import kernel
from usermodel.model.file.nested_tables import is_list, read_number
from usermodel.model.kinds.discrete import Proportions
from usermodel.model.kinds.kind import WRITTEN_STRENGTH, LeafKind, Prior, RowPlace, divide_or
from usermodel.model.text import ScoredTexts, keyword
from usermodel.model.value_types import Text
from usermodel.model.variable import Variable

SMOOTHING = 0.1  # imagined occurrences of each token in each row
_SAMPLED_WORDS = 4


class Words(Proportions, LeafKind):
    """A row holds each token's likelihood: a probability if learnt, a ratio if written."""

    value_type = Text()
    default_weight = "auto"
    first_weight = 0.3  # a text's tokens largely repeat each other
    counts_per_event = 20
    starts_from_prior = False  # with no text to learn from, written ratios stay as they are
    table_label = "likelihood"

    def row_size(self, variable: Variable) -> int:
        return len(variable.vocabulary)

    def read_row(self, variable: Variable, written: Any, where: str) -> Any:
        if is_list(written) and len(written) == len(variable.vocabulary):
            return [read_number(value, where) for value in written]
        if not isinstance(written, Mapping):
            raise NetworkError(
                f"{where}: expected keywords with their likelihood ratios, such as {{print: 20}}."
            )
        row = np.ones(len(variable.vocabulary))
        for word, ratio in written.items():
            number = variable.word_numbers.get(keyword(word, variable.split, where))
            if number is None:
                raise NetworkError(f"{where}: {quote(word)} is not in the vocabulary. Add it.")
            row[number] = read_number(ratio, where)
        return row

    def checked(self, table: np.ndarray, place: RowPlace) -> np.ndarray:
        if (wrong := (table < 0).any(axis=-1)).any():
            raise NetworkError(f"{place(wrong)}: a likelihood ratio cannot be negative.")
        return table

    def vague_row(self, variable: Variable, values: Any) -> np.ndarray:
        size, given = len(variable.vocabulary), variable.table is None and variable.strength
        return np.full(size, given / max(size, 1) if given else SMOOTHING)

    def prior(self, variable: Variable, part: str, rows: tuple[int, ...], values: Any) -> Prior:
        """Smoothing for new tokens; the table, which covers the first ones, for the others.

        Written rows are all given one worth, so that their ratios hold and other words stay
        neutral. What a row's tokens leave of it goes to no token.
        """
        counts = np.tile(self.vague_row(variable, values), (*rows, 1))
        table = variable.table
        if table is not None and part in variable.counts:
            worth = variable.counts[part] + counts[..., table.shape[-1] :].sum(axis=-1)
            counts[..., : table.shape[-1]] = table * variable.counts[part][..., None]
        else:
            if table is not None and table.size:
                # A keyword is imagined in every event of its best row, and in proportion elsewhere.
                best = table.reshape(-1, table.shape[-1]).max(axis=0)
                strength = WRITTEN_STRENGTH if variable.strength is None else variable.strength
                counts[..., : len(best)] = table / np.where(best, best, 1) * (strength + SMOOTHING)
            worth = np.full(rows, counts.sum(axis=-1).max())
        return Prior(divide_or(counts, np.asarray(worth)[..., None], 0.0), np.asarray(worth))

    def log_prior(self, table: np.ndarray, prior: Prior) -> float:
        rests = [
            np.maximum(1 - each.sum(axis=-1, keepdims=True), 0) for each in (table, prior.table)
        ]
        return super().log_prior(table, prior) + super().log_prior(
            rests[0], Prior(rests[1], prior.worth)
        )

    def prepare(self, table: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(table.transpose(0, 2, 1), order="C")

    def add_log_likelihood(
        self, values: Any, slots: np.ndarray, prepared: np.ndarray, weight: float, out: np.ndarray
    ) -> None:
        _add_tokens(values.starts, values.ends, values.numbers, slots, prepared, weight, out)
        if isinstance(values, ScoredTexts):
            scores = values.scores.reshape(len(values.scores), len(prepared), out.shape[1])
            _add_scores(values.rows, slots, scores, weight, out)

    def statistics(
        self, values: Any, slots: np.ndarray, table: np.ndarray, posterior: np.ndarray
    ) -> np.ndarray:
        counts = np.zeros((table.shape[0], table.shape[2], table.shape[1]))
        _count_tokens(values.starts, values.ends, values.numbers, slots, posterior, counts)
        return counts.transpose(0, 2, 1)

    def sample(self, variable: Variable, rows: np.ndarray, random: np.random.Generator) -> Any:
        texts = np.full(len(rows), "", dtype=object)
        words = np.array(variable.vocabulary, dtype=object)
        if not len(words):
            return texts
        table = np.asarray(variable.table).reshape(-1, len(words))
        order = np.argsort(rows, kind="stable")
        for events in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1):
            row = table[rows[events[0]]]
            if row.any():
                drawn = random.choice(words, (len(events), _SAMPLED_WORDS), p=row / row.sum())
                texts[events] = [" ".join(some) for some in drawn]
        return texts


@kernel
def _add_tokens(
    starts: np.ndarray,
    ends: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    logs: np.ndarray,
    weight: float,
    out: np.ndarray,
) -> None:
    for event in range(len(starts)):
        for position in range(starts[event], ends[event]):
            row = logs[slots[event], numbers[position]]
            for state in range(len(row)):
                out[event, state] += weight * row[state]


@kernel
def _add_scores(
    rows: np.ndarray, slots: np.ndarray, scores: np.ndarray, weight: float, out: np.ndarray
) -> None:
    for event in range(len(rows)):
        if rows[event] >= 0:
            row = scores[rows[event], slots[event]]
            for state in range(len(row)):
                out[event, state] += weight * row[state]


@kernel
def _count_tokens(
    starts: np.ndarray,
    ends: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    posterior: np.ndarray,
    counts: np.ndarray,
) -> None:
    for event in range(len(starts)):
        for position in range(starts[event], ends[event]):
            row = counts[slots[event], numbers[position]]
            for state in range(len(row)):
                row[state] += posterior[event, state]
