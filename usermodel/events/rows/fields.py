"""Finding the values, time, session and id of one event, which is given as a mapping."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events import values as rules
from usermodel.events.export_layouts import FINER_IDS, FinerId
from usermodel.events.messages import TYPE, TYPES, joining_columns
from usermodel.events.notation import number_in
from usermodel.events.pairs import as_mapping
from usermodel.events.usual_names import lookalike_problem, lookalikes
from usermodel.model.names import Names, loosen
from usermodel.model.network import Network
from usermodel.model.schema import NO_COLUMN
from usermodel.model.variable import Variable

_FORMS = 1024  # sets of keys that are remembered
_NO_KEY: Any = object()

# Values by variable: a state's name, a number, a text, or soft evidence by state. None is empty.
Values = dict[str, Any]


class _Form(NamedTuple):
    """Where events with the same keys hold things. Each is empty if they must be searched for."""

    variables: list[tuple[Any, str]]  # a key, and the variable that it gives
    keys: list[Any]  # of the time, the session and the id


class EventReader:
    """Finds an event's values, by the rules for a log's columns."""

    def __init__(self, network: Network) -> None:
        self.network, keys = network, network.log
        read = [v for v in network.variables.values() if not v.derive]
        timed = (v for v in network.variables.values() if v.from_time)
        self.derived = [v for v in timed if not (v.known or v.waits)]
        self.silent = {v.name: None for v in read if v.missing is not None and not v.known}
        self._inputs = {v.name: v for v in read if v.is_input}
        self._by_column: dict[str, list[Variable]] = {}
        for variable in read:
            self._by_column.setdefault(variable.column or variable.name, []).append(variable)
        self._columns = Names(list(self._by_column))
        self._keys = [
            None if key == NO_COLUMN else key for key in (keys.time, keys.session, keys.id)
        ]
        self._all_keys = Names([*keys.users, *filter(None, self._keys)])
        self._written = [v.name for v in read if v.value_type.numeric] if keys.decimal else []
        free = [v for v in read if not (v.known or self._all_keys.candidates(v.name))]
        # A variable that has a column answers to its own name too.
        self._renamed = [v.name for v in free if not self._columns.candidates(v.name)]
        # Most events name their variables outright, and need no matching.
        self._direct = {v.name for v in free if self._by_column.get(v.name) == [v]}
        self._direct -= set(self._written)
        self._fallbacks = {str(v.column): v.fallbacks for v in read if v.fallbacks}
        self._fallback_keys = Names([c.split(".")[0] for v in read for c in v.fallbacks])
        self._direct = set() if self._fallbacks else self._direct
        self._joining = joining_columns(keys)
        self.reads_messages = bool(self._joining)
        self._form = lru_cache(_FORMS)(self._new_form)
        self._check_keys = lru_cache(_FORMS)(self._refuse_unread_keys)

    def is_direct(self, event: dict[str, Any]) -> bool:
        """Whether its keys are all variables' names, so that it is its own values."""
        return bool(event) and self._direct.issuperset(event)

    def columns_of(self, keys: Iterable[Any]) -> tuple[list[tuple[Any, str]], list[Any]] | None:
        """For events with some of these keys: each variable's, and the time's, session's and id's.

        It is None unless each value lies under one key of its own, and is read as it is.
        """
        variables, own = self._form(*keys)
        is_flat = (
            variables and own and not (self._fallbacks or self._written or self.reads_messages)
        )
        return (variables, own) if is_flat else None

    def read(
        self, event: Mapping[str, Any], may_be_empty: bool = False
    ) -> tuple[Values, Any, Any, Any]:
        """The event's values, time, session and id. Keys that name none of them are ignored."""
        if type(event) is dict and event and self._direct.issuperset(event):
            return {**self.silent, **event}, None, None, None
        if not (hasattr(event, "items") and hasattr(event, "keys")):
            raise LogError(f"an event is a mapping, not {type(event).__name__}.")
        if self._fallbacks:
            event = self._filled(event)
        variables, keys = self._form(*event.keys())
        found = {} if variables else self._search(event, may_be_empty)
        for key, name in variables:
            found[name] = event[key]
        for name in self._written:
            if isinstance(text := found.get(name), str):
                found[name] = number_in(text, name, self.network.log.decimal)
        found = self.silent | found if self.silent else found
        if keys:
            return found, event.get(keys[0]), event.get(keys[1]), event.get(keys[2])
        time, session, id = (key and field_of(event, key) for key in self._keys)
        return found, time, session, id

    def _filled(self, event: Mapping[str, Any]) -> Mapping[str, Any]:
        """The event with the first value of any fallbacks in each column that is empty."""
        for column, fallbacks in self._fallbacks.items():
            given = (field_of(event, each) for each in (column, *fallbacks))
            place, value = next(
                ((n, v) for n, v in enumerate(given) if not rules.is_empty(v)), (0, 0)
            )
            event = {**event, column: value} if place else event
        return event

    def _type_of(self, event: Any) -> str | None:
        kind = field_of(event, TYPE) if self.reads_messages and hasattr(event, "items") else None
        return kind if isinstance(kind, str) and kind in TYPES else None

    def joins(self, event: Any) -> str | None:
        """For an `identify` or an `alias`, the id that joins its user, or ""; and else None."""
        if (kind := self._type_of(event)) not in self._joining:
            return None
        rules.check_size(old := field_of(event, self._joining[str(kind)]), "an id")
        return rules.text_of(old)

    def has_id(self, event: Mapping[str, Any]) -> bool:
        return bool(self._keys[2]) and not rules.is_empty(field_of(event, str(self._keys[2])))

    def user_of_row(self, row: Mapping[str, Any]) -> Any:
        """The user that a log's row names. As in a log, a key by another name is refused."""
        self._check_keys(*row.keys())
        for column in self.network.log.users:
            user = field_of(row, column)
            if column in FINER_IDS and (user is None or isinstance(user, Mapping)):
                user = _finer_id(row, FINER_IDS[column])
            rules.check_size(user, "an id")
            if rules.text_of(user):
                return user
        return None

    def _refuse_unread_keys(self, *given: Any) -> None:
        network = self.network
        variables = network.variables.values()
        timed = any(v.needs_time for v in variables)
        in_sessions = any(v.needs_sessions for v in variables)
        matter = {"user": True, "session": in_sessions}
        matter["time"] = timed or (in_sessions and network.session_gap < inf)
        for key, names in lookalikes(
            given, network.log, [*self._by_column, *self._fallback_keys.names]
        ).items():
            own = network.log.users if key == "user" else [getattr(network.log, key)]
            if matter[key] and not any("." in name for name in own):
                raise LogError(lookalike_problem(key, names[0]))

    def _new_form(self, *given: Any) -> _Form:
        texts = list(map(str, given))
        variables = [
            (key, variable.name)
            for key, column in zip(given, map(self._columns.find, texts), strict=True)
            if column is not None
            for variable in self._by_column[self._columns.names[column]]
            if not variable.known
        ]
        flat = len({name for _, name in variables}) == len(variables) and not any(
            ":" in text or text in self._renamed or any(self._leads(text + mark) for mark in ".:")
            for text in texts
        )
        places = (Names(texts).find(key) if key else None for key in self._keys)
        keys = [_NO_KEY if place is None else given[place] for place in places]
        return _Form(variables * flat, keys * all("." not in (key or "") for key in self._keys))

    def _search(self, event: Mapping[str, Any], may_be_empty: bool) -> Values:
        found: Values = {}
        matched = [self._take(found, str(key), value) for key, value in event.items()]
        found |= {n: event[n] for n in self._renamed if n in event and found.get(n) is None}
        only_time = self.silent or self.network.structure.waits
        silence = only_time and all(map(self._all_keys.candidates, event.keys()))
        if not (any(matched) or found or silence or may_be_empty or self._type_of(event)):
            keys = listing(event.keys()) or "its keys"
            strays = (key for key in event.keys() if not self._all_keys.candidates(key))  # noqa: SIM118
            hint = suggest(next(strays, ""), self._by_column)
            raise LogError(f"the event has no known variable among {keys}. {hint}")
        return found

    def facts(self, told: Mapping[str, Any]) -> tuple[Values, Any, Any]:
        """The values, time and session of facts. Here a key that names nothing is a mistake."""
        given, time, session, _ = self.read(told)
        values = {name: value for name, value in given.items() if not rules.is_empty(value)}
        for key, value in told.items():
            named = key in self._renamed or self._all_keys.candidates(key)
            named = named or self._fallback_keys.candidates(key)
            if not (named or self._take({}, str(key), value)):
                raise LogError(f"{quote(key)} is not a variable. {suggest(key, self._by_column)}")
        if not values:
            raise LogError("there is no fact to tell: values are empty, or known only afterwards.")
        if values.keys() <= self._inputs.keys():
            raise LogError(
                f"there is no fact to tell: an input such as {listing(values, 1)} holds only at "
                "its own event. Give it to observe or predict, or beside the answer to it."
            )
        return values, time, session

    def inputs(self, given: Mapping[str, Any]) -> Values:
        """The value of every input that events bring. A key that names none is a mistake."""
        if not isinstance(given, Mapping):
            raise LogError(f"given maps inputs to their values, and is no {type(given).__name__}.")
        for key, value in given.items():
            rules.check_size(key, "a key")
            named = {key: value} if key in self._renamed else {}
            self._take(named, str(key), value)
            if self._inputs.keys().isdisjoint(named) and not self._fallback_keys.candidates(key):
                raise LogError(f"given takes only inputs, but {quote(key)} {self._no_input(key)}")
        found = self.read(given)[0] if given else {}
        return {name: found.get(name) for name in self._inputs}

    def _no_input(self, key: Any) -> str:
        if key in self.network and self.network[key].derive:
            return "is derived by the tracker. Leave it out."
        if key in self.network:
            return "is modelled. To see what it would imply, use suppose."
        if self._all_keys.candidates(key):
            return "is not one. The user, `at` and `session` are arguments of their own."
        return f"is not one. {suggest(key, self._inputs)}"

    def _leads(self, path: str) -> bool:
        return any(loosen(column).startswith(loosen(path)) for column in self._by_column)

    def _take(self, found: Values, key: str, value: Any) -> bool:
        column, state = self._columns.find(key), None
        if column is None and isinstance(value, str) and self._leads(f"{key}."):
            value = _fields_in(value) or value
        if column is None and (fields := as_mapping(value)) is not None:  # or probabilities
            paths = [
                (key + mark + str(name), each) for name, each in fields.items() for mark in ".:"
            ]
            return (
                sum(self._take(found, path, each) for path, each in paths if self._leads(path)) > 0
            )
        if column is None and ":" in key:
            name, state = key.split(":", 1)
            column = self._columns.find(name)
        if column is None:
            return False
        for variable in self._by_column[self._columns.names[column]]:
            earlier = found.get(variable.name)
            if variable.known or rules.is_empty(value):
                found |= {} if variable.known else {variable.name: earlier}
            elif earlier is not None and (state is None or not isinstance(earlier, dict)):
                raise LogError(
                    f"{quote(variable.name)} is given twice. Give a value or soft evidence."
                )
            else:
                found[variable.name] = value if state is None else (earlier or {}) | {state: value}
        return True

    def derive(self, time: float, gap: float | None, stated: bool = True) -> Values:
        """The values that come from the time, which is the clock's unless `stated`."""
        local = datetime.fromtimestamp(max(time, -6e10), ZoneInfo(self.network.log.timezone))
        found: Values = {"hour": local.hour, "weekday": local.weekday(), "gap": gap}
        found["time"] = time if stated else None
        return {
            variable.name: found[str(variable.derive)]
            if variable.value_type.numeric
            else rules.derived_states(variable)[found[str(variable.derive)]]
            for variable in self.derived
        }


def field_of(event: Mapping[str, Any], path: str) -> Any:
    """The value at a key or a dotted path, which match as a log's columns do; or None."""
    if path in event:
        return event[path]
    path = loosen(path)
    for key, value in event.items():
        if (key := loosen(str(key))) == path:
            return value
        if path.startswith(f"{key}.") and (fields := _fields_in(value)) is not None:
            return field_of(fields, path[len(key) + 1 :])
    return None


def _fields_in(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a value that has any, even if it is written as JSON text."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return as_mapping(value)


def _finer_id(row: Mapping[str, Any], finer: FinerId) -> str | None:
    """The id that `with_finer_id` gives this row of a log."""
    sources = [field_of(row, source) for source in finer.sources]
    rules.check_size(sources, "an id")
    texts = list(map(rules.text_of, sources))
    found = all(texts) and re.search(finer.pattern, " ".join(texts))
    return found["id"] if found else None
