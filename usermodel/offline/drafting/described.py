"""A draft whose goals are described in words."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from usermodel.errors import LogError, NetworkError, UserModelError, listing
from usermodel.events.columns.labels import as_text, matches, read_labels
from usermodel.events.log import Log
from usermodel.learning.completion import seen_states
from usermodel.learning.survey import spellings
from usermodel.model.descriptions import Descriptions, read_descriptions
from usermodel.model.file.yaml_file import read_yaml
from usermodel.model.names import Names, words_of
from usermodel.model.schema import NO_ENCODER
from usermodel.model.text import UNSPACED_PROSE
from usermodel.offline.drafting.column_use import Appraiser, ColumnUse
from usermodel.offline.drafting.text import as_yaml

_SUGGESTED = "Xenova/all-MiniLM-L6-v2"
_TEXT_NAMES = {
    *("body", "comment", "message", "prompt", "query", "question", "search", "subject", "summary"),
    *("text", "title", "transcript", "utterance"),
}
_SPACED, _SENTENCE = r"\pL\pP*\s+\pP*\pL", rf"(\pL\S*\s+){{3}}\pL|{UNSPACED_PROSE}"


def descriptions_from(given: Any) -> Descriptions:
    """From a mapping, a list of names, or a YAML file of either."""
    if not isinstance(given, str | os.PathLike):
        return read_descriptions("goal", given)
    try:
        return read_descriptions("goal", read_yaml(Path(given).expanduser()))
    except OSError as error:
        raise UserModelError(
            f"{given}: cannot read the descriptions: {error.strerror or error}."
        ) from None
    except UserModelError as error:
        raise NetworkError(f"{given}: {error}") from None


def describing_lines(
    described: Descriptions, labels: str | None, appraiser: Appraiser
) -> list[str]:
    """The goal's `describe`, with any other goals that the log's labels name."""
    lines = [
        "    describe:  # a description, or a list of examples; with neither, the name is used"
    ]
    for state, texts in described.items():
        words = f" {as_yaml(texts[0] if len(texts) == 1 else texts)}" if texts else ""
        lines.append(f"      {as_yaml(state)}:{words}")
    names = Names(list(described))
    for state in seen_states(spellings(read_labels(appraiser.log, labels))) if labels else ():
        lines += [f"      {as_yaml(state)}:  # a label in the log"] * (not names.candidates(state))
    return [*lines, "    # otherwise: other  # a state for text that fits no description"]


def _mostly(log: Log, column: str, pattern: str) -> bool:
    values = as_text(read_labels(log, column).distinct)
    return bool(2 * matches(values, pattern).sum() > len(values))


def named_as_text(log: Log) -> list[str]:
    """The columns whose names say that they hold text. A subject may also be a person's id."""
    return [
        column
        for column in log.flat_columns()
        if _TEXT_NAMES.intersection(last := words_of(column)[-1:])
        if _mostly(log, column, _SPACED if last == ["subject"] else r"\pL")
    ]


def with_encoders(
    uses: Mapping[str, ColumnUse], given: Sequence[str], encoder: str | None, log: Log
) -> dict[str, ColumnUse]:
    """The `given` columns, or else those that hold prose, as words that the encoder reads."""
    found, texts = dict(uses), [column for column, use in uses.items() if use.words]
    usable = [column for column, use in uses.items() if use.keys is not None or use.scattered]
    named = named_as_text(log)
    prose = list(given) or [c for c in usable if c in named or _mostly(log, c, _SENTENCE)]
    prose = prose or [column for column in texts if _mostly(log, column, _SPACED)] or texts
    if not prose:
        raise LogError(
            f"{log.name} has no column of text to compare the descriptions with, among "
            f"{listing(log.columns)}. Name it with `text`."
        )
    for column in texts:
        found[column] = uses[column]._replace(keys={"kind": "words", "encoder": NO_ENCODER})
    remark = f"add `encoder: {_SUGGESTED}` to match by meaning, which is more accurate"
    keys = {"kind": "words"} | ({"encoder": encoder} if encoder else {})
    return found | dict.fromkeys(prose, ColumnUse(keys, "free text" if encoder else remark))
