"""Many events with flat keys as columns of codes. An event that needs more care is marked `odd`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import ABSENT
from usermodel.errors import UserModelError
from usermodel.events.rows.encode import EventCoder
from usermodel.events.rows.fields import EventReader

_ODD = -9


class Batch(NamedTuple):
    codes: np.ndarray  # (event, variable)
    numbers: dict[int, np.ndarray]  # by variable, with NaN for none
    keys: list[list[Any]]  # each event's own time, session and id; empty if none has it
    odd: np.ndarray


def column_of(events: Sequence[dict[Any, Any]], key: Any) -> list[Any]:
    return list(map(dict.get, events, repeat(key)))


def converted(values: list[Any], convert: Callable[[Any], Any], refused: Any) -> list[Any]:
    """`convert` of each value, worked out once for each that is distinct."""

    def tried(value: Any) -> Any:
        try:
            return convert(value)
        except UserModelError:
            return refused

    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str, int} or kinds <= {str, float} or kinds == {bool}:  # as 1 equals 1.0 and True
        return list(map({each: tried(each) for each in set(values)}.__getitem__, values))
    return list(map(tried, values))


def read_batch(
    reader: EventReader, coder: EventCoder, events: Sequence[dict[Any, Any]], keys: set[Any]
) -> Batch | None:
    """`keys` are all that the events have. It is None if they are not flat."""
    if (found := reader.columns_of(keys)) is None:
        return None
    network, count = reader.network, len(events)
    codes = np.empty((count, len(network.variables)), np.int32)
    numbers: dict[int, np.ndarray] = {}
    codes[:] = coder.code(reader.silent)[0]
    for key, name in found[0]:
        number, values = network.numbers[name], column_of(events, key)
        if network[name].value_type.numeric and set(map(type, values)) <= {int, float, type(None)}:
            with suppress(OverflowError):
                codes[:, number], own = coder.code_numbers(name, np.array(values, float), _ODD)
                numbers |= {} if own is None else {number: own}
                continue

        def code(value: Any, name: str = name, number: int = number) -> int:
            own, others = coder.code({name: value})
            return _ODD if others else own[number]

        codes[:, number] = converted(values, code, _ODD)
    given = codes[:, [network.numbers[name] for _, name in found[0]]]
    odd = (given == _ODD).any(axis=1) | (given == ABSENT).all(axis=1)
    odd |= np.fromiter(map(len, events), int, count) < len(keys) if reader.silent else False
    codes[odd] = ABSENT
    return Batch(codes, numbers, [column_of(events, k) if k in keys else [] for k in found[1]], odd)
