"""From a log's raw values to the coded arrays that the engine takes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine import Evidence, Named
from usermodel.errors import LogError, listing, quote, suggest
from usermodel.events import values as rules
from usermodel.events.columns.copies import read_key
from usermodel.events.columns.labels import Labels
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.columns.parsers import PARSERS
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.model.network import Network
from usermodel.model.variable import CATCH_ALL, Variable
from usermodel.threads import spread, thread_count

_WORTH_THREADS = 20_000  # rows
_TELLING = 20  # values


def encode(network: Network, reader: Reader, threads: int | None = None) -> Evidence:
    """The log as evidence for a network whose states, bins and vocabularies are known."""
    log, soft, keys = reader.log, {}, network.copy_keys

    def read(name: str | None) -> Any:
        if name in keys:
            return read_key(network[name], reader, bool(network.approximate))
        return reader.skeleton if name is None else code_variable(network[name], reader)

    reader.threads = threads
    threads = thread_count(threads) if len(log) > _WORTH_THREADS else 1
    skeleton, *coded = spread(read, [None, *reader.hard], threads)
    values = dict(zip(reader.hard, coded, strict=True))
    named = {name: values[name].named for name in keys.intersection(values)}
    values |= {name: values[name].states for name in named}
    for key, copies in named.items():
        _refuse_lists_in_mixtures(network, key, copies, log)
    for name, columns in reader.soft.items():
        variable = network[name]
        soft[name] = _likelihoods(variable, log, columns, network.log.decimal)
        given = _given(variable, reader) if name in values else False
        if problem := rules.soft_problem(name, soft[name], given):
            raise log.error(*problem)
        hard = values.get(name, np.int32(rules.absent_code(variable)))
        values[name] = np.where(np.isnan(soft[name][:, 0]), hard, np.int32(rules.ABSENT))
    for name in reader.hard:
        _report_range(network[name], reader)
        _report_strangers(network[name], reader, values[name])
    _report_near_columns(network, reader)
    return replace(skeleton, values=values, soft=soft, hidden=reader.hidden, named=named)


def code_variable(variable: Variable, reader: Reader) -> Any:
    """The variable's column, coded as its value type holds it."""
    return PARSERS[variable.value_type.name].code(variable, reader)


def _refuse_lists_in_mixtures(network: Network, key: str, copies: Named, log: Log) -> None:
    mixed = [
        each.name for each in network.variables.values() if each.mixture and key in each.inputs
    ]
    if mixed and copies.several:
        raise log.error(
            copies.ends - copies.starts > 1,
            f"{quote(key)} is a list, but the `mixture` of {quote(mixed[0])} takes one value. "
            "Use `effects`, or give the mixture another input.",
        )


def _report_range(variable: Variable, reader: Reader) -> None:
    if variable.range and (outside := rules.outside_range(variable, reader.raw(variable))).any():
        warnings.warn(
            f"{outside.sum():,} values of {quote(variable.name)} are outside its range and count "
            f"as unobserved. The first: {reader.log.place(outside.argmax())}.",
            rules.LogWarning,
            stacklevel=4,
        )


def _report_strangers(variable: Variable, reader: Reader, states: Any) -> None:
    """A catch-all is for the odd new value. If it takes nearly all, they are written otherwise."""
    if variable.otherwise != CATCH_ALL or not variable.has_numbers or len(states) < _TELLING:
        return
    strange = states == variable.names.find(CATCH_ALL)
    if np.count_nonzero(strange) > max(0.9 * np.count_nonzero(states >= 0), _TELLING - 1):
        warnings.warn(
            f"Nearly all values of {quote(variable.name)} are none of its states "
            f"({listing(variable.states or (), 4)}), and count as {quote(CATCH_ALL)}. "
            f"The first: {reader.log.place(strange.argmax())}.",
            rules.LogWarning,
            stacklevel=4,
        )


def _report_near_columns(network: Network, reader: Reader) -> None:
    near = reader.near_columns(network)
    inputs = [network[name] for name in reader.unmatched if network[name].is_input]
    # An input that is another reading of a cue's column is as free to be absent as that cue.
    optional = {v.column or v.name for v in network.variables.values() if not v.is_input}
    inputs = [each for each in inputs if each.column not in optional]
    if network.training:  # an input that no fit has met would add nothing
        inputs = [each for each in inputs if each.states or not each.discrete]
    if lacking := [each.name for each in inputs if each.name not in near]:
        warnings.warn(
            f"{reader.log.name} has no column for the input {listing(lacking)}, which counts as "
            "empty. Add it, or hide it.",
            rules.LogWarning,
            stacklevel=4,
        )
    for name, column in near.items():
        warnings.warn(
            f"{reader.log.name} has no column {quote(network[name].column or name)}, so "
            f"{quote(name)} is unobserved. If it is {quote(column)}, rename that.",
            rules.LogWarning,
            stacklevel=4,
        )


def _given(variable: Variable, reader: Reader) -> np.ndarray:
    raw = reader.raw(variable)
    if isinstance(raw, Labels):
        return ~np.array(list(map(rules.is_empty, raw.values())))[raw.numbers]
    return ~np.isnan(raw)


def _likelihoods(
    variable: Variable, log: Log, columns: list[str], decimal: str | None
) -> np.ndarray:
    states, by_state = variable.states or (), dict[int, str]()
    for column in columns:
        written = column.strip()[len(variable.column or variable.name) + 1 :]
        state = variable.names.find(written)
        if state is None or state in by_state:
            raise LogError(
                f"{log.name}: the column {quote(column)} is soft evidence for no further state of "
                f"{quote(variable.name)}. {suggest(written, states)}"
            )
        by_state[state] = column
    if lacking := [name for state, name in enumerate(states) if state not in by_state]:
        raise LogError(
            f"{log.name}: soft evidence for {quote(variable.name)} needs a column for every state. "
            f"Add {listing(f'{variable.name}:{name}' for name in lacking)}."
        )
    return np.column_stack(
        [read_numbers(log, by_state[state], decimal) for state in range(len(states))]
    )
