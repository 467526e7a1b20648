"""Which of a log's columns are its user, session, time, event id, goal and action."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel.errors import LogError
from usermodel.events.clock import unix_seconds
from usermodel.events.columns import as_floats, is_text, matches, read_ids, undictionaried
from usermodel.events.log import Log
from usermodel.events.times import read_times
from usermodel.model.names import words_of
from usermodel.model.schema import LogKeys

_PEOPLE = (
    "customer account visitor person player student learner member subscriber patient participant "
    "actor employee viewer listener shopper guest subject driver"
)
_VISITS = "session visit conversation dialogue match trip sequence registration"

# Usual names of columns, best first, without case or punctuation.
_USUAL = {
    "user": ["user", "userid", "uid", "distinctid"]
    + [noun + end for end in ("id", "") for noun in _PEOPLE.split()]
    + ["username", "clientid", "anonymousid", "userpseudoid", "deviceid"],
    "session": [noun + end for noun in _VISITS.split() for end in ("", "id")],
    "time": "time timestamp eventtime eventtimestamp datetime ts createdat occurredat sentat "  # noqa: SIM905
    "when date".split(),
    "id": ["eventid", "messageid", "insertid"],
    "goal": ["goal", "intent", "label", "task", "target"],
    "action": ["action", "event", "eventname", "eventtype", "activity", "command", "verb"],
}
_ID_WORDS = ("id", "uuid", "guid")
_RECENT = 1e9, 2.5e9  # Unix seconds, from 2001 to 2049
_SAMPLE = 200


def usual(key: str, columns: Iterable[str]) -> list[str]:
    """The columns whose name, or its last one or two dotted parts, is usual for the key."""
    names, ranks = _USUAL[key], {}
    for column in columns:
        parts = [re.sub(r"[\W_]", "", part) for part in column.casefold().split(".")]
        forms = ("".join(parts), parts[-1], "".join(parts[-2:]))
        if form := next((form for form in forms if form in names), None):
            ranks[column] = names.index(form)
    return sorted(ranks, key=ranks.__getitem__)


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
        if is_text(sample) and not matches(sample, r"^\s*[\d.]+\s*$").all():
            read_times(Log(pa.table({"time": sample})), "time", LogKeys())
            return not matches(sample, r"^\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$").any()
        seconds = unix_seconds(as_floats(sample), None)
    except (LogError, pa.ArrowException) as error:
        return "`dates`" in str(error)
    return bool(((seconds > _RECENT[0]) & (seconds < _RECENT[1])).all())


def guess_keys(log: Log, columns: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """The `log:` keys: those given, and a guess at the others."""
    keys: dict[str, Any] = {
        key: found[0] for key in ("user", "session", "id") if (found := usual(key, columns))
    }
    users = usual("user", columns)
    if len(users) > 1 and read_ids(log, users[0])[1].any():
        keys["user"] = users
    if "time" not in given and (time := _time(log, columns)):
        keys["time"] = time
    return keys | given


def _time(log: Log, columns: list[str]) -> str | None:
    """A usual name; or else, of the columns with a time in every row, the finest."""
    if named := usual("time", columns):
        return named[0]
    full = [c for c in columns if holds_times(log, c) and not log.arrow(c).null_count]
    counts = [len(np.unique(read_ids(log, column)[0])) for column in full]
    # A column that changes seldom is a date of birth or of joining.
    fine = [c for c, count in zip(full, counts, strict=True) if count > 0.9 * max(counts)]
    return fine[0] if fine and max(counts) > len(log) / 10 else None
