"""What tables of samples and of labels share: their time, and whose each row is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from usermodel.errors import LogError
from usermodel.events.columns.labels import read_labels
from usermodel.events.files.chunk import Reading
from usermodel.events.log import Log
from usermodel.events.usual_names import lookalikes
from usermodel.events.values import is_empty
from usermodel.model.schema import LogKeys

Owner = dict[str, Any]  # a recording's `context`, `user` and `sequence`, as far as it has them


def table_of(source: Any, keys: LogKeys, columns: tuple[str, ...] = ()) -> Log:
    """A pandas index becomes the time, unless it only numbers the rows."""
    is_series = isinstance(source, pd.Series)
    source = source.to_frame(source.name or "value") if is_series else source
    log = Log.of(source, Reading(keys, ("context", "label", keys.time, *keys.users, *columns)))
    if not isinstance(source, pd.DataFrame) or log.find(keys.time):
        return log
    index = source.index.get_level_values(-1)
    counts_rows = isinstance(index, pd.RangeIndex) or (index.dtype.kind in "iu" and not is_series)
    if index.dtype.kind in "mM" or (
        index.name is None and index.dtype.kind in "iuf" and not counts_rows
    ):
        return Log(source.rename_axis([*source.index.names[:-1], keys.time]))
    return log


def owner_columns(log: Log, keys: LogKeys) -> dict[str, str]:
    """The columns that tell recordings apart. `user` is the context where there is no other."""
    context, user = log.find("context"), log.find(keys.users[0])
    found = {
        "context": context or user,
        "user": user if context else None,
        "sequence": log.find("sequence") or log.find(keys.session),
    }
    for key, names in lookalikes(log.columns, keys, ("context", "sequence")).items():
        if key != "time" and not found["context" if key == "user" else "sequence"]:
            raise unread(log, key, names[0])
    return {key: column for key, column in found.items() if column}


def unread(log: Log, key: str, column: str) -> LogError:
    return LogError(
        f"{log.name}: the column {column!r} looks like the {key}. Rename it `{key}`, or give "
        f"log={{{key!r}: {column!r}}}."
    )


def groups(log: Log, columns: dict[str, str]) -> Iterator[tuple[Owner, np.ndarray]]:
    """The rows that agree in some columns, with their values, in order of first appearance."""
    numbers, values = np.zeros(len(log), np.int64), {}
    for key, column in columns.items():
        labels = read_labels(log, column)
        values[key] = np.array(labels.values(), object), labels.numbers
        if (empty := np.array(list(map(is_empty, values[key][0])))[labels.numbers]).any():
            raise log.error(empty, f"the {key} is empty. Give every row one.")
        numbers = pd.factorize(numbers * len(values[key][0]) + labels.numbers)[0]
    order = np.argsort(numbers, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(numbers))[:-1]) if len(log) else ():
        yield {key: names[each[rows[0]]] for key, (names, each) in values.items()}, rows
