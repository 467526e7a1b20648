"""How one column of a log is best used as evidence, or why it is no use."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.engine.timeline import by_session, by_user
from usermodel.errors import UserModelError
from usermodel.events.columns import is_text, matches, read_ids, read_labels
from usermodel.events.numbers import numbers_if_any
from usermodel.events.reader import Reader
from usermodel.events.values import text_of
from usermodel.offline.guessing import holds_times, named_as_id

_BINS = 5
_MOST_STATES = 1000
_FEW = 10  # values, up to which each number keeps a state of its own
_STEADY = 0.05  # changes within sessions, as a share of what chance would give
_TELLING = 20  # changes that chance would give, before their lack says anything
_SHARED = 3  # people that must have a value, or else it identifies them


class Use(NamedTuple):
    """A variable's `keys`, its `size` and a remark; or with no keys, why there is no variable.

    A `steady` column hardly ever changes within a session.
    """

    keys: dict[str, Any] | None
    remark: str
    size: int = 0
    steady: bool = False


class Appraiser:
    def __init__(self, reader: Reader, session_gap: float) -> None:
        self.log, self.decimal, skeleton = reader.log, reader.keys.decimal, reader.skeleton
        self.has_user = "user" in reader.key_columns
        sessions = by_session(skeleton, by_user(skeleton), session_gap)
        self.before, self.people = sessions.before(), skeleton.users
        if not skeleton.users.any():  # with one user, sessions stand in for people
            self.people = np.empty(len(self.log), np.int64)
            self.people[sessions.rows] = np.cumsum(sessions.steps() == 0) - 1

    def cue(self, column: str, acts: bool) -> Use:
        """`acts` marks the action, which is a set of names whatever it looks like."""
        try:
            codes, empty = read_ids(self.log, column)
        except UserModelError:
            return Use(None, "it holds lists")
        counts = np.bincount(codes[~empty])
        distinct = int(np.count_nonzero(counts))
        if distinct < 2 or column.startswith("(column") or not column.strip():
            return Use(None, "it has " + ("no name" if distinct > 1 else "one value or none"))
        values = read_labels(self.log, column).distinct[: len(counts)]
        example = text_of(values[counts.argmax()].as_py()).strip()[:30]
        names = Use({}, f"{distinct:,} values, such as {example!r}", distinct + 1)
        if acts:
            return names
        if holds_times(self.log, column):
            return Use(None, "it holds times")
        if named_as_id(column) and not self.has_user:
            return Use(None, "it holds ids, which may be the user's")
        steady = self._steady(codes, empty, counts)
        if not named_as_id(column) and (numeric := self._binned(column, distinct)):
            return numeric._replace(steady=steady)
        people = int(self.people.max()) + 1
        few_each = people >= _FEW and distinct <= min(2 * people, counts.sum() / 2)
        if (steady or few_each) and self._identifies(codes, empty, counts):
            return Use(None, "its values tell people apart")
        many = distinct > min(50, counts.sum() / 2)
        if not steady and (many or example.startswith('["')) and _wordy(values, counts):
            return Use({"kind": "words"}, "free text, paths or lists")
        if distinct > _MOST_STATES or (distinct > _FEW and distinct > counts.sum() / 2):
            return Use(None, f"its {distinct:,} values look like ids")
        return names._replace(steady=steady)

    def _binned(self, column: str, distinct: int) -> Use | None:
        """Bins, if it holds more than two numbers. Then a value that is new still says much."""
        numbers = numbers_if_any(self.log, column, self.decimal) if distinct > 2 else None
        if numbers is None or not len(numbers := numbers[np.isfinite(numbers)]):
            return None
        if distinct <= _FEW and len(values := np.unique(numbers)) > 1:
            edges = [float(f"{edge:.15g}") for edge in values[:-1] / 2 + values[1:] / 2]
            return Use({"bins": sorted(set(edges))}, "one for each value in the log", len(values))
        low, middle, high = np.quantile(numbers, [0, 0.5, 1])
        return Use(
            {"bins": _BINS}, f"quantiles; {low:g} to {high:g}, with median {middle:g}", _BINS
        )

    def amounts(self, column: str) -> Use | None:
        """Bins for labels that are measured. Whole numbers name classes, unless they are many."""
        distinct = len(read_labels(self.log, column).distinct)
        numbers = numbers_if_any(self.log, column, self.decimal) if distinct > _FEW else None
        if numbers is None or named_as_id(column):
            return None
        measured = (np.nan_to_num(numbers, posinf=0, neginf=0) % 1).any() or distinct > _MOST_STATES
        return self._binned(column, distinct) if measured else None

    def _steady(self, codes: np.ndarray, empty: np.ndarray, counts: np.ndarray) -> bool:
        pairs = (self.before >= 0) & ~empty & ~empty[self.before]
        by_chance = pairs.sum() * (1 - ((counts / counts.sum()) ** 2).sum())
        changes = np.count_nonzero(pairs & (codes != codes[self.before]))
        return bool(by_chance >= _TELLING and changes < _STEADY * by_chance)

    def _identifies(self, codes: np.ndarray, empty: np.ndarray, counts: np.ndarray) -> bool:
        held = np.unique(codes[~empty].astype(np.int64) << 32 | self.people[~empty]) >> 32
        return bool(counts[np.bincount(held) < _SHARED].sum() > counts.sum() / 2)


def _wordy(texts: pa.Array, counts: np.ndarray) -> bool:
    """Whether most cells have words, with spaces, slashes or a list's marks between them."""
    if not is_text(texts):
        return False
    wordy = matches(texts, r"\pL") & matches(texts, r'\S\s+\S|/|^\["')
    return bool(counts[wordy].sum() > counts.sum() / 2)
