"""Drafting a commented network from a log's columns."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from usermodel.argument_types import (
    DateOrder,
    DecimalMark,
    RowOrder,
    TableSource,
    TimeUnit,
)
from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.columns.labels import as_text, matches
from usermodel.events.columns.reader import Reader
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log
from usermodel.events.usual_names import usual
from usermodel.model.network import Network
from usermodel.model.schema import NO_COLUMN, LogKeys, read_keys
from usermodel.model.validation import RESERVED
from usermodel.offline.drafting.column_use import Appraiser, ColumnUse
from usermodel.offline.drafting.key_columns import Guesser

_CLUSTERS, _LONGEST_NAME = 4, 60
_SESSION_GAP = 30  # minutes
_MOST_HELD = 500  # joint states of the steady columns, which a tracker may have to sum over


def draft(
    source: TableSource,
    goal: str | None = None,
    *,
    user: str | Sequence[str] | None = None,
    session: str | None = None,
    time: str | None = None,
    id: str | None = None,
    order: RowOrder | None = None,
    unit: TimeUnit | None = None,
    timezone: str | None = None,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> str:
    """Draft a network in which every usable column is a cue of one goal.

    Columns that identify people are left out. The keyword arguments become the `log:` keys; those
    that are not given are worked out from the log.

    Parameters
    ----------
    source
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    goal
        The column of the goal's labels. If none is given or found, the goal has a few latent states
        for `fit` to find.
    user
        The user's column, or several to fall back on in turn; "none" if the log has none.
    session
        The session's column, or "none".
    time
        The time's column, or "none".
    id
        A column of event ids, whose repeats count once; or "none".
    order
        The order of rows with equal times or none.
    unit
        The unit of numeric times; "days" are a spreadsheet's serial dates.
    timezone
        The zone of times that name none, such as "Europe/Helsinki".
    dates
        The order of the parts in dates such as 01/02/2024.
    decimal
        The decimal mark.
    delimiter
        What separates a row's cells, such as ";" or "tab".
    encoding
        The encoding of a text file.
    sheet
        The workbook's sheet.

    Returns
    -------
    str
        A commented network file, to save as .yaml and then to edit or fit.

    Raises
    ------
    LogError
        If the log cannot be read, no column could be a cue, or it cannot be told which column is
        the user.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> "column: mood" in um.draft(log, goal="mood")
    True
    """
    options = {
        "user": user,
        "session": session,
        "time": time,
        "id": id,
        "order": order,
        "unit": unit,
        "timezone": timezone,
        "dates": dates,
        "decimal": decimal,
        "delimiter": delimiter,
        "encoding": encoding,
        "sheet": sheet,
    }
    written = {key: value for key, value in options.items() if value or value is False}
    reading = read_keys(LogKeys, written, "log")
    given = {key: getattr(reading, key) for key in written}
    log = Log.of(source, Reading(reading)).with_fields()
    guesser = Guesser(log)
    labels = _column(log, goal) if goal else guesser.goal()
    keys = guesser.keys(given, labels)
    reader = Reader(Network({}, log=LogKeys.model_validate(keys)), log)
    idle = _needs_session_gap(reader)
    appraiser = Appraiser(reader, 60 * _SESSION_GAP if idle else np.inf, guesser.layout)
    if labels and not goal and appraiser.personal(labels):
        labels = None
    taken = {labels, *reader.key_columns.values(), *map(log.find, reader.keys.users)}
    action, ids = guesser.action, ColumnUse(None, "it holds events' ids")
    uses = {
        column: ids if column in guesser.ids else appraiser.cue(column, column == action)
        for column in log.flat_columns()
        if column not in taken
    }
    echoes = [column for column in uses if column.startswith(guesser.layout.echoes)]
    uses = _within_budget(uses | dict.fromkeys(echoes, ColumnUse(None, "it repeats the action")))
    if not (cues := [column for column, use in uses.items() if use.keys is not None]):
        raise LogError(
            f"{log.name} has no column that could be a cue among {listing(log.columns)}."
        )
    if "id" not in keys and (event_id := guesser.event_id(reader, cues)):
        keys["id"] = event_id
        del uses[event_id]
    mapping = [
        f"  {key}: {_yaml(name)}"
        for key, name in keys.items()
        if _worth_saying(key, name, key in given, log)
    ]
    export = f", as exported from {guesser.layout.name}" * bool(guesser.layout.name)
    lines = [
        "# A draft, to fit as it is or to edit. Numbers are left for `usermodel fit` to learn.",
        "format: 1",
        "name: draft",
        *([f"log:  # how logs are read{export}", *mapping] if mapping else []),
        *[f"session_gap: {_SESSION_GAP}m  # a longer pause starts a new session"] * idle,
        "variables:",
        *_goal(labels, appraiser),
    ]
    names = {*RESERVED, "goal"}
    for column, use in uses.items():
        name = re.sub(r"\W+", "_", column).strip("_").casefold()[:_LONGEST_NAME] or "cue"
        while name in names:
            name += "_"
        names.add(name)
        lines += _cue(column, name, "action" if column == action else "cue", use)
    return "\n".join(lines) + "\n"


def _yaml(value: Any) -> str:
    """A number, a list or a name as YAML. A name is quoted unless it is plainly safe."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0")
    plain = re.fullmatch(r"[A-Za-z][\w.]*", value, re.ASCII)
    return value if plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _column(log: Log, name: str) -> str:
    if (column := log.find(name)) is None:
        raise LogError(f"{log.name} has no column {quote(name)}. {suggest(name, log.columns)}")
    return column


def _worth_saying(key: str, name: Any, given: bool, log: Log) -> bool:
    """A key that the log plainly lacks keeps its default, for later logs that may have it."""
    if name == NO_COLUMN:
        return given or bool(usual(key, log.columns))
    return name is not None and (name != key or key == "id")


def _needs_session_gap(reader: Reader) -> bool:
    """Whether some timed events have no session. Amplitude gives those the session -1."""
    if "time" not in reader.key_columns:
        return False
    if "session" not in reader.key_columns:
        return True
    sessions = as_text(reader.log.arrow(reader.key_columns["session"]))
    return bool(sessions.null_count or matches(sessions, "^-1$").any())


def _within_budget(uses: dict[str, ColumnUse]) -> dict[str, ColumnUse]:
    """The steady columns that a belief has room for, smallest first."""
    held = 1
    for column in sorted((c for c in uses if uses[c].steady), key=lambda c: uses[c].size):
        if (held := held * uses[column].size) > _MOST_HELD:
            reason = "it lasts a session, and the belief has no room for it"
            uses[column] = ColumnUse(None, reason)
    return uses


def _goal(column: str | None, appraiser: Appraiser) -> list[str]:
    lines = ["  goal:", "    role: goal"]
    if column is None:
        lines.append(f"    states: {_CLUSTERS}  # no column names the goal, so fit finds clusters")
    else:
        remark = "its states come from the log; labels may be missing"
        lines += [f"    column: {_yaml(column)}  # {remark}"] * (column != "goal")
        if amounts := appraiser.amounts(column):
            lines += _keys(amounts)
    return [
        *lines,
        "    lasts: session",
        "    previous: [goal]  # it can change from event to event",
    ]


def _keys(use: ColumnUse) -> list[str]:
    lines = [f"    {key}: {_yaml(value)}" for key, value in (use.keys or {}).items()]
    return [f"{line}  # {use.remark}" for line in lines[:1]] + lines[1:]


def _cue(column: str, name: str, role: str, use: ColumnUse) -> list[str]:
    """A variable for the column, or a comment that says why there is none."""
    if use.keys is None:
        return [f"  # {_yaml(column)} is left out: {use.remark}."]
    return [
        f"  {_yaml(name)}:" + f"  # {use.remark}" * (not use.keys),
        f"    role: {role}",
        *[f"    column: {_yaml(column)}"] * (name != column),
        *_keys(use),
        *["    lasts: session  # it seldom changes, so it counts only when it is new"] * use.steady,
        "    parents: [goal]",
    ]
