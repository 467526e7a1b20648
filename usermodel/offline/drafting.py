"""Drafting a commented network from a log's columns."""

import json
import re
import warnings
from typing import Any

import numpy as np

from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log, Table
from usermodel.events.reader import Reader
from usermodel.events.values import LogWarning
from usermodel.model.network import Network
from usermodel.model.schema import LogKeys, read_keys
from usermodel.model.validation import RESERVED
from usermodel.offline.appraising import Appraiser, Use
from usermodel.offline.guessing import guess_keys, named_as_id, usual

_CLUSTERS, _LONGEST_NAME = 4, 60
_SESSION_GAP = 30  # minutes
_MOST_HELD = 500  # joint states of the steady columns, which a tracker may have to sum over


def draft(source: Table, goal: str | None = None, **options: object) -> str:
    """A network file in which every usable column is a cue of one goal. `options` are `log:` keys.

    With no column for the goal, it has a few latent states for `fit` to find.
    """
    given = {key: value for key, value in options.items() if value}
    log = Log.of(source, Reading(read_keys(LogKeys, given, "log"))).with_fields()
    columns = log.flat_columns()
    keys = guess_keys(log, columns, given)
    reader = Reader(Network({}, log=LogKeys.model_validate(keys)), log)
    goal = _column(log, goal) if goal else next(iter(usual("goal", columns)), None)
    taken = {goal, *reader.key_columns.values(), *map(log.find, reader.keys.users)}
    idle = "time" in keys and "session" not in keys
    appraiser = Appraiser(reader, 60 * _SESSION_GAP if idle else np.inf)
    action = next(iter(usual("action", columns)), None)
    uses = _within_budget({c: appraiser.cue(c, c == action) for c in columns if c not in taken})
    if all(use.keys is None for use in uses.values()):
        raise LogError(
            f"{log.name} has no column that could be a cue among {listing(log.columns)}."
        )
    mapping = [
        f"  {key}: {_yaml(name)}" for key, name in keys.items() if key != name or key == "id"
    ]
    lines = [
        "# A draft, to fit as it is or to edit. Numbers are left for `usermodel fit` to learn.",
        *([] if "user" in keys else [f"# {_nobody(log, columns)}"]),
        "format: 1",
        "name: draft",
        *(["log:  # how logs are read", *mapping] if mapping else []),
        *[f"session_gap: {_SESSION_GAP}m  # a longer pause starts a new session"] * idle,
        "variables:",
        *_goal(goal, appraiser),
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


def _nobody(log: Log, columns: list[str]) -> str:
    """Warn that all the rows count as one person's, and return the words."""
    problem = "No column has a user's usual name, so all rows count as one person's."
    ids = listing(column for column in columns if named_as_id(column))
    problem += " If one tells people apart, name it as the `user`" + f", as {ids} may" * bool(ids)
    warnings.warn(f"{log.name}: {problem}.", LogWarning, stacklevel=3)
    return f"{problem}."


def _within_budget(uses: dict[str, Use]) -> dict[str, Use]:
    """The steady columns that a belief has room for, smallest first."""
    held = 1
    for column in sorted((c for c in uses if uses[c].steady), key=lambda c: uses[c].size):
        if (held := held * uses[column].size) > _MOST_HELD:
            reason = "it lasts a session, and the belief has no room for it"
            uses[column] = Use(None, reason)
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


def _keys(use: Use) -> list[str]:
    return [f"    {key}: {_yaml(value)}  # {use.remark}" for key, value in (use.keys or {}).items()]


def _cue(column: str, name: str, role: str, use: Use) -> list[str]:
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
