"""A mixture of sparse terms over a large variable, at a cost that follows each event's own inputs.

Term 0 is the values' overall shares. Each other takes an input's bag, and gives the mean of the
matrix rows of its levels, weighted by their amounts. Inputs are as in `effects`.
"""

from typing import NamedTuple

import numpy as np

from usermodel.engine.kernels.effects import Inputs
from usermodel.jit import inlined, kernel
from usermodel.model.terms import SUPPORT_EDGES

_SUPPORTS = len(SUPPORT_EDGES) + 1


class Tables(NamedTuple):
    """`terms` has rows of an input, and the span of `rows` that gives each level's row or -1.

    Row r has `probabilities` for the rising `columns` from `starts[r]`. `support` is the count
    behind each level of the input `supported`. `gates` has rows of an input and its size.
    """

    terms: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    probabilities: np.ndarray
    overall: np.ndarray
    by_overall: np.ndarray  # the values, commonest first
    supported: int
    support: np.ndarray
    gates: np.ndarray


@inlined
def _row(tables: Tables, term: int, level: int) -> int:
    place = tables.terms[term, 1] + level
    return tables.rows[place] if level >= 0 and place < tables.terms[term, 2] else -1


@inlined
def _total(inputs: Inputs, events: int, event: int, tables: Tables, term: int) -> float:
    """The amount in a term's bag, without the levels that have no row."""
    starts, levels, amounts = inputs
    at, total = tables.terms[term, 0] * events + event, 0.0
    for entry in range(starts[at], starts[at + 1]):
        total += amounts[entry] if _row(tables, term, levels[entry]) >= 0 else 0.0
    return total


@inlined
def _context(inputs: Inputs, events: int, event: int, tables: Tables) -> int:
    """Which row of shares the event takes. An empty gate has a state of its own."""
    starts, levels, amounts = inputs
    context, support, highest = 0, 0.0, 0.0
    for gate in range(len(tables.gates)):
        at, size = tables.gates[gate, 0] * events + event, tables.gates[gate, 1]
        known = starts[at] < starts[at + 1] and 0 <= levels[starts[at]] < size
        context = context * (size + 1) + (levels[starts[at]] if known else size)
    if tables.supported >= 0:
        at = tables.supported * events + event
        for entry in range(starts[at], starts[at + 1]):
            if amounts[entry] > highest and 0 <= levels[entry] < len(tables.support):
                support, highest = tables.support[levels[entry]], amounts[entry]
    context *= _SUPPORTS
    for edge in SUPPORT_EDGES:
        context += support >= edge
    return context


@kernel
def by_term(inputs: Inputs, tables: Tables, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each term's probability of each event's value, or NaN if it is empty; and the contexts."""
    starts, levels, amounts = inputs
    events = len(values)
    found, contexts = np.zeros((events, len(tables.terms) + 1)), np.zeros(events, np.int64)
    for event in range(events):
        value, contexts[event] = values[event], _context(inputs, events, event, tables)
        found[event, 0] = tables.overall[value] if value >= 0 else 1.0
        for term in range(len(tables.terms) if value >= 0 else 0):
            at, total = tables.terms[term, 0] * events + event, 0.0
            for entry in range(starts[at], starts[at + 1]):
                row = _row(tables, term, levels[entry])
                if row < 0:
                    continue
                low, high, total = (
                    tables.starts[row],
                    tables.starts[row + 1],
                    total + amounts[entry],
                )
                while high - low > 1:
                    middle = (low + high) >> 1
                    low, high = (middle, high) if tables.columns[middle] <= value else (low, middle)
                if tables.columns[low] == value:
                    found[event, term + 1] += amounts[entry] * tables.probabilities[low]
            found[event, term + 1] = found[event, term + 1] / total if total > 0 else np.nan
    return found, contexts


@kernel
def most_probable(
    inputs: Inputs, events: int, tables: Tables, shares: np.ndarray, top: int, scratch: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each event's `top` values and their probabilities. With a `top` of 0, all the probabilities.

    Only the values of the event's own rows, and the commonest overall, can be among the top. Of
    equal ones, the lowest comes first. `scratch` has a zero for each value, and is left so.
    """
    starts, levels, amounts = inputs
    best = np.zeros((events, top), np.int32)
    found = np.full((events, top if top else len(scratch)), -1.0)
    totals, touched = np.empty(len(tables.terms)), np.empty(len(scratch), np.int32)
    for event in range(events):
        own, count = shares[_context(inputs, events, event, tables)], 0
        present = own[0]
        for term in range(len(totals)):
            totals[term] = _total(inputs, events, event, tables, term)
            present += own[term + 1] if totals[term] > 0 else 0.0
        for term in range(len(totals)):
            at = tables.terms[term, 0] * events + event
            for entry in range(starts[at], starts[at + 1] if totals[term] > 0 else 0):
                row = _row(tables, term, levels[entry])
                share = own[term + 1] / present * amounts[entry] / totals[term]
                for place in range(tables.starts[row], tables.starts[row + 1] if row >= 0 else 0):
                    value, gain = tables.columns[place], share * tables.probabilities[place]
                    if gain > 0:
                        if scratch[value] == 0:
                            touched[count] = value
                            count += 1
                        scratch[value] += gain
        for rank in range(top if top else len(scratch)):
            if scratch[tables.by_overall[rank]] == 0:
                touched[count] = tables.by_overall[rank]
                count += 1
        for turn in range(count):
            value = touched[turn]
            probability = scratch[value] + own[0] / present * tables.overall[value]
            scratch[value], rank = 0.0, top
            if not top:
                found[event, value] = probability
            while rank and (found[event, rank - 1], value) < (probability, best[event, rank - 1]):
                rank -= 1
                if rank + 1 < top:
                    best[event, rank + 1], found[event, rank + 1] = (
                        best[event, rank],
                        found[event, rank],
                    )
            if rank < top:
                best[event, rank], found[event, rank] = value, probability
    return best, found


@kernel
def largest_in_rows(starts: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """Which entries are among their row's `most` largest. Of equal ones, the first are."""
    kept = np.ones(len(values), np.bool_)
    for row in range(len(starts) - 1):
        low, high = starts[row], starts[row + 1]
        if high - low <= most:
            continue
        least, left = np.partition(values[low:high], high - low - most)[high - low - most], most
        for place in range(low, high):
            left -= values[place] > least
        for place in range(low, high):
            kept[place] = values[place] > least or (values[place] == least and left > 0)
            left -= values[place] == least
    return kept
