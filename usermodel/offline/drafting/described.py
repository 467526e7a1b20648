"""A draft whose goals are described in words, or whose texts an encoder reads."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from usermodel.errors import LogError, NetworkError, UserModelError, listing, quote
from usermodel.events.columns.labels import as_text, matches, read_labels
from usermodel.events.columns.tokens import read_tokens
from usermodel.events.log import Log
from usermodel.events.values import LogWarning
from usermodel.learning.completion import seen_states
from usermodel.learning.survey import spellings
from usermodel.model.descriptions import (
    Descriptions,
    check_learnable,
    name_in_words,
    read_descriptions,
)
from usermodel.model.file.yaml_file import read_yaml
from usermodel.model.names import Names, words_of
from usermodel.model.schema import NO_ENCODER
from usermodel.model.text import UNSPACED_PROSE
from usermodel.offline.drafting.column_use import ColumnUse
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


def goals_meant(described: Descriptions, labels: Sequence[str]) -> dict[str, str]:
    """The labels that mean a described goal, by its name or else by its words; each with it."""
    names, alike = Names(list(described)), dict[str, list[str]]()
    for state in described:
        alike.setdefault(_bare(state), []).append(state)
    found = {
        label: [names.names[n] for n in names.candidates(label)] or alike.get(_bare(label), [])
        for label in labels
    }
    return {label: states[0] for label, states in found.items() if len(states) == 1}


def _bare(name: str) -> str:
    """A name's words, run together. In a number, signs and points count."""
    return name_in_words(name).replace(" ", "") if any(map(str.isalpha, name)) else name


def describing_lines(described: Descriptions, column: str | None, log: Log) -> list[str]:
    """The goal's `describe` in the spelling of the log's labels, with any other goals of theirs."""
    labels = seen_states(spellings(read_labels(log, column))) if column else []
    meant, spelt = goals_meant(described, labels), dict[str, str]()
    for label, state in meant.items():
        if spelt.setdefault(state, label) != label:
            raise LogError(
                f"{log.name}: the labels {listing([spelt[state], label])} both have the words of "
                f"the goal {quote(state)}. Spell them alike, or describe each if they differ."
            )
    check_learnable("goal", described, spelt, lambda word: _is_in_texts(log, word))
    names = Names(list(described))
    lines = [
        "    describe:  # a description, or a list of examples; with neither, the name is used"
    ]
    for state, texts in described.items():
        name = state if names.candidates(label := spelt.get(state, state)) else label
        if not texts and name_in_words(name) != name_in_words(state):
            texts = (name_in_words(state),)
        words = f" {as_yaml(texts[0] if len(texts) == 1 else texts)}" if texts else ""
        lines.append(
            f"      {as_yaml(name)}:{words}" + "  # as the log spells it" * (name != state)
        )
    if new := [label for label in labels if not (label in meant or names.candidates(label))]:
        warnings.warn(
            f"{log.name}: the labels {listing(new)} in {quote(column)} are not described, so the "
            f"draft has {len(described) + len(new):,} goals, not {len(described):,}. If they mean "
            "described goals, give those the same names.",
            LogWarning,
            stacklevel=3,
        )
    lines += [f"      {as_yaml(label)}:  # a label in the log" for label in new]
    return [*lines, "    # otherwise: other  # a state for text that fits no description"]


def _is_in_texts(log: Log, word: str) -> bool:
    texts = (column for column in log.flat_columns() if _mostly(log, column, _SPACED))
    return any(read_tokens(log, column).has(word) for column in texts)


def holds_prose(log: Log, column: str) -> bool:
    return _mostly(log, column, _SENTENCE)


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
    prose = list(given) or [c for c in usable if c in named or holds_prose(log, c)]
    prose = prose or [column for column in texts if _mostly(log, column, _SPACED)] or texts
    if not prose:
        raise LogError(
            f"{log.name} has no column of text to tell the goals by, among "
            f"{listing(log.columns)}. Name it with `text`, or fill it if it is empty."
        )
    for column in texts:
        found[column] = uses[column]._replace(keys={"kind": "words", "encoder": NO_ENCODER})
    remark = f"add `encoder: {_SUGGESTED}` to match by meaning, which is more accurate"
    keys = {"kind": "words"} | ({"encoder": encoder} if encoder else {})
    return found | dict.fromkeys(prose, ColumnUse(keys, "free text" if encoder else remark))
