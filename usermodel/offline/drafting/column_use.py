"""How one column of a log is best used as evidence, or why it is no use."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.engine import by_session, by_user
from usermodel.errors import LogError, quote
from usermodel.events.columns.labels import as_text, is_text, matches, read_ids, read_labels
from usermodel.events.columns.numbers import numbers_if_any
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.tokens import read_tokens
from usermodel.events.export_layouts import Layout
from usermodel.events.values import text_of
from usermodel.learning.completion import seen_states
from usermodel.model.names import loosen, words_of
from usermodel.model.text import UNSPACED_PROSE
from usermodel.model.variable import CATCH_ALL
from usermodel.offline.drafting.key_columns import holds_times, named_as_id
from usermodel.offline.drafting.personal_data import (
    holders,
    named_as_personal,
    names_others,
    personal_form,
    words_name_people,
)

_BINS = 5
_MOST_STATES = 100_000
_MOST_CLASSES = 1000  # whole numbers, beyond which labels are amounts
_CATALOGUE = 0.9  # of a column's cells, whose texts several people have
_THINGS = ("article", "course", "item", "page", "problem", "product", "question", "skill", "sku")
_FEW = 10  # values, up to which each number keeps a state of its own
_STEADY = 0.05  # changes within sessions, as a share of what chance would give
_TELLING = 20  # changes that chance would give, before their lack says anything
_FOLLOWING = 0.1  # of a small log's events, that must follow another to show what lasts
_SHARED = 3  # people that must have a value, or else it identifies them
_MANY = 50  # values, beyond which texts are taken as words
_CROWD = 20  # users, from which `words` keeps no token that came from only one
_ODD = 0.05  # of a column's texts
_LONG = 6  # digits, from which a person's own number is an id or a position
_LIST = r'^\[\s*(\]$|".*"\s*\]$)'  # of texts, in JSON
_FLAG = r"(?i)^\s*(true|false|yes|no|y|n|0|1)\s*$"


class ColumnUse(NamedTuple):
    """A variable's `keys`, its `size` and a remark; or with no keys, why there is no variable.

    A `steady` column hardly ever changes within a session.
    """

    keys: dict[str, Any] | None
    remark: str
    size: int = 0
    steady: bool = False
    scattered: bool = False  # it is left out only because its values are so many

    @property
    def words(self) -> bool:
        return (self.keys or {}).get("kind") == "words"


_IDENTIFIES = ColumnUse(None, "its values tell people apart")


class Appraiser:
    def __init__(self, reader: Reader, session_gap: float, layout: Layout) -> None:
        self.log, self.decimal, skeleton = reader.log, reader.keys.decimal, reader.skeleton
        self.private = tuple(f"{name.casefold()}." for name in layout.private)
        self.naming, self.timed = layout.naming, "time" in reader.key_columns
        self.users = int(np.count_nonzero(np.bincount(skeleton.users)))
        user = reader.key_columns.get("user")
        self.user_ids = as_text(read_labels(self.log, user).distinct) if user else None
        sessions = by_session(skeleton, by_user(skeleton), session_gap)
        self.before, self.people = sessions.before(), skeleton.users
        self.sessions = np.empty(len(self.log), np.int64)
        self.sessions[sessions.rows] = np.cumsum(sessions.steps() == 0) - 1
        if self.users < 2:  # with one user, sessions stand in for people
            self.people = self.sessions

    def cue(self, column: str, acts: bool) -> ColumnUse:
        """`acts` marks the action, which is a set of names whatever it looks like."""
        try:
            codes, empty = read_ids(self.log, column)
        except LogError as error:
            if error.rows is None:
                return ColumnUse(None, "it holds lists")
            return ColumnUse(
                None, f"{len(error.rows):,} of its cells are too long, errors or not text"
            )
        counts = np.bincount(codes[~empty])
        distinct = int(np.count_nonzero(counts))
        if distinct < 2 or column.startswith("(column") or not column.strip():
            return ColumnUse(None, "it has " + ("no name" if distinct > 1 else "one value or none"))
        values = read_labels(self.log, column).distinct[: len(counts)]
        if not acts and holds_times(self.log, column):
            return ColumnUse(None, "it holds times")
        if what := self.personal(column):
            return ColumnUse(None, f"it holds {what}")
        held = holders(codes[~empty], self.people[~empty], len(counts))
        mostly_own = counts[held == 1].sum() > counts.sum() / 2 and self.users > 1
        if self.naming and (names := matches(as_text(values), self.naming)).any():
            kept = (held > (self.users >= _FEW)) & ~names
            return self._some_states(values, kept, "a value that names a person gets no state")
        if acts:
            return self._states(values, counts, held, guarded=mostly_own)
        steady, personal = self._steady(codes, empty, counts), self._constant(codes, empty)
        if not _names_things(column) and (numeric := self._binned(column, distinct)):
            digits = pc.utf8_length(pc.replace_substring_regex(as_text(values), r"\D|0+$", ""))
            if personal and mostly_own and np.nanmedian(digits.to_numpy(False)) >= _LONG:
                return _IDENTIFIES
            if not self.timed and self._rises(column):
                return ColumnUse(None, "it only rises, as a clock does; if it is one, set `time`")
            return numeric._replace(steady=steady)
        people = int(self.people.max()) + 1
        few_each = people >= _FEW and distinct <= min(2 * people, counts.sum() / 2)
        rare = counts[held < min(_SHARED, people)].sum() > counts.sum() / 2
        if ((steady or few_each) and rare) or (personal and mostly_own):
            return _IDENTIFIES
        if personal and words_of(column) == ["name"]:
            return _IDENTIFIES
        if matches(as_text(values), r'^\[\s*\{\s*"').any():
            return ColumnUse(None, "it holds lists of objects")
        lists = matches(as_text(values), _LIST).any()
        many = distinct > min(_MANY, counts.sum() / 2)
        catalogue = people >= _FEW and counts[held > 1].sum() >= _CATALOGUE * counts.sum()
        if not steady and (lists or (many and not catalogue)) and _wordy(values, counts):
            if self.users > 1 and words_name_people(read_tokens(self.log, column), self.people):
                return _IDENTIFIES
            return ColumnUse({"kind": "words"}, "free text, paths or lists")
        if lists:  # which a live event gives as lists, and so not as states
            return ColumnUse(None, "it holds lists")
        if distinct > _MOST_STATES or (distinct > _FEW and distinct > counts.sum() / 2):
            return ColumnUse(None, f"its {distinct:,} values look like ids", scattered=True)
        if mostly_own and counts.sum() >= _TELLING:
            return _IDENTIFIES
        return self._states(values, counts, held, guarded=True)._replace(steady=steady)

    def answer(self, column: str, acts: bool) -> ColumnUse:
        """For a column that is to be predicted: a number, or else a set of names."""
        use = self.cue(column, acts=True)
        if not (acts or self.personal(column)) and self.amounts(column):
            return ColumnUse({"kind": "gaussian"}, "a number; lognormal or poisson may suit it too")
        if use.keys is None:
            raise LogError(
                f"{self.log.name}: {quote(column)} cannot be predicted, as {use.remark}."
            )
        return use

    def filled(self, column: str) -> int:
        """How many rows have a value."""
        return int(np.count_nonzero(~read_ids(self.log, column)[1]))

    def follow_on(self, columns: Sequence[str]) -> bool:
        """Whether enough events with one of these come after another in their session."""
        empty = np.all([read_ids(self.log, column)[1] for column in columns], axis=0)
        sessions = self.sessions[~empty]
        later = len(sessions) - np.count_nonzero(np.bincount(sessions))
        return bool(later >= min(_TELLING, _FOLLOWING * len(sessions)))

    def spread_evenly(self, column: str) -> bool:
        """Whether sessions' first and last events have values about as often as the others."""
        filled = ~read_ids(self.log, column)[1]
        first, last = self.before < 0, np.ones(len(filled), bool)
        last[self.before[~first]] = False
        return bool(min(filled[first].mean(), filled[last].mean()) >= filled.mean() / 2)

    def personal(self, column: str) -> str | None:
        """What the column holds, if its name or the form of its values is personal."""
        if f"{column.casefold()}.".startswith(self.private):
            return "details of people"
        values = as_text(read_labels(self.log, column).distinct).drop_null()
        if matches(values, _FLAG).all():
            return None
        if what := named_as_personal(column):
            return what
        if names_others(column, values):
            return "names"
        worded = values.filter(pa.array(matches(values, r"\pL.{2}"), pa.bool_()))
        if self.user_ids is not None and 2 * pc.is_in(worded, self.user_ids).true_count > len(
            worded
        ):
            return "users' ids"
        # In a large log, the odd address in free text is one user's, and so gets no token.
        texts = len(values) > _MANY and _wordy(values, np.ones(len(values)))
        return personal_form(column, values, _ODD if texts and self.users >= _CROWD else 0)

    def _states(
        self, values: pa.Array, counts: np.ndarray, held: np.ndarray, guarded: bool
    ) -> ColumnUse:
        """A state for each value. If `guarded`, a value that only one person has gets none."""
        distinct = int(np.count_nonzero(counts))
        if not (guarded and self.users >= _FEW and (held == 1).any()):
            example = text_of(values[np.lexsort([counts, held])[-1]].as_py()).strip()[:30]
            return ColumnUse({}, f"{distinct:,} values, such as {example!r}", distinct + 1)
        return self._some_states(values, held > 1, "a value that only one person has gets no state")

    def _some_states(self, values: pa.Array, kept: np.ndarray, remark: str) -> ColumnUse:
        """A state for each value that is `kept`, and a catch-all for the rest."""
        shared = seen_states(Counter(map(text_of, values.filter(pa.array(kept)).to_pylist())))
        if not shared or len(shared) > _MOST_STATES:
            return _IDENTIFIES
        states = [state for state in shared if loosen(state) != CATCH_ALL]
        keys = {"states": [*states, CATCH_ALL], "otherwise": CATCH_ALL}
        return ColumnUse(keys, remark, len(states) + 1)

    def _rises(self, column: str) -> bool:
        """Whether its numbers go up, by uneven steps, from nearly every event to the next."""
        numbers = np.asarray(numbers_if_any(self.log, column, self.decimal))
        steps = (numbers - numbers[self.before])[self.before >= 0]
        return len(np.unique(steps[steps > 0])) > _FEW and bool((steps > 0).mean() > 0.9)

    def _binned(self, column: str, distinct: int) -> ColumnUse | None:
        """Bins, if it holds more than two numbers. Then a value that is new still says much."""
        numbers = numbers_if_any(self.log, column, self.decimal) if distinct > 2 else None
        if numbers is None or not len(numbers := numbers[np.isfinite(numbers)]):
            return None
        if distinct <= _FEW and len(values := np.unique(numbers)) > 1:
            edges = [float(f"{edge:.15g}") for edge in values[:-1] / 2 + values[1:] / 2]
            return ColumnUse(
                {"bins": sorted(set(edges))}, "one for each value in the log", len(values)
            )
        low, middle, high = np.quantile(numbers, [0, 0.5, 1])
        return ColumnUse(
            {"bins": _BINS}, f"quantiles; {low:g} to {high:g}, with median {middle:g}", _BINS
        )

    def amounts(self, column: str) -> ColumnUse | None:
        """Bins for labels that are measured. Whole numbers name classes, unless they are many."""
        distinct = len(read_labels(self.log, column).distinct)
        numbers = numbers_if_any(self.log, column, self.decimal) if distinct > _FEW else None
        if numbers is None or _names_things(column):
            return None
        measured = (
            np.nan_to_num(numbers, posinf=0, neginf=0) % 1
        ).any() or distinct > _MOST_CLASSES
        return self._binned(column, distinct) if measured else None

    def _steady(self, codes: np.ndarray, empty: np.ndarray, counts: np.ndarray) -> bool:
        pairs = (self.before >= 0) & ~empty & ~empty[self.before]
        by_chance = pairs.sum() * (1 - ((counts / counts.sum()) ** 2).sum())
        changes = np.count_nonzero(pairs & (codes != codes[self.before]))
        return bool(by_chance >= _TELLING and changes < _STEADY * by_chance)

    def _constant(self, codes: np.ndarray, empty: np.ndarray) -> bool:
        """Whether each of several users keeps to one value, or nearly."""
        rows = np.flatnonzero(~empty)
        owners = self.people[rows]
        values = holders(owners, codes[rows], 0)
        return (
            self.users > 1 and len(rows) >= 2 * values.sum() and np.median(values[values > 0]) == 1
        )


def _names_things(column: str) -> bool:
    """Whether its name says that any numbers in it are ids."""
    return named_as_id(column) or any(word in _THINGS for word in words_of(column)[-1:])


def _wordy(texts: pa.Array, counts: np.ndarray) -> bool:
    """Whether most cells have words, parted by spaces, slashes or a list's marks, or unspaced."""
    if not is_text(texts):
        return False
    wordy = matches(texts, r"\pL") & matches(texts, rf'\S\s+\S|/|^\["|{UNSPACED_PROSE}')
    return bool(counts[wordy].sum() > counts.sum() / 2)
