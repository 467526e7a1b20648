"""Which values of other variables mark out each state of a variable."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from usermodel.errors import TooLargeError, quote
from usermodel.model.limits import MAX_TABLE
from usermodel.model.network import Network
from usermodel.model.term_weights import term_weights
from usermodel.model.terms import Factor, term_name
from usermodel.model.variable import OVERALL, Variable

Marks = list[list[str]]  # for each state, the most telling first


def marks_of(network: Network, name: str, count: int, rows: int) -> Iterator[tuple[str, Marks]]:
    """For a variable's first `rows` states: by each child, and then by each of its own terms."""
    for child in network.variables.values():
        names = child.states or child.vocabulary
        if not names or child.mixture or name not in (*child.parents, *child.inputs):
            continue
        shares = (_by_effects if child.effects else _by_table)(network, child, name)
        usual, shares = np.maximum(shares.mean(axis=0), 1e-300), shares[:rows]
        marks = shares * np.log(np.maximum(shares, 1e-300) / usual)
        marks[np.isclose(shares, usual, rtol=1e-12, atol=0)] = 0
        ranked = np.argsort(-marks, axis=1, kind="stable")[:, :count]
        yield (
            child.name,
            [[names[n] for n in best if marks[state, n] > 0] for state, best in enumerate(ranked)],
        )
    yield from _own_terms(network, network[name], count, rows)


def _by_table(network: Network, child: Variable, name: str) -> np.ndarray:
    """The child's probabilities (state of `name`, value)."""
    fitted_steps = child.previous and child.counts.get("transition") is not None
    part = "transition" if fitted_steps else "table"
    table: Any = getattr(child, part)
    axis = len(child.given(part)) - len(child.parents) + child.parents.index(name)
    counts = np.moveaxis(
        table * (np.asarray(child.counts.get(part, 1.0)) + 1e-9)[..., None], axis, 0
    )
    counts = counts.reshape(len(counts), -1, table.shape[-1]).sum(axis=1)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))


def _by_effects(network: Network, child: Variable, name: str) -> np.ndarray:
    """The same, from log-odds that are averaged over the other discrete factors.

    Numbers are at their centres, words and fading counts are empty, and `same` is left out.
    """
    if network[name].size * child.size > MAX_TABLE:
        raise TooLargeError(
            f"{quote(name)} and {quote(child.name)} have too many pairs of states to compare. "
            "Read the largest weights with `network.effects`."
        )
    sums = np.zeros((network[name].size, child.size))
    for each in term_weights(child, network.variables):
        if each.shared or not all(network[factor.name].discrete for factor in each.term):
            continue
        positions, weights = dict(each.positions), each.weights
        states = positions.pop(Factor(name), None)
        for factor, at in positions.items():
            other = network[factor.name]
            known = other.is_input and other.shares is not None
            weights = weights * (np.asarray(other.shares)[at] if known else 1 / other.size)
        if states is None:
            sums += np.bincount(each.columns, weights, child.size)
        else:
            np.add.at(sums, (states, each.columns), weights)
    odds = np.exp(sums - sums.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _own_terms(
    network: Network, own: Variable, count: int, rows: int
) -> Iterator[tuple[str, Marks]]:
    """The inputs' levels that most raise each state; for a mixture, those most seen with it."""
    for each in term_weights(own, network.variables) if own.effects else ():
        named = [network[factor.name] for factor in each.positions]
        if not each.shared and any(v.is_input and (v.states or v.vocabulary) for v in named):
            best = _largest(each.columns, each.weights, count, rows)
            positions = {factor: at[best] for factor, at in each.positions.items()}
            chosen = each._replace(positions=positions, weights=each.weights[best])
            names = chosen.level_names(network.variables).tolist()
            yield term_name(each.term), _grouped(each.columns[best], names, rows)
    for name, pairs in own.pairs.items():
        if name != OVERALL:
            best, levels = _largest(pairs.columns, pairs.values, count, rows), network[name].levels
            found = np.searchsorted(pairs.starts, best, side="right") - 1
            yield name, _grouped(pairs.columns[best], [levels[at] for at in found], rows)


def _largest(states: np.ndarray, amounts: np.ndarray, count: int, rows: int) -> np.ndarray:
    """The places of each state's `count` largest positive amounts, state after state."""
    places = np.flatnonzero((amounts > 0) & (states < rows))
    places = places[np.lexsort((-amounts[places], states[places]))]
    ranks = np.arange(len(places)) - np.searchsorted(states[places], states[places])
    return np.asarray(places[ranks < count])


def _grouped(states: np.ndarray, names: Sequence[str], rows: int) -> Marks:
    found: Marks = [[] for _ in range(rows)]
    for state, name in zip(states.tolist(), names, strict=True):
        found[state].append(name)
    return found
