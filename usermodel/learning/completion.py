"""Taking from a log what a network leaves open: states, bin edges and vocabularies."""

import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine import with_derived
from usermodel.errors import LogError, TooLargeError, listing, quote
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.events.values import LogWarning
from usermodel.learning.sentinels import without_sentinels
from usermodel.learning.survey import Survey
from usermodel.learning.terms.support import carried_over
from usermodel.learning.vocabulary import with_vocabulary
from usermodel.model.file.nested_tables import table_shape
from usermodel.model.limits import MAX_STATES
from usermodel.model.names import FLAGS, Names, loosen
from usermodel.model.network import Network
from usermodel.model.term_arcs import with_inherited_states
from usermodel.model.validation import check_states, place_of
from usermodel.model.variable import CATCH_ALL, Variable


def complete(network: Network, reader: Reader, survey: Survey) -> Network:
    """The network with every shape known. Tables that were not written are still absent.

    `survey` is of the whole log. `reader` may be of a sample, from which edges are taken.
    """
    before = network
    network = network.with_variables(
        _completed(network, each, reader, survey) for each in network.variables.values()
    )
    network = network.with_variables(with_inherited_states(network.variables).values())
    network = network.with_variables(
        _with_new_levels(each, before, network) for each in network.variables.values()
    )
    for variable in network.variables.values():
        check_states(variable)
        row = (len(variable.vocabulary) or variable.size,)
        for part in variable.parts:
            given = [network[name] for name in variable.given(part)]
            table_shape(given, row, f"{place_of(variable.name)}, {part}")
    network.check_size()
    return network


def _completed(network: Network, variable: Variable, reader: Reader, survey: Survey) -> Variable:
    present, counts = variable.name in reader.hard, survey.counts.get(variable.name, Counter())
    if variable.name in survey.tokens:
        return with_vocabulary(variable, survey.tokens[variable.name], survey.users)
    if isinstance(variable.bins, int):
        numbers = usable_numbers(variable, reader) if present else np.empty(0)
        if np.isnan(numbers).all():
            raise _lacks(variable, reader, "bin edges", "Give the edges in `bins`")
        return replace(variable, bins=quantile_edges(numbers[~np.isnan(numbers)], variable.bins))
    if variable.past:
        return variable
    if variable.kind == "number" and present and not (variable.range or variable.spread):
        return without_sentinels(variable, usable_numbers(variable, reader))
    if variable.kind == "vector" and not variable.centre:
        if not (present and reader.raw(variable).shape[1]):
            raise _lacks(variable, reader, "length", "Give its `dimensions`")
        return replace(variable, centre=(0.0,) * reader.raw(variable).shape[1])
    if variable.discrete and variable.states is None:
        if variable.is_input and not (
            counts or variable.name in _axes(network) | network.copy_keys
        ):
            return variable  # it adds nothing to effects, until a later log has values for it
        return _with_states(variable, reader, counts)
    if counts and _may_grow(network, variable):
        new = [state for state in seen_states(counts) if not variable.names.candidates(state)]
        return replace(variable, states=_within_limit(variable, [*variable.levels, *new]))
    if present and variable.otherwise == CATCH_ALL and variable.has_numbers:
        _report_new_values(variable, counts)
    leaf = network.structure.families[network.numbers[variable.name]].leaf
    lacking = [key for key in ("table", "coefficients", "shares") if key in variable.unknowns]
    if lacking and leaf and not (present or variable.name in reader.soft):
        raise _lacks(variable, reader, lacking[0], f"Write its {lacking[0]}")
    return variable


def _may_grow(network: Network, variable: Variable) -> bool:
    """Whether no table or gate has an axis for the variable, or for what copies its states."""
    sparse = variable.mixture or (variable.effects and "effects" not in variable.fixed)
    open_leaf = variable.otherwise == CATCH_ALL and sparse and not variable.lasting
    if not (open_leaf or (variable.is_input and variable.otherwise is None)):
        return False
    copies = [pair for pair in network.structure.pasts if pair[1].rule in ("lag", "first")]
    alike = with_derived(copies, [variable.name])
    tabled = any(network[name].parts for name in alike)
    return not tabled and _axes(network).isdisjoint(alike) and not variable.bias


def _axes(network: Network) -> set[str]:
    variables = network.variables.values()
    return {name for v in variables for name in (*v.parents, *v.previous, *v.gates)}


def _with_new_levels(variable: Variable, before: Network, after: Network) -> Variable:
    """The variable's numbers, after it or its inputs have gained states or changed vocabulary."""
    if variable.coefficients:
        return replace(variable, coefficients=carried_over(variable, before, after))
    if variable.is_input and variable.shares is not None:
        shares = np.pad(variable.shares, (0, len(variable.levels) - len(variable.shares)))
        return replace(variable, shares=shares)
    return variable


def _within_limit(variable: Variable, states: list[str]) -> tuple[str, ...]:
    if len(states) > MAX_STATES:
        raise TooLargeError(
            f"{quote(variable.name)} has {len(states):,} different values, and the limit is "
            f"{MAX_STATES:,}. Use `bins` for numbers, or `kind: words` for text."
        )
    return tuple(states)


def _report_new_values(variable: Variable, counts: Counter[str]) -> None:
    if new := [s for s in seen_states(counts) if not variable.names.candidates(s)]:
        warnings.warn(
            f"{quote(variable.name)} keeps the states of its first fit, so {listing(new)} count as "
            f"{quote(CATCH_ALL)}. To learn them, fit the network with no numbers to all the logs.",
            LogWarning,
            stacklevel=5,
        )


def _lacks(variable: Variable, reader: Reader, what: str, mend: str) -> LogError:
    return LogError(
        f"{reader.log.name} has no values of {quote(variable.name)} to take its {what} from. "
        f"{mend}, or add the column and do not hide it."
    )


def _with_states(variable: Variable, reader: Reader, counts: Counter[str]) -> Variable:
    states = seen_states(counts)
    soft = [
        column.strip()[len(variable.column or variable.name) + 1 :].strip()
        for column in reader.soft.get(variable.name, ())
    ]
    known = Names(soft)
    states = soft + [state for state in states if not known.candidates(state)]
    if not states:
        raise _lacks(variable, reader, "states", "List `states`, or give a count for latent ones")
    _within_limit(variable, states)
    otherwise = variable.otherwise
    if otherwise is None and variable.role in ("action", "cue", "context") and not soft:
        otherwise = CATCH_ALL
    for name in (variable.missing, otherwise):
        if name is not None and not Names(states).candidates(name):
            states.append(name)
    return replace(variable, states=tuple(states), otherwise=otherwise)


def seen_states(counts: Counter[str]) -> list[str]:
    """The distinct values, in order, each in its commonest spelling."""
    alike: dict[str, list[str]] = {}
    for text in counts:
        alike.setdefault(loosen(text), []).append(text)
    if alike.keys() == {*FLAGS[0], *FLAGS[1]}:
        alike = {truth: alike[truth] for truth in FLAGS[1]}
    names = [min(each, key=lambda text: (-counts[text], text)) for each in alike.values()]
    return sorted((name for name in names if name != "*"), key=_natural)


def _natural(name: str) -> tuple[Any, ...]:
    return (0, len(name), name) if name.isdecimal() else (1, 0, name.casefold())


def quantile_edges(numbers: np.ndarray, bins: int) -> tuple[float, ...]:
    """Edges of bins of about equal counts. A heap of one value gets a bin of its own."""
    edges = np.quantile(numbers, np.arange(1, bins) / bins)
    if (np.diff(edges, prepend=numbers.min()) > 0).all():
        return tuple(edges.tolist())
    values, counts = np.unique(numbers, return_counts=True)
    below, cuts = np.cumsum(counts) - counts, [0]
    while len(cuts) < bins and cuts[-1] + 1 < len(values):
        start = cuts[-1]
        ideal = below[start] + (len(numbers) - below[start]) / (bins - len(cuts) + 1)
        cuts.append(start + 1 + int(abs(below[start + 1 :] - ideal).argmin()))
    unused = values[-1] + max(abs(values[-1]), 1) * np.arange(1, bins - len(cuts) + 1)
    return (*values[cuts[1:]].tolist(), *unused.tolist())
