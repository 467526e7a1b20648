"""One variable as a Markov chain, while all that it depends on stays as it is."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from usermodel.errors import UserModelError, quote
from usermodel.model.forgetting import Rates, log_kept, with_redrawing
from usermodel.model.term_weights import term_weights
from usermodel.model.terms import PREVIOUS, Factor
from usermodel.model.tidy import given_columns
from usermodel.model.variable import Variable

if TYPE_CHECKING:
    import pandas as pd

Variables = Mapping[str, Variable]


class Chains(NamedTuple):
    """One for each joint state of `given`: `starts` (chain, state), `steps` (chain, from, to)."""

    given: list[Factor]
    starts: np.ndarray
    steps: np.ndarray


def chains_of(variable: Variable, variables: Variables, gap: float | None) -> Chains:
    name, size = variable.name, variable.size
    if variable.is_input or not variable.lasting:
        raise UserModelError(f"{quote(name)} does not last beyond an event, so it is no chain.")
    if gap is None and variable.half_life != np.inf:
        raise UserModelError(
            f'{quote(name)} has a `half_life`, so give the time between events, as in gap="30s".'
        )
    parents = list(map(Factor, variable.parents))
    previous = [Factor(each, PREVIOUS) for each in variable.previous]
    table = _rows(variable, variables, "table", parents)
    own = Factor(name, PREVIOUS)
    given = [each for each in previous if each != own] + parents
    follows = _rows(variable, variables, "transition", previous + parents) if previous else None
    if follows is None:
        follows = np.eye(size)
    elif own in previous:
        follows = np.moveaxis(follows, previous.index(own), -2)
    else:
        follows = follows[..., None, :]
    kept = np.exp(log_kept(*Rates.of(variable), gap or 0.0))
    shape = (*(variables[each.name].size for each in given), size)
    steps = np.broadcast_to(with_redrawing(follows, table[..., None, :], kept), (*shape, size))
    return Chains(
        given, np.broadcast_to(table, shape).reshape(-1, size), steps.reshape(-1, size, size)
    )


def _rows(variable: Variable, variables: Variables, part: str, axes: list[Factor]) -> np.ndarray:
    """A table or a transition. Effects give theirs at an event whose inputs are empty."""
    if not variable.effects:
        return np.asarray(getattr(variable, part))
    sums = np.zeros([*(variables[each.name].size for each in axes), variable.size])
    for each in term_weights(variable, variables):
        if set(each.term) <= set(axes):
            own = np.zeros(
                [n if a in each.term else 1 for a, n in zip(axes, sums.shape[:-1], strict=True)]
                + [variable.size]
            )
            own[*(each.positions.get(axis, 0) for axis in axes), each.columns] = each.weights
            sums += own
    odds = np.exp(sums - sums.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _frame(
    variable: Variable, variables: Variables, chains: Chains, columns: dict[str, np.ndarray]
) -> "pd.DataFrame":
    import pandas as pd

    columns = {"state": np.tile(np.array(variable.levels, object), len(chains.starts))} | columns
    return pd.DataFrame(given_columns(chains.given, variables, variable.size, columns) | columns)


def durations_frame(variable: Variable, variables: Variables, gap: float | None) -> "pd.DataFrame":
    chains = chains_of(variable, variables, gap)
    with np.errstate(divide="ignore"):
        events = 1 / (chains.steps * ~np.eye(variable.size, dtype=bool)).sum(axis=-1).ravel()
    seconds = {"seconds": events * gap} if gap else {}
    return _frame(variable, variables, chains, {"events": events} | seconds)


def stationary_frame(variable: Variable, variables: Variables, gap: float | None) -> "pd.DataFrame":
    chains = chains_of(variable, variables, gap)
    found = map(np.concatenate, zip(*map(long_run, chains.starts, chains.steps), strict=True))
    columns = dict(zip(("probability", "closed_class", "period"), found, strict=True))
    return _frame(variable, variables, chains, columns)


def long_run(start: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each state's long-run share from this start, its closed class from 1, and that one's period.

    All three are 0 for a transient state.
    """
    from scipy.sparse.csgraph import connected_components

    arcs = step > 0
    labels = connected_components(arcs, connection="strong")[1]
    transient = np.isin(labels, labels[(arcs & (labels[:, None] != labels)).any(axis=1)])
    # I - step, with a diagonal that loses no digits where a state is hardly ever left.
    moves = step * ~np.eye(len(step), dtype=bool)
    flow = np.diag(moves.sum(axis=1)) - moves
    visits = np.linalg.solve(flow[np.ix_(transient, transient)].T, start[transient])
    arrivals = start + visits @ step[transient]
    shares, (classes, periods) = np.zeros(len(step)), np.zeros((2, len(step)), np.int64)
    for number, label in enumerate(dict.fromkeys(labels[~transient]), start=1):
        members = labels == label
        within = np.ix_(members, members)
        shares[members] = arrivals[members].sum() * _balance(moves[within])
        classes[members], periods[members] = number, _period(arcs[within])
    return shares, classes, periods


def _balance(moves: np.ndarray) -> np.ndarray:
    """An irreducible chain's stationary distribution, by state reduction, which never subtracts."""
    moves, shares = moves.copy(), np.ones(len(moves))
    for last in range(len(moves) - 1, 0, -1):
        moves[:last, last] /= moves[last, :last].sum()
        moves[:last, :last] += np.outer(moves[:last, last], moves[last, :last])
    for state in range(1, len(moves)):
        shares[state] = shares[:state] @ moves[:state, state]
    return np.asarray(shares / shares.sum())


def _period(arcs: np.ndarray) -> int:
    from scipy.sparse.csgraph import shortest_path

    depths = shortest_path(arcs, unweighted=True, indices=0).astype(np.int64)
    sources, targets = np.nonzero(arcs)
    return int(np.gcd.reduce(depths[sources] + 1 - depths[targets]))
