"""Fitting a mixture: counts of pairs from the whole log, and shares from held-out users."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine import Evidence, Mixture, derived_chunks, input_bags, matrix_of
from usermodel.learning.folds import folds_of
from usermodel.model.network import Network
from usermodel.model.terms import SAME, SparseRows
from usermodel.model.variable import OVERALL, Variable

Counts = dict[str, Any]  # by input, a sparse array (level, value)

_FOLDS = 5
_ENOUGH = 200_000  # held-out events, up to which further folds are used
_SWEEPS = 40
_ROUNDING = 1e-7  # below which a count is what a subtraction left


def _counted(variable: Variable) -> list[str]:
    return sorted({factor.name for (factor,) in variable.mixture if factor.way != SAME})


def pairs_in(network: Network, variable: Variable, derived: Evidence) -> Counts:
    """How much each input's levels came with each value, and how often each value came at all."""
    from scipy.sparse import csr_array

    values = derived.values.get(variable.name, np.full(len(derived), -1, np.int32))
    counts = {
        OVERALL: csr_array(np.bincount(values[values >= 0], minlength=variable.size)[None] * 1.0)
    }
    for name in _counted(variable):
        offsets, levels, amounts = input_bags([network[name]], derived)
        own, shape = np.repeat(values, np.diff(offsets)), (len(network[name].levels), variable.size)
        kept = (own >= 0) & (amounts > _ROUNDING)
        counts[name] = csr_array((amounts[kept], (levels[kept], own[kept])), shape)
    return counts


def earlier_pairs(network: Network, variable: Variable, share: float) -> Counts:
    """That share of what earlier fits counted, over the levels and states that there are now."""
    from scipy.sparse import csr_array

    counts = {}
    for name in (OVERALL, *_counted(variable)):
        shape = 1 if name == OVERALL else len(network[name].levels), variable.size
        counts[name] = csr_array(shape)
        if name in variable.pairs:
            counts[name] = matrix_of(variable.pairs[name], variable.size) * share
            counts[name].resize(shape)
    return counts


def with_pairs(network: Network, variable: Variable, counts: Mapping[str, Any]) -> Variable:
    """The variable with these counts, which it takes over. Its shares are even if it had none."""
    pairs = {}
    for name, matrix in counts.items():
        matrix.data[matrix.data < _ROUNDING] = 0
        matrix.eliminate_zeros()
        matrix.sum_duplicates()
        columns = matrix.indices.astype(np.int32, copy=False)
        pairs[name] = SparseRows(matrix.indptr.astype(np.int64), columns, matrix.data)
    shape = variable.mixture_shape(network.variables)
    shares = np.full(shape, 1 / shape[1]) if variable.shares is None else variable.shares
    return replace(variable, pairs=pairs, shares=shares)


def fitted(
    network: Network, variable: Variable, counts: Counts, sample: Evidence, forget: float
) -> Variable:
    """`counts` are of a whole log, of which `sample` is some users or all."""
    earlier = earlier_pairs(network, variable, 1 - forget)
    if variable.pairs:
        counts = {name: each + earlier[name] for name, each in counts.items()}
    variable = with_pairs(network, variable, counts)
    chances, contexts = map(np.concatenate, zip(*_held_out(network, variable, sample), strict=True))
    start = np.asarray(variable.shares)
    imagined = start * (start.shape[1] + earlier[OVERALL].sum() / len(start))
    return replace(variable, shares=_shares(chances, contexts, imagined))


def _held_out(
    network: Network, variable: Variable, sample: Evidence
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each term's probability of some events' values, from the counts without their fold."""
    folds, scored = folds_of(network, sample, _FOLDS, _FOLDS, _FOLDS * _ENOUGH), 0
    yield np.empty((0, len(variable.mixture) + 1)), np.empty(0, np.int64)
    for fold in range(_FOLDS):
        if scored >= 0.8 * _ENOUGH or variable.name not in sample.values:
            return
        rows = np.flatnonzero(np.isin(sample.users, sample.users[folds == fold]))
        counted = (folds == fold)[rows] & sample.present(variable)[rows]
        chunks = [chunk[counted[own]] for own, chunk in derived_chunks(network, sample[rows])]
        rest = {name: matrix_of(each, variable.size) for name, each in variable.pairs.items()}
        for own in (pairs_in(network, variable, chunk) for chunk in chunks):
            rest = {name: each - own[name] for name, each in rest.items()}
        if chunks:
            mixture = Mixture(with_pairs(network, variable, rest), network.variables)
            del rest
            for chunk in chunks:
                scored += len(chunk)
                yield mixture.by_term(
                    input_bags(mixture.inputs, chunk), chunk.values[variable.name]
                )


def _shares(chances: np.ndarray, contexts: np.ndarray, imagined: np.ndarray) -> np.ndarray:
    """EM for shares (context, term) that are renormalised over the terms that an event has."""
    from scipy.sparse import csr_array

    present, chances = ~np.isnan(chances) * 1.0, np.nan_to_num(chances)
    events, worth = np.arange(len(contexts)), imagined.sum(axis=1, keepdims=True)
    member = csr_array((np.ones(len(events)), (contexts, events)), (len(imagined), len(events)))
    shares = imagined / worth

    def by_context(rows: np.ndarray) -> np.ndarray:
        totals = np.einsum("et,et->e", shares[contexts], rows)
        return np.asarray(member @ (rows / totals[:, None]))

    for _ in range(_SWEEPS):
        shares = (shares * by_context(chances) + imagined) / (by_context(present) + worth)
        shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(shares)
