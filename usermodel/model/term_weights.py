"""The numbers of effects and mixtures, laid out for people to read."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from usermodel.model.file.coefficients import weights_of
from usermodel.model.terms import SAME, SUPPORT_EDGES, Factor, Term, term_name
from usermodel.model.variable import Variable

if TYPE_CHECKING:
    import pandas as pd

Variables = Mapping[str, Variable]
_EMPTY = "(empty)"
_PER = {"words": "token", "recent": "count"}


class TermWeights(NamedTuple):
    """A term's weights, each with its position along every factor's levels, and its `column`.

    A `same` factor has no position. The column is the variable's own state, if the term has one.
    """

    term: Term
    positions: dict[Factor, np.ndarray]
    columns: np.ndarray
    weights: np.ndarray

    @property
    def shared(self) -> bool:
        """Whether one weight serves all the variable's states."""
        return len(self.positions) < len(self.term)

    def level_names(self, variables: Variables) -> np.ndarray:
        named = [(variables[factor.name].levels, at) for factor, at in self.positions.items()]
        return _joined([(levels, at) for levels, at in named if levels], len(self.weights))


def term_weights(
    variable: Variable, variables: Variables, top: int | None = None
) -> Iterator[TermWeights]:
    """The intercept and then each term: all its weights, or the `top` in size, largest first."""
    for shape, support, weights in weights_of(variable, variables):
        places = np.arange(len(weights))
        if top is not None:
            if top < len(weights):
                places = np.sort(np.argpartition(-abs(weights), top)[:top])
            places = places[np.argsort(-abs(weights[places]), kind="stable")]
        rows = np.searchsorted(support.starts, places, side="right") - 1
        keys, joint = np.divmod(rows, shape.rows_per_key)
        inputs = iter(support.keys[keys].T)
        modelled = iter(np.unravel_index(joint, shape.modelled_sizes or (1,)))
        positions = {
            factor: next(inputs if variables[factor.name].is_input else modelled)
            for factor in shape.term
            if factor.way != SAME
        }
        yield TermWeights(shape.term, positions, support.columns[places], weights[places])


def _joined(axes: Sequence[tuple[Sequence[str], np.ndarray]], count: int) -> np.ndarray:
    """For each of `count` rows, the names at its positions along these axes, as one text."""
    found = np.full(count, "", object)
    for number, (names, positions) in enumerate(axes):
        own = np.array(names, object)[positions]
        found = found + ", " + own if number else own
    return found


def _per(term: Term, variables: Variables) -> str:
    """What a term's weights are multiplied by."""
    found = []
    for each in (variables[factor.name] for factor in term):
        if not each.discrete:
            unit = _PER.get(each.kind, "sd" if each.spread else "unit")
            found.append(f"{unit} of {each.name}")
    return " and ".join(found)


def effects_frame(variable: Variable, variables: Variables, top: int | None) -> "pd.DataFrame":
    import pandas as pd

    assert variable.coefficients
    frames, shrinkage = [], variable.coefficients.shrinkage
    for number, each in enumerate(term_weights(variable, variables, top)):
        per_unit = each.weights
        for factor, positions in each.positions.items():
            if spread := variables[factor.name].spread:
                per_unit = per_unit / np.array(spread)[positions]
        own = [(variable.states, each.columns)] if variable.states and not each.shared else []
        columns = {
            "term": np.full(len(per_unit), term_name(each.term), object),
            "levels": each.level_names(variables),
            "state": _joined(own, len(per_unit)),
            "weight": each.weights,
            "per": np.full(len(per_unit), _per(each.term, variables), object),
            "per_unit": per_unit,
            "shrinkage": np.full(len(per_unit), (shrinkage and shrinkage[number]) or np.nan),
        }
        frames.append(columns)
    return pd.DataFrame({key: np.concatenate([each[key] for each in frames]) for key in frames[0]})


def shares_frame(variable: Variable, variables: Variables) -> "pd.DataFrame":
    import pandas as pd

    terms = ["overall", *map(term_name, variable.mixture)]
    edges = [f"{edge:g}" for edge in SUPPORT_EDGES]
    between = [f"{low} to {high}" for low, high in pairwise(edges)]
    bands = [f"below {edges[0]}", *between, f"from {edges[-1]}"]
    gates = [(*(variables[gate].states or [""]), _EMPTY) for gate in variable.gates]
    shares = np.asarray(variable.shares).reshape(*map(len, gates), len(bands), len(terms))
    if all(factor.way == SAME for (factor,) in variable.mixture):  # no pairs are counted
        shares, bands = shares[..., :1, :], [""]
    *gated, band, term = np.indices(shares.shape).reshape(shares.ndim, -1)
    columns = {
        "gates": _joined(list(zip(gates, gated, strict=True)), shares.size),
        "support": np.array(bands, object)[band],
        "term": np.array(terms, object)[term],
        "share": (shares / shares.sum(axis=-1, keepdims=True)).ravel(),
    }
    return pd.DataFrame(columns)
