"""Which column labels a log's texts, and which others would give its answer away."""

from collections.abc import Collection

import numpy as np

from usermodel.errors import LogError
from usermodel.events.columns.labels import read_ids
from usermodel.events.log import Log
from usermodel.events.usual_names import KEYS, usual
from usermodel.model.descriptions import Descriptions
from usermodel.model.limits import MAX_DESCRIBED
from usermodel.offline.drafting.described import goals_meant, named_as_text
from usermodel.offline.drafting.key_columns import Guesser, splits


def naming_goals(guesser: Guesser, described: Descriptions, texts: Collection[str]) -> list[str]:
    """The columns whose values are mostly the described names. The likeliest labels come first.

    Under a name such as `category`, one of them is enough.
    """
    named = usual("goal", guesser.columns) + usual("class", guesser.columns)
    found = []
    for column in sorted(_others(guesser, texts), key=[*named, *guesser.columns].index):
        if len(values := guesser.values(column)) <= MAX_DESCRIBED:
            meant = goals_meant(described, values.to_pylist())
            count = sum(column in named or not label.isdecimal() for label in meant)
            found += [column] * (count > (0 if column in named else len(values) / 2))
    # Short queries may be the goals' names too.
    own = [] if texts else named_as_text(guesser.log)
    return found if set(own) - set(found) else [column for column in found if column not in own]


def twins_of(guesser: Guesser, labels: str, texts: Collection[str]) -> list[str]:
    """The columns that have one value for each label and no other, such as the labels' numbers."""
    ours, empty = read_ids(guesser.log, labels)
    ours = ours[~empty]
    if not 1 < len(np.unique(ours)) <= len(ours) / 3:  # too few repeats to tell by
        return []
    return [
        column
        for column in _others(guesser, [labels, *texts])
        for theirs in [read_ids(guesser.log, column)[0][~empty]]
        if not (splits(ours, theirs) or splits(theirs, ours))
    ]


def _others(guesser: Guesser, taken: Collection[str]) -> list[str]:
    """An action may well have its goal's name, and is known live."""
    keys = [column for key in KEYS for column in usual(key, guesser.columns)]
    others = [c for c in guesser.columns if c not in (*taken, *keys, guesser.action)]
    return [column for column in others if _is_readable(guesser.log, column)]


def _is_readable(log: Log, column: str) -> bool:
    try:
        read_ids(log, column)
    except LogError:  # spoilt cells, for which the draft leaves it out
        return False
    return True
