"""A column of a `per` key, as the copies that each row names."""

from typing import NamedTuple

import numpy as np

from usermodel.engine import ABSENT, Named
from usermodel.errors import LogError
from usermodel.events.columns.labels import Labels
from usermodel.events.columns.reader import Reader
from usermodel.events.copies import copies_named
from usermodel.events.values import absent_code
from usermodel.model.variable import Variable


class KeyColumn(NamedTuple):
    """`names` are those of the labels in `named`. `states` are each row's, by its last copy."""

    named: Named
    names: list[str]
    states: np.ndarray


def read_key(key: Variable, reader: Reader, approximate: bool) -> KeyColumn:
    column: Labels = reader.raw(key)
    values, numbers = column.values(), dict(key.names.exact)
    used = np.bincount(column.numbers, minlength=len(values)) > 0
    labels, ends, problems = list[int](), [0], dict[int, str]()
    for number, value in enumerate(values):
        try:
            names = copies_named(key, value, approximate) if used[number] else []
        except LogError as error:
            names, problems[number] = [], str(error)
        labels += [numbers.setdefault(name, len(numbers)) for name in names]
        ends.append(len(labels))
    if problems:
        first = problems[column.numbers[np.isin(column.numbers, list(problems)).argmax()]]
        alike = [number for number, problem in problems.items() if problem == first]
        raise reader.log.error(np.isin(column.numbers, alike), first)
    distinct = Named(np.array(ends[:-1]), np.array(ends[1:]), np.array(labels, np.int32))
    last = distinct.last()
    known = np.where(last < len(key.states or ()), last, ABSENT)
    states = np.where(last < 0, absent_code(key), known).astype(np.int32)
    return KeyColumn(distinct[column.numbers], list(numbers), states[column.numbers])
