"""Which of a log's columns are its user, session, time, event id, goal and action."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.errors import LogError, listing, quote
from usermodel.events.columns.labels import (
    as_floats,
    as_text,
    is_text,
    matches,
    read_ids,
    read_labels,
    undictionaried,
)
from usermodel.events.columns.preparation import is_plain, with_finer_id
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.repeats import Repeats
from usermodel.events.columns.times import date_orders, read_times
from usermodel.events.export_layouts import Layout, layout_of
from usermodel.events.log import Log
from usermodel.events.time_units import COMPACT, unix_seconds
from usermodel.events.usual_names import FLAG, KEYS, PEOPLE, usual
from usermodel.model.names import words_of
from usermodel.model.schema import NO_COLUMN, LogKeys
from usermodel.offline.drafting.personal_data import holders

_ID_WORDS = ("id", "uuid", "guid")
_RECENT = 1e9, 2.5e9  # Unix seconds, from 2001 to 2049
_SAMPLE = 200
_FEW = 10  # values, below which a column may name kinds of people
_KINDS = ("account", "client", "customer", "guest", "login", "member", "subject", "subscriber")
_FRACTION = r"^\s*\D?[-+]?[\d, ]*[.,]\d{1,8}\s*\D?\s*$"
_PERSON = rf"(?i)^(mailto:)?[^@\s]+@[^@\s]+\.\pL+$|^({PEOPLE})[ _#:-]*\d+$"
_NOBODY = r"(?i)^\s*(anonymous|anon|guest|unknown|undefined|null|none|nan?|n/a|\(not set\)|-1?)\s*$"
_NO_LAYOUT = Layout("", (), (), (), ())


def named_as_id(column: str) -> bool:
    return words_of(column)[-1] in _ID_WORDS


def holds_times(log: Log, column: str) -> bool:
    """Whether the first values are dates, or Unix times of this age."""
    try:
        sample = undictionaried(log.arrow(column).drop_null()[:_SAMPLE])
        if not len(sample) or named_as_id(column) or pa.types.is_boolean(sample.type):
            return False
        if pa.types.is_timestamp(sample.type) or pa.types.is_date(sample.type):
            return True
        if matches(as_text(sample), COMPACT).all():
            return True
        if is_text(sample) and not matches(sample, r"^\s*[\d.]+\s*$").all():
            read_times(Log(pa.table({"time": sample})), "time", LogKeys())
            return not matches(sample, r"^\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$").any()
        seconds = unix_seconds(as_floats(sample), None)
    except (LogError, pa.ArrowException) as error:
        return "`dates`" in str(error)
    return bool(((seconds > _RECENT[0]) & (seconds < _RECENT[1])).all())


def splits(labels: np.ndarray, others: np.ndarray) -> bool:
    """Whether some label's rows have more than one of the other labels."""
    return bool((holders(labels, others, 0) > 1).any())


class Guesser:
    """Finds the keys by the log's layout, else by their usual names, else by their values."""

    def __init__(self, log: Log) -> None:
        self.log, self.layout = log, layout_of(log.columns) or _NO_LAYOUT
        self.columns = [column for column in log.flat_columns() if is_plain(log, column)]
        self.action = next(iter(self._named("action", self.layout.action)), None)
        self.ids = self._named("id", self.layout.id)
        self.doubtful: list[str] = []  # columns that `keys` passed over, though they may be people

    def _named(self, key: str, known: Iterable[str]) -> list[str]:
        """The columns that have any values, among the layout's and those with usual names."""
        found = [*filter(None, map(self.log.find, known)), *usual(key, self.columns)]
        return [c for c in dict.fromkeys(found) if c in self.columns and len(self.values(c))]

    def values(self, column: str) -> pa.Array:
        """The distinct values, as text."""
        return as_text(read_labels(self.log, column).distinct).drop_null()

    def _is_full(self, column: str) -> bool:
        return not read_ids(self.log, column)[1].any()

    def goal(self) -> str | None:
        """In a tool's export, a nested `label` or `target` is only a detail of the event."""
        found = self._named("goal", ())
        if self.layout.name:
            found = [c for c in found if words_of(c)[-1] not in ("label", "target")]
        return next(iter(found), None)

    def keys(
        self, given: dict[str, Any], others: Sequence[str | None], questions: bool
    ) -> dict[str, Any]:
        """The `log:` keys but for the event id: those given, and a guess at the rest.

        The `others` are no user. With no time or session, `questions` stand alone, whoever asks.
        """
        keys = dict(given)
        if "session" not in keys:
            keys["session"] = self._session()
        if "time" not in keys:
            keys["time"] = self._time()
        if self.layout.year_last and "dates" not in keys and (time := self.log.find(keys["time"])):
            keys |= self._dates(time)
        if "user" not in keys:
            taken = {
                *others,
                self.action,
                *self.ids,
                *(self.log.find(keys[key]) for key in KEYS[1:]),
            }
            alone = questions and keys["session"] == keys["time"] == NO_COLUMN
            users = self._users([column for column in self.columns if column not in taken], alone)
            keys["user"] = users[0] if len(users) == 1 else users
        return {key: keys[key] for key in LogKeys.model_fields if key in keys}

    def _session(self) -> str:
        for column in self._named("session", self.layout.session):
            values = self.values(column)
            counts_rows = words_of(column)[-1] == "sequence" and self._counts_up(column)
            if not (counts_rows or matches(values, FLAG).all()):
                return column
        return NO_COLUMN

    def _counts_up(self, column: str) -> bool:
        labels = read_ids(self.log, column)[0]
        return bool(np.count_nonzero(np.diff(labels)) > 0.9 * (len(labels) - 1))

    def _time(self) -> str:
        """A usual name; or else, of the columns with a time in every row, the finest."""
        named = self._named("time", self.layout.time)
        named = [column for column in named if matches(self.values(column), r"\d").any()]
        full = [c for c in self.columns if holds_times(self.log, c) and self._is_full(c)]
        counts = {column: len(self.values(column)) for column in (*named, *full)}
        finest = max((counts[column] for column in full), default=0)
        # A column that changes seldom is a date of birth or of joining.
        for column in named:
            sure = column.casefold() in ("time", "timestamp") or column in self.layout.time
            if self._is_full(column) and (sure or counts[column] > finest / 3):
                return column
        fine = [column for column in full if counts[column] > 0.9 * finest]
        if fine and (named or finest > len(self.log) / 10):
            return fine[0]
        return named[0] if named else NO_COLUMN

    def _dates(self, time: str) -> dict[str, str]:
        """Of day first and month first, the order that fits; or that keeps the log shortest."""
        orders = sorted((date_orders(self.log.arrow(time), LogKeys()) or set()) - {"year-first"})
        spans = [np.ptp(read_times(self.log, time, LogKeys(dates=order))) for order in orders]  # type: ignore[arg-type]
        return {"dates": orders[int(np.argmin(spans))]} if orders else {}

    def _users(self, columns: list[str], alone: bool) -> list[str]:
        """The user's column and its fallbacks. It stops if that might pool people."""
        known = [column for column in map(self.log.find, self.layout.user) if column in columns]
        named = [c for c in self._named("user", known) if c in columns and not self._names_kinds(c)]
        if not named:
            return [self._user_by_values(columns, alone)]
        # One value for everyone, or one such as "anonymous" for many, says nothing of who it is.
        vague = [column for column in named if self._is_vague(column, named)]
        users = [column for column in named if column not in vague]
        if self.layout.name and any(column in users for column in known):
            # Another file of the export may need the fallbacks that this one does not.
            users = [name for name in self.layout.user if self.log.find(name) not in vague]
        elif users and self._is_full(users[0]):
            users = [self._finest(users)]
        elif self._numbers_clash(users):
            raise self._doubt("the user's column has gaps, and the others reuse its ids", users)
        found = [column for column in map(self.log.find, users) if column]
        if vague and np.all([read_ids(self.log, column)[1] for column in found], axis=0).any():
            raise self._doubt(f"{quote(vague[0])} has one value for many people", named)
        return self._without_namesakes(users)

    def _finest(self, users: list[str]) -> str:
        """The likeliest, unless it is a group, such as a customer's id beside its employees'."""
        best, *others = users
        if "user" in "".join(words_of(best)) or "distinct" in words_of(best):
            return best
        for other in others:
            if self._is_full(other) and re.search(f"{PEOPLE}|email", other.casefold()):
                ours, theirs = (read_ids(self.log, column)[0] for column in (best, other))
                if splits(ours, theirs) and splits(theirs, ours):
                    raise self._doubt("two columns name different people", [best, other])
                best = other if splits(ours, theirs) else best
        return best

    def _numbers_clash(self, users: list[str]) -> bool:
        """Whether a fallback would give someone the number of an unrelated user."""
        if len(users) < 2:
            return False
        first, second = (as_text(self.log.arrow(column)) for column in users[:2])
        if pc.all(pc.equal(first, second)).as_py():  # the same ids, under two names
            return False
        taken = second.filter(pc.and_(first.is_null(), pc.is_in(second, first, skip_nulls=True)))
        return bool(matches(taken, r"^\d+$").any())

    def _names_kinds(self, column: str) -> bool:
        """Whether a column such as `customer` holds flags, or words such as "new" and "regular"."""
        values = self.values(column)
        if matches(values, FLAG).all():
            return True
        words = not matches(values, r"[\d@]|\pL \p{Lu}").any()
        return words_of(column)[-1] in _KINDS and len(values) < _FEW and words

    def _nobody(self, column: str) -> np.ndarray:
        """Which rows have a placeholder for a person. Beside a user 1 or 2, 0 is a user too."""
        cells = as_text(self.log.arrow(column))
        counts_from_zero = matches(self.values(column), r"^\s*[12]\s*$").any()
        return matches(cells, _NOBODY) | (matches(cells, r"^\s*0\s*$") & ~counts_from_zero)

    def _is_vague(self, column: str, others: Collection[str]) -> bool:
        """Whether one of its values stands for people whom another column tells apart."""
        constant = len(self.values(column)) == 1 and self._is_full(column)
        lumped = self._nobody(column) | constant
        for other in (other for other in others if other != column):
            labels, empty = read_ids(self.log, other)
            if len(np.unique(labels[lumped & ~empty & ~self._nobody(other)])) > 1:
                return True
        return False

    def _without_namesakes(self, users: list[str]) -> list[str]:
        """The same, with the layout's finer id if it shows that people share a name."""
        finer = self.layout.finer_id
        if finer is None or finer.coarse not in users:
            return users
        log = with_finer_id(self.log, finer)
        if not (log.find(finer.name) and (coarse := log.find(finer.coarse))):
            return users
        (ids, empty), names = read_ids(log, finer.name), read_ids(log, coarse)
        named = ~empty & ~names[1] & ~self._nobody(coarse)
        if not splits(names[0][named], ids[named]):
            return users
        place = users.index(finer.coarse)
        return [*users[:place], finer.name, *users[place:]]

    def _holds_sentences(self, column: str) -> bool:
        """Whether many of its values have more words than a name does."""
        return bool(matches(self.values(column), r"^\s*(\S+\s+){4}\S").mean() > 1 / 3)

    def _user_by_values(self, columns: list[str], alone: bool) -> str:
        possible = [c for c in columns if self._could_be_people(c) and not self._holds_sentences(c)]
        plain = [column for column in possible if matches(self.values(column), _PERSON).all()]
        if len(plain) == 1 and self._is_full(plain[0]):
            return plain[0]
        possible = [c for c in possible if c in plain or not usual("kind", [c])]
        if alone and not plain and all(len(self.values(column)) < _FEW for column in possible):
            self.doubtful = possible
        elif possible:
            possible.sort(key=lambda column: (column not in plain, not named_as_id(column)))
            raise self._doubt("no column has a user's usual name", possible)
        return NO_COLUMN

    def _could_be_people(self, column: str) -> bool:
        values = self.values(column)
        if matches(values, _PERSON).all() and len(values) > 1:
            return True
        measured = matches(values, _FRACTION).any() and not named_as_id(column)
        if not 1 < len(values) < len(self.log) or measured or matches(values, FLAG).all():
            return False
        # Ids of ten digits look like Unix times.
        return not holds_times(self.log, column) or bool(matches(values, r"^\d+$").all())

    def _doubt(self, cause: str, possible: list[str]) -> LogError:
        return LogError(
            f"{self.log.name}: cannot tell who did what, as {cause}. Set `user` to the "
            f"column that tells people apart, which could be {listing(possible)}; or set it to "
            f"{NO_COLUMN} if all the rows are one person's."
        )

    def event_id(self, reader: Reader, cues: Collection[str]) -> str | None:
        """The first column for event ids whose repeats are all retries."""
        skeleton = reader.skeleton
        actions = [self.action] if self.action in cues else []
        details = [*cues, *filter(None, [reader.key_columns.get("session")])]
        for column in self.ids:
            repeats, (ids, empty) = (
                Repeats.of(self.log, column, skeleton),
                read_ids(self.log, column),
            )
            # A counter starts again for each user or device, though this log may not show it.
            shared = len(np.unique(ids[~empty])) < np.count_nonzero(~empty) - len(repeats.rows)
            counts = matches(self.values(column), r"^\s*\d+\s*$").all()
            if counts and (shared or repeats.at_other_times(skeleton).sum() > len(ids) / 10):
                continue
            if not repeats.clashes(self.log, skeleton, actions, details):  # type: ignore[arg-type]
                return column
        return None
