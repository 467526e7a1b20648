"""Drafting a commented network from a log's columns."""

import json
import re
from collections.abc import Iterable

import numpy as np

from usermodel.errors import LogError, UserModelError, listing, quote, suggest
from usermodel.events.columns import read_ids, read_labels
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log, Table
from usermodel.events.numbers import numbers_if_any
from usermodel.events.times import read_times
from usermodel.learning.survey import spellings
from usermodel.model.schema import LogKeys, read_keys
from usermodel.model.validation import RESERVED

# Usual names of columns, best first, without case or punctuation.
_USUAL = {
    "user": "user userid uid distinctid personid customerid customer accountid username "
    "visitorid visitor person clientid anonymousid userpseudoid deviceid",
    "session": "session sessionid visitid visit conversationid dialogueid sequence",
    "time": "time timestamp eventtime eventtimestamp datetime ts createdat occurredat sentat "
    "when date",
    "id": "eventid messageid insertid",
    "goal": "goal intent label task target",
    "action": "action event eventname eventtype activity command",
}
_BINS, _CLUSTERS, _MOST_STATES = 5, 4, 1000


def _text(name: object) -> str:
    """A name as YAML: plain if that is safe, and otherwise quoted."""
    text = str(name)
    return (
        text
        if re.fullmatch(r"[A-Za-z][\w.]*", text, re.ASCII)
        else json.dumps(text, ensure_ascii=not text.isprintable())
    )


def _usual(key: str, columns: Iterable[str]) -> list[str]:
    names = _USUAL[key].split()
    bare = {c: re.sub(r"[\W_]", "", c.casefold()) for c in columns}
    last = {c: re.sub(r"[\W_]", "", c.casefold().split(".")[-1]) for c in bare}
    ranks = {
        c: names.index(bare[c] if bare[c] in names else last[c])
        for c in bare
        if {bare[c], last[c]} & {*names}
    }
    return sorted(ranks, key=ranks.__getitem__)


def draft(source: Table, goal: str | None = None, **options: object) -> str:
    """A network file in which every usable column is a cue of one goal. `options` are `log:` keys.

    With no column for the goal, it has a few latent states for `fit` to find.
    """
    given = {key: value for key, value in options.items() if value}
    log = Log.of(source, Reading(read_keys(LogKeys, given, "log"))).with_fields()
    columns = [
        c for c in log.columns if not any(other.startswith(f"{c}.") for other in log.columns)
    ]
    keys = {
        key: found[0]
        for key in ("user", "session", "time", "id")
        if (found := _usual(key, columns))
    } | given
    users = _usual("user", columns)
    if "user" not in given and len(users) > 1 and read_ids(log, users[0])[1].any():
        keys["user"] = users
    reading = LogKeys.model_validate(keys)
    if "time" in keys:
        read_times(log, _column(log, reading.time), reading)
    goal = _column(log, goal) if goal else next(iter(_usual("goal", columns)), None)
    taken = {
        *users,
        goal,
        *(
            log.find(name)
            for name in (*reading.users, reading.session, reading.time, reading.id or "")
        ),
    }
    action, cues = next(iter(_usual("action", columns)), None), []
    names = {*RESERVED, "goal"}
    for column in (column for column in columns if column not in taken):
        name = re.sub(r"\W+", "_", column).strip("_").casefold() or "cue"
        while name in names:
            name += "_"
        names.add(name)
        cues.append(_cue(log, column, name, column == action, reading))
    if all(cue.lstrip().startswith("#") for cue in cues):
        raise LogError(
            f"{log.name} has no column that could be a cue among {listing(log.columns)}."
        )
    mapping = [
        f"  {key}: {_value(value)}" for key, value in keys.items() if key != value or key == "id"
    ]
    lines = [
        "# A draft, to fit as it is or to edit. Numbers are left for `usermodel fit` to learn.",
        "format: 1",
        "name: draft",
        *(["log:  # how logs are read", *mapping] if mapping else []),
        *(
            ["session_gap: 30m  # a longer pause starts a new session"]
            if "time" in keys and "session" not in keys
            else []
        ),
        "variables:",
        _goal(goal),
        *cues,
    ]
    return "\n".join(lines) + "\n"


def _column(log: Log, name: str) -> str:
    if (column := log.find(name)) is None:
        raise LogError(f"{log.name} has no column {quote(name)}. {suggest(name, log.columns)}")
    return column


def _value(value: object) -> str:
    return f"[{', '.join(map(_text, value))}]" if isinstance(value, list | tuple) else _text(value)


def _goal(column: str | None) -> str:
    lines = ["  goal:", "    role: goal"]
    if column is None:
        lines.append(f"    states: {_CLUSTERS}  # no column names the goal, so fit finds clusters")
    elif column != "goal":
        lines.append(
            f"    column: {_text(column)}  # its states come from the log; labels may be missing"
        )
    return "\n".join(
        [*lines, "    lasts: session", "    previous: [goal]  # it can change from event to event"]
    )


def _cue(log: Log, column: str, name: str, acts: bool, keys: LogKeys) -> str:
    """A variable for the column, or a comment that says why there is none."""
    try:
        counts = spellings(read_labels(log, column))
    except UserModelError:
        return f"  # {_text(column)} is left out: it holds lists."
    distinct, total = len(counts), counts.total()
    if distinct < 2 or column.startswith("(column"):
        reason = "no name" if distinct > 1 else "one value or none"
        return f"  # {_text(column)} is left out: it has {reason}."
    lines = [f"  {_text(name)}:", f"    role: {'action' if acts else 'cue'}"]
    lines += [f"    column: {_text(column)}"] * (name != column)
    numbers = numbers_if_any(log, column, keys.decimal)
    named_id = re.search(r"(^|[\W_])(id|ID|Id)$|[a-z]Id$", column)
    if numbers is not None and distinct > 2 * _BINS and not (acts or named_id):
        low, middle, high = np.quantile(numbers[np.isfinite(numbers)], [0, 0.5, 1])
        lines.append(f"    bins: {_BINS}  # quantiles; {low:g} to {high:g}, with median {middle:g}")
    elif (
        not acts
        and sum(count for text, count in counts.items() if " " in text) > total / 2
        and distinct > min(50, total / 2)
        and _wordy(counts)
    ):
        lines.append("    kind: words  # free text")
    elif not acts and (distinct > _MOST_STATES or (distinct > 10 and distinct > total / 2)):
        return f"  # {_text(column)} is left out: its {distinct:,} values look like ids."
    else:
        lines[-1] += f"  # {distinct} values, such as {_text(counts.most_common(1)[0][0][:30])}"
    return "\n".join([*lines, "    parents: [goal]"])


def _wordy(texts: Iterable[str]) -> bool:
    return any(re.search(r"[^\W\d_]{2}", text) for text in texts)
