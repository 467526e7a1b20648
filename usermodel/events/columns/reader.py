"""A log's columns, matched to a network's variables and read once each."""

import warnings
from collections.abc import Callable, Collection
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel.engine import Evidence, by_user
from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.columns.identity import OWN_ID, of_type
from usermodel.events.columns.labels import Labels, as_text, read_ids, read_users
from usermodel.events.columns.parsers import PARSERS
from usermodel.events.columns.preparation import unread_keys, with_accounts
from usermodel.events.columns.repeats import Repeats
from usermodel.events.columns.row_order import FILE_RANK, NEWEST_FIRST, tie_ranks
from usermodel.events.columns.times import calendar, read_times
from usermodel.events.columns.unread_keys import changes_results
from usermodel.events.files.chunk import refuse
from usermodel.events.log import Log, Table, reading_for
from usermodel.events.messages import joining_columns
from usermodel.events.usual_names import KEYS, lookalike_problem
from usermodel.events.values import LogWarning, derived_states
from usermodel.model.names import words_of
from usermodel.model.network import Network
from usermodel.model.schema import NO_COLUMN
from usermodel.model.variable import EVIDENCE_ROLES, Variable


class Reader:
    """Raw values by variable, before they meet its states. Hidden variables are not read."""

    def __init__(
        self,
        network: Network,
        source: Table | Log,
        hide: Collection[str] = (),
        report: Callable[[LogError], None] = refuse,
    ) -> None:
        self.log, self.keys, self._report = with_accounts(network, source), network.log, report
        self.network, self.unread_keys = network, unread_keys(network, self.log)
        self.key_columns = {key: c for key in (*KEYS, "id") if (c := self._key_column(key))}
        self._named = {self.log.find(name) for name in reading_for(network).names}
        self.hard: dict[str, str | None] = {}  # None where the variable is derived
        self.soft: dict[str, list[str]] = {}
        self._clocks = {v.name for v in network.variables.values() if v.derive == "time"}
        self.hidden, self.copy_keys = frozenset(hide), network.copy_keys
        for variable in network.variables.values():
            self._match(variable, variable.name in hide)
        wanted = [v for v in network.variables.values() if not (v.derive or v.name in hide)]
        if wanted and not (any(self.hard.values()) or self.soft or network.structure.waits):
            self._lacks(
                f"column for any variable ({listing(network.variables)}). "
                f"Its columns are {listing(self.log.columns)}. Rename them, or use `column:`."
            )
        self._matched = {*self._named, *(c for each in self.soft.values() for c in each)}
        self._matched |= {NEWEST_FIRST, FILE_RANK, OWN_ID}
        self._observed = {c: network[name].role for name, c in self.hard.items() if c}
        self._of_variables = [*self._observed, *(c for each in self.soft.values() for c in each)]
        self.unmatched = [v.name for v in wanted if v.name not in (*self.hard, *self.soft)]
        self.hard = {name: column for name, column in self.hard.items() if name not in hide}
        self.soft = {name: columns for name, columns in self.soft.items() if name not in hide}
        if not (self.hard.keys() - self._clocks or self.soft) and any(
            v.role in EVIDENCE_ROLES for v in wanted
        ):
            problem = (
                f"{self.log.name} has columns only for hidden variables, so nothing is observed."
            )
            warnings.warn(problem, LogWarning, stacklevel=3)
        self.threads: int | None = None  # that an encoder may use
        self._raw: dict[str, Any] = {}
        self._refused = np.empty(0, np.int64)

    def refusing(self, rows: np.ndarray) -> "Reader":
        """The same log, in which these events leave no mark on the ones after them."""
        other = copy(self)
        other._refused = rows
        other._raw = {name: raw for name, raw in self._raw.items() if self.hard[name]}
        vars(other).pop("repeats", None)
        return other

    def counted(self) -> np.ndarray:
        """Which rows are neither repeats nor refused, and do more than join."""
        counted = ~self.bare_joins
        counted[self.repeats] = counted[self._refused] = False
        return counted

    @cached_property
    def bare_joins(self) -> np.ndarray:
        """Which rows are an `identify` or an `alias` with no value of any variable: no event."""
        if not (joining := joining_columns(self.keys)):
            return np.zeros(len(self.log), bool)
        bare = of_type(self.log, *joining).copy()
        for column in self._of_variables if bare.any() else ():
            bare &= as_text(self.log.lists_as_text(column)).is_null().to_numpy(zero_copy_only=False)
        return bare

    def _lacks(self, what: str) -> None:
        self._report(LogError(f"{self.log.name} has no {what}"))

    def _key_column(self, key: str) -> str | None:
        name = self.keys.users[0] if key == "user" else getattr(self.keys, key)
        if name in (None, NO_COLUMN):
            return None
        column = self.log.find(name)
        if column is None and key in self.keys.model_fields_set:
            self._lacks(f"column {quote(name)} for the {key}. {suggest(name, self.log.columns)}")
        return column

    def _match(self, variable: Variable, hidden: bool) -> None:
        name, source = quote(variable.name), variable.column or variable.name
        timed = "half_life" if variable.half_life != np.inf else "derive"
        if variable.needs_time and "time" not in self.key_columns:
            advice = "Add one, or name it under `log: {time: ...}`."
            if alike := self.unread_keys.get("time"):
                advice = f"If it is {quote(alike[0])}, set `time` to that under `log:`."
            self._lacks(f"time column, which the `{timed}` of {name} needs. {advice}")
        if variable.past:  # the engine derives it
            return
        prefixes = (f"{source.casefold()}:", f"{source.casefold()}.")
        soft = [
            c
            for c in self.log.columns
            if c.strip().casefold().startswith(prefixes) and c not in self._named
        ]
        if not any(":" in c or variable.names.candidates(c[len(source) + 1 :]) for c in soft):
            soft = []  # other nested fields, and no soft evidence
        if soft and variable.discrete and not variable.is_input:
            self.soft[variable.name] = soft
        if variable.derive:
            self.hard[variable.name] = None
        elif column := self.log.find(source):
            self.hard[variable.name] = column
        elif variable.missing is not None and not (hidden or soft):
            self._lacks(
                f"column {quote(source)}, so every event would count as "
                f"{quote(variable.missing)}. Add the column, or hide {name}."
            )

    def near_columns(self, network: Network) -> dict[str, str]:
        """For each action or cue that has no column, any ignored one that has all its words."""
        ignored = {c: set(words_of(c)) for c in self.log.columns if c not in self._matched}
        return {
            name: column
            for name in self.unmatched
            for column, words in ignored.items()
            if network[name].role in EVIDENCE_ROLES or network[name].is_input
            if any(words >= set(words_of(each)) for each in (name, network[name].column or name))
        }

    @property
    def used(self) -> tuple[str, ...]:
        """The columns that are read as evidence."""
        time = self.key_columns.get("time")
        columns = [column for each in self.hard.values() if (column := each or time)]
        return tuple(dict.fromkeys(columns + [c for each in self.soft.values() for c in each]))

    @cached_property
    def skeleton(self) -> Evidence:
        """The users, sessions and times, with no values yet."""
        log, columns = self.log, self.key_columns
        users = (
            read_users(log, columns["user"]) if "user" in columns else np.zeros(len(log), np.int32)
        )
        sessions = read_ids(log, columns["session"])[0] if "session" in columns else None
        times = read_times(log, columns["time"], self.keys) if "time" in columns else None
        ranks = tie_ranks(log, users, times, self.keys.order)
        skeleton = Evidence(users, sessions, times, {}, {}, ranks)
        for key, alike in self.unread_keys.items():
            telling = partial(changes_results, self.network, log, skeleton, key)
            if column := next(filter(telling, alike), None):
                self._report(LogError(f"{log.name}: {lookalike_problem(key, column)}"))
        return skeleton

    def refuse_unread(self, *keys: str) -> None:
        """Refuse a column that looks like one of these keys, even if no belief depends on it."""
        for key in keys:
            if alike := self.unread_keys.get(key):
                self._report(LogError(f"{self.log.name}: {lookalike_problem(key, alike[0])}"))

    @cached_property
    def repeats(self) -> np.ndarray:
        """The rows whose event id an earlier event of the same user had."""
        if "id" not in self.key_columns:
            return np.empty(0, np.int64)
        repeats = Repeats.of(self.log, self.key_columns["id"], self.skeleton, self._refused)
        actions = [column for column, role in self._observed.items() if role == "action"]
        details = [column for column, role in self._observed.items() if role in EVIDENCE_ROLES]
        details += filter(None, [self.key_columns.get("session")])
        for column, rows in repeats.clashes(self.log, self.skeleton, actions, details).items():
            original = self.log.place(repeats.originals[np.searchsorted(repeats.rows, rows[0])])
            raise self.log.error(
                rows,
                f"this event has the {quote(self.key_columns['id'])} of {original}, but another "
                f"{quote(column)}, so it is no retry. Set `id` to a column that is unique to each "
                f"event, or to {NO_COLUMN}.",
            )
        return repeats.rows

    def raw(self, variable: Variable) -> Any:
        """The variable's column as floats, `Tokens` or `Labels`, whichever it takes."""
        if variable.name not in self._raw:
            column, read = self.hard[variable.name], PARSERS[variable.value_type.name].read
            raw = read(variable, self, column) if column else self._derived(variable)
            self._raw[variable.name] = raw
        return self._raw[variable.name]

    def _derived(self, variable: Variable) -> np.ndarray | Labels:
        if self.skeleton.times is None:  # which only `derive: time` allows
            return np.full(len(self.log), np.nan)
        times = self.skeleton.times
        if variable.derive == "time":
            return times
        if variable.derive == "gap":
            before = by_user(self.skeleton).before(self.counted())
            return np.where(before >= 0, times - times[before], np.nan)
        if variable.waits:
            before, waits = (
                by_user(self.skeleton).before(self.counted()),
                np.full(len(times), np.nan),
            )
            closing = np.flatnonzero((before >= 0) & self.counted())
            waits[before[closing]] = times[closing] - times[before[closing]]
            return waits
        numbers = calendar(times, str(variable.derive), self.keys.timezone)
        if variable.value_type.numeric:
            return numbers.astype(float)
        return Labels(numbers, pa.array(list(map(str, derived_states(variable)))))
