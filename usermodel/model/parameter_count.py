"""Counting a network's free parameters: the numbers that `fit` is free to choose."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from usermodel.model.kinds import KINDS
from usermodel.model.term_weights import TermWeights, term_weights
from usermodel.model.terms import PREVIOUS, SAME, SUPPORT_EDGES, Factor
from usermodel.model.variable import Variable

Variables = Mapping[str, Variable]
_HELD = 1e9  # a shrinkage that holds a term as it is


def count_parameters(variables: Variables, gappy: Collection[str] | None = None) -> dict[str, int]:
    """By modelled variable. `gappy` names the inputs that are empty at some events.

    Without a log to say which those are, they are the ones that derive from the past.
    """
    if gappy is None:
        gappy = [name for name, each in variables.items() if each.past and each.missing is None]
    return {
        name: sum(_in_table(each, part) for part in each.parts)
        + _in_effects(each, variables, gappy)
        + _in_mixture(each)
        + _in_settings(each)
        for name, each in variables.items()
        if not each.is_input
    }


def _in_table(variable: Variable, part: str) -> int:
    if part in variable.fixed:
        return 0
    table = getattr(variable, part)
    if names := KINDS[variable.kind].parameters:
        return int(table[..., 0].size * sum(name not in variable.fixed for name in names))
    return int(np.maximum(np.count_nonzero(table, axis=-1) - 1, 0).sum())


def _in_settings(variable: Variable) -> int:
    meaning = variable.meaning
    learnt = (meaning.slopes, meaning.intercepts, meaning.scales) if meaning else ()
    return len(variable.auto) + sum(int(np.count_nonzero(each)) for each in learnt)


def _in_mixture(variable: Variable) -> int:
    if not variable.mixture:
        return 0
    contexts, terms = np.asarray(variable.shares).shape
    if all(factor.way == SAME for (factor,) in variable.mixture):  # there is only one band
        contexts //= len(SUPPORT_EDGES) + 1
    rows = (np.diff(each.starts) for each in variable.pairs.values())
    return int(contexts * (terms - 1) + sum(np.maximum(each - 1, 0).sum() for each in rows))


def _in_effects(variable: Variable, variables: Variables, gappy: Collection[str]) -> int:
    """As in an analysis of variance, a term counts for what its margins do not already give.

    A factor has a margin if exactly one of its levels holds at every event. The other factors, and
    whether the term needs a previous event, tell one family of margins from another.
    """
    if not variable.coefficients or "effects" in variable.fixed:
        return 0

    def has_margin(factor: Factor) -> bool:
        return factor.way != SAME and variables[factor.name].discrete and factor.name not in gappy

    shrinkage = variable.coefficients.shrinkage or (None,) * (len(variable.effects) + 1)
    terms = zip(term_weights(variable, variables), shrinkage, strict=True)
    free = (each for each, precision in terms if (precision or 0) < _HELD)
    added: dict[tuple[frozenset[Factor], bool, frozenset[Factor]], int] = {}
    for each in sorted(free, key=lambda each: len(each.term)):
        crossed = [factor for factor in each.term if has_margin(factor)]
        rest = frozenset(each.term).difference(crossed)
        family = rest, any(factor.way == PREVIOUS for factor in each.term)
        for size in range(len(crossed) + 1):
            for margin in map(frozenset, combinations(crossed, size)):
                if (*family, margin) not in added:
                    below = sum(
                        n for key, n in added.items() if key[:2] == family and key[2] < margin
                    )
                    added[*family, margin] = max(_cells(variable, each, rest | margin) - below, 0)
    return sum(added.values()) + ("sd" in KINDS[variable.kind].parameters)


def _cells(variable: Variable, term: TermWeights, factors: Collection[Factor]) -> int:
    """The term's distinct weights over these factors, less one for each row with every state."""
    rows = np.zeros(len(term.weights), np.int64)
    for positions in (at for factor, at in term.positions.items() if factor in factors):
        rows = np.unique(rows * (positions.max(initial=0) + 1) + positions, return_inverse=True)[1]
    cells = np.unique(rows * variable.size + term.columns)
    if term.shared or not variable.discrete:
        return len(cells)
    return len(cells) - int((np.bincount(cells // variable.size) == variable.size).sum())
