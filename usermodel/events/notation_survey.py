"""Settling, over a whole log, how its dates and numbers are written, before its parts are read."""

from collections.abc import Iterable
from typing import Any

from usermodel.events.columns.numbers import decimal_marks, has_decimal_commas
from usermodel.events.columns.times import date_orders, time_units
from usermodel.events.log import Log
from usermodel.model.network import Network

Doubts = list[tuple[str, set[str]]]  # a key of `log:`, and the values that some column allows


def doubts_of(network: Network, log: Log) -> Doubts:
    keys, found = network.log, []
    if not keys.dates and (time := log.find(keys.time)):
        found.append(("dates", date_orders(log.arrow(time), keys)))
    if not keys.unit and (time := log.find(keys.time)):
        found.append(("unit", time_units(log, time, keys)))
    numeric = [v.column or v.name for v in network.variables.values() if v.value_type.numeric]
    for column in filter(None, map(log.find, () if keys.decimal else numeric)):
        found.append(("decimal", decimal_marks(log, column)))
    if has_decimal_commas(log) and any(key == "decimal" and marks for key, marks in found):
        found.append(("decimal", {","}))
    return [(key, values) for key, values in found if values]


def settled(network: Network, doubts: Iterable[tuple[str, set[str]]]) -> Network:
    """The network with each key of `log:` that only one value fits everywhere.

    Where parts of a log disagree on dates, the first stands, so that the others are refused.
    """
    allowed: dict[str, set[str]] = {}
    for key, values in doubts:
        both = allowed.get(key, values) & values
        allowed[key] = both or (allowed[key] if key == "dates" else both)
    keys: dict[str, Any] = {key: min(values) for key, values in allowed.items() if len(values) == 1}
    return network.with_log(**keys)
