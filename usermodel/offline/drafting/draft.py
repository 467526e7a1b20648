"""Drafting a commented network from a log's columns."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from usermodel.argument_types import (
    DateOrder,
    DecimalMark,
    FilePath,
    RowOrder,
    TableSource,
    TimeUnit,
)
from usermodel.errors import LogError, UserModelError, listing, quote, suggest
from usermodel.events.columns.labels import as_text, matches
from usermodel.events.columns.reader import Reader
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log
from usermodel.events.usual_names import usual
from usermodel.model.network import Network
from usermodel.model.schema import NO_COLUMN, LogKeys, read_keys
from usermodel.offline.drafting.column_use import Appraiser, ColumnUse
from usermodel.offline.drafting.described import (
    describing_lines,
    descriptions_from,
    holds_prose,
    named_as_text,
    with_encoders,
)
from usermodel.offline.drafting.goals import described_goal_lines, goal_lines
from usermodel.offline.drafting.key_columns import Guesser
from usermodel.offline.drafting.label_columns import naming_goals, twins_of
from usermodel.offline.drafting.predictions import prediction_lines
from usermodel.offline.drafting.text import as_yaml

_SESSION_GAP = 30  # minutes


def draft(
    source: TableSource,
    goal: str | None = None,
    *,
    predict: str | None = None,
    describe: Mapping[str, str | Sequence[str] | None] | Sequence[str] | FilePath | None = None,
    encoder: FilePath | None = None,
    text: str | Sequence[str] | None = None,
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
    """Draft a network that infers a goal, or predicts one column, from every usable column.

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
    predict
        A column to predict at each event, such as the action, in place of a goal.
    describe
        Each goal with a description or a list of examples; a list of the goals' names; or a YAML
        file of either. `fit` then needs no labels.
    encoder
        The sentence encoder that reads the texts: a model on the Hugging Face hub, or a folder.
        "none" chooses the light form, on the words alone. It needs descriptions or labels.
        Drafting downloads nothing.
    text
        The columns that the descriptions or the encoder apply to. By default, those with prose.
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
    >>> "target: action" in um.draft(log, predict="action")
    True
    """
    described = None if describe is None else descriptions_from(describe)
    by_text = bool(described or encoder)
    if text and not by_text:
        raise UserModelError("`text` goes with descriptions or an `encoder`. Give one of them.")
    if (goal or by_text) and predict:
        raise UserModelError("a draft is for a goal or for a column to predict. Name one of them.")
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
    predicted = _column(log, predict) if predict else None
    texts = [_column(log, name) for name in ([text] if isinstance(text, str) else text or ())]
    answers = naming_goals(guesser, described, texts) if described else []
    labels = _column(log, goal) if goal else answers[0] if answers else guesser.goal()
    if not (labels or described or predict) and (classes := usual("class", guesser.columns)):
        pair = len(log.columns) == 2 and any(holds_prose(log, c) for c in guesser.columns)
        labels = classes[0] if encoder or pair else None
    named = texts or [c for c in (named_as_text(log) if by_text else ()) if c not in answers]
    answers += twins_of(guesser, labels, named) if labels and by_text else []
    keys = guesser.keys(given, [predicted or labels, *answers, *named], by_text)
    reader = Reader(Network({}, log=LogKeys.model_validate(keys)), log)
    idle = _needs_session_gap(reader)
    appraiser = Appraiser(reader, 60 * _SESSION_GAP if idle else np.inf, guesser.layout)
    if labels and not goal and appraiser.personal(labels):
        labels = None
    if by_text and not (described or labels):
        raise LogError(
            f"{log.name} has no column of labels, so an `encoder` has nothing to start from. Name "
            "the column with `goal`, or describe the goals."
        )
    taken = {labels, predicted, *reader.key_columns.values(), *map(log.find, reader.keys.users)}
    action, ids = guesser.action, ColumnUse(None, "it holds events' ids")
    uses = {
        column: ids if column in guesser.ids else appraiser.cue(column, column == action)
        for column in log.flat_columns()
        if column not in taken
    }
    echoes = [column for column in uses if column.startswith(guesser.layout.echoes)]
    uses |= dict.fromkeys(echoes, ColumnUse(None, "it repeats the action"))
    answers += [labels] if predicted and labels and labels != predicted else []
    unknown = ColumnUse(None, "it holds labels, which a live event will not have")
    uses |= {column: unknown for column in answers if column not in taken or predicted}
    doubt = ColumnUse(None, f"it may name people; set `user` to it, or to {NO_COLUMN} to use it")
    uses |= dict.fromkeys(guesser.doubtful, doubt)
    if by_text:
        uses = with_encoders(uses, texts, os.fspath(encoder) if encoder else None, log)
    cues = [column for column, use in uses.items() if use.keys is not None]
    if not (cues := [predicted, *cues] if predicted else cues):
        raise LogError(
            f"{log.name} has no column that could be a cue among {listing(log.columns)}."
        )
    if "id" not in keys and (event_id := guesser.event_id(reader, cues)):
        keys["id"] = event_id
        del uses[event_id]
    mapping = [
        f"  {key}: {as_yaml(name)}"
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
    ]
    if predicted:
        acts = predicted == action
        lines += prediction_lines(predicted, appraiser.answer(predicted, acts), acts, uses)
    elif described:
        lasting = _goals_last(uses, by_text, reader, appraiser)
        describing = describing_lines(described, labels, log)
        lines += described_goal_lines(describing, labels, uses, action, lasting)
    else:
        lasting = _goals_last(uses, by_text, reader, appraiser)
        lines += goal_lines(labels, uses, action, appraiser, lasting)
    return "\n".join(lines) + "\n"


def _goals_last(
    uses: Mapping[str, ColumnUse], by_text: bool, reader: Reader, appraiser: Appraiser
) -> bool:
    """Whether the log can show how long a goal lasts. A bare list of questions has no sessions."""
    texts = [column for column, use in uses.items() if use.words]
    if by_text:
        grouped = not reader.key_columns.keys().isdisjoint(("user", "session"))
        return grouped and appraiser.follow_on(texts)
    if not reader.key_columns and any(holds_prose(reader.log, column) for column in texts):
        return False
    return bool((appraiser.before >= 0).any())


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
