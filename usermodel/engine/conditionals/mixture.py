"""A variable's mixture of sparse terms: its matrices, from counts of pairs, and its answers."""

from collections.abc import Mapping
from copy import copy
from typing import Any
from weakref import finalize

import numpy as np

from usermodel.engine.kernels import mixture as kernels
from usermodel.engine.kernels.effects import Inputs
from usermodel.model.term_shapes import positions_among
from usermodel.model.terms import NEAR, SAME, TWO_STEPS
from usermodel.model.variable import OVERALL, Variable

_LONGEST_ROW = 200  # values that a row keeps
_NEIGHBOURS = 20  # values that a walk of two steps follows from each
_DAMPING = 0.25  # nearness is divided by the value's count to this power
_IMAGINED = 0.5  # events of each value, in the overall shares
_mixtures: dict[int, "Mixture"] = {}  # by the counts that they are made from, while those live


class Mixture:
    """For a variable that has its `pairs`. Its `shares` are needed only for probabilities."""

    def __init__(self, variable: Variable, variables: Mapping[str, Variable]) -> None:
        factors, self.shares = [factor for (factor,) in variable.mixture], variable.shares
        names = list(dict.fromkeys([*(factor.name for factor in factors), *variable.gates]))
        self.inputs, self.size = [variables[name] for name in names], variable.size
        totals = matrix_of(variable.pairs[OVERALL], self.size).toarray()[0].astype(float)
        matrices = _Matrices(variable, variables, totals)
        terms, rows, parts, first_row, place = [], [], [], 0, 0
        for factor in factors:
            matrix, own = matrices.of(factor.name, factor.way)
            filled = np.append(np.diff(matrix.indptr) > 0, False)
            rows.append(np.where(filled[own], own + first_row, -1))
            terms.append((names.index(factor.name), place, place + len(own)))
            parts.append(matrix)
            first_row, place = first_row + matrix.shape[0], place + len(own)
        self.overall = overall = (totals + _IMAGINED) / (totals + _IMAGINED).sum()
        supported, support = matrices.support
        self._running: list[np.ndarray] = []  # made when first sampled from, for all the copies
        self._tables = kernels.Tables(
            np.array(terms, np.int64).reshape(-1, 3),
            np.concatenate(rows, dtype=np.int64),
            np.cumsum(np.concatenate([[0], *(np.diff(each.indptr) for each in parts)])),
            np.concatenate([each.indices for each in parts], dtype=np.int32),
            np.concatenate([each.data for each in parts], dtype=float),
            overall,
            np.argsort(-overall, kind="stable"),
            names.index(supported) if supported else -1,
            support,
            np.array(
                [(names.index(g), variables[g].size) for g in variable.gates], np.int64
            ).reshape(-1, 2),
        )

    @classmethod
    def of(cls, variable: Variable, variables: Mapping[str, Variable]) -> "Mixture":
        """The matrices are made once for a variable and all the copies that share its counts."""
        counts = variable.pairs[OVERALL].values
        if id(counts) not in _mixtures:
            _mixtures[id(counts)] = cls(variable, variables)
            finalize(counts, _mixtures.pop, id(counts), None)
        found = copy(_mixtures[id(counts)])
        found.shares = variable.shares
        return found

    def by_term(self, inputs: Inputs, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each term's probability of each value, or NaN if it is empty; and the contexts."""
        return kernels.by_term(inputs, self._tables, np.ascontiguousarray(values))

    def log_likelihoods(self, inputs: Inputs, values: np.ndarray) -> np.ndarray:
        """Of each event's value, or 0 if it has none."""
        probabilities, contexts = self.by_term(inputs, values)
        present = probabilities == probabilities
        shares = np.asarray(self.shares)[contexts] * present
        mixed = (shares * probabilities).sum(axis=1, where=present) / shares.sum(axis=1)
        return np.where(values >= 0, np.log(mixed), 0.0)

    def most_probable(
        self, inputs: Inputs, events: int, top: int, scratch: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `top` values and their probabilities (event, rank); for 0, all probabilities."""
        scratch = np.zeros(self.size) if scratch is None else scratch
        top, shares = min(top, self.size), np.asarray(self.shares)
        return kernels.most_probable(inputs, events, self._tables, shares, top, scratch)

    def sample(self, inputs: Inputs, events: int, random: np.random.Generator) -> np.ndarray:
        """A value for each event, with no dense row: a term, a level of its input, and a value."""
        (starts, levels, amounts), tables = inputs, self._tables
        probabilities, contexts = self.by_term(inputs, np.zeros(events, np.int32))
        shares = np.asarray(self.shares)[contexts] * ~np.isnan(probabilities)
        firsts = np.arange(events) * shares.shape[1]
        chosen = _pick(_running(shares), firsts, firsts + shares.shape[1], random) - firsts
        if not self._running:
            self._running += _running(tables.overall), _running(tables.probabilities)
        values = _pick(self._running[0], np.zeros(events, int), np.full(events, self.size), random)
        for term, (source, low, high) in enumerate(tables.terms.tolist(), 1):
            bags, known = source * events + np.flatnonzero(chosen == term), levels < high - low
            rows = np.where(known, np.append(tables.rows[low:high], -1)[levels * known], -1)
            rows = rows[
                _pick(_running(amounts * (rows >= 0)), starts[bags], starts[bags + 1], random)
            ]
            places = _pick(self._running[1], tables.starts[rows], tables.starts[rows + 1], random)
            values[chosen == term] = tables.columns[places]
        return values.astype(np.int32)


def _running(weights: np.ndarray) -> np.ndarray:
    return np.append(0.0, np.cumsum(weights))


def _pick(
    running: np.ndarray, starts: np.ndarray, ends: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A place in each span of some weights, in proportion to them, from their `running` totals."""
    low, high = running[starts], running[ends]
    points = np.minimum(low + (high - low) * random.random(len(starts)), np.nextafter(high, 0))
    return np.searchsorted(running, points, side="right") - 1


def matrix_of(rows: Any, columns: int) -> Any:
    """`SparseRows` as a SciPy matrix, which shares their memory."""
    from scipy.sparse import csr_array

    return csr_array(tuple(rows[::-1]), shape=(len(rows.starts) - 1, columns))


class _Matrices:
    """Each term's rows of probabilities. `support` is an input, and the count behind its levels."""

    def __init__(
        self, variable: Variable, variables: Mapping[str, Variable], totals: np.ndarray
    ) -> None:
        self.variable, self.variables, self.totals = variable, variables, totals
        self.support: tuple[str | None, np.ndarray] = None, np.empty(0)
        self._near: dict[str, Any] = {}

    def of(self, name: str, way: str) -> tuple[Any, np.ndarray]:
        """The matrix, and which of its rows each level of the input takes, or -1."""
        from scipy.sparse import eye_array

        levels = self.variables[name].levels
        own = positions_among(levels, self.variable)
        if way == SAME:
            return eye_array(self.variable.size, format="csr"), own
        if way == NEAR:
            return _normalised(self._nearness(name, own)), own
        if way == TWO_STEPS:
            step = _normalised(_cut(self._nearness(name, own), _NEIGHBOURS))
            parts = (step[low : low + 20_000] @ step for low in range(0, step.shape[0], 20_000))
            return _normalised(_stacked_without_diagonal(parts)), own
        counts = matrix_of(self.variable.pairs[name], self.variable.size)
        if not self.support[0]:
            self.support = name, _row_sums(counts)
        return _normalised(_cut(counts, _LONGEST_ROW)), np.arange(len(levels))

    def _nearness(self, name: str, own: np.ndarray) -> Any:
        """How often two values came close together, in either order. Common values are damped."""
        from scipy.sparse import csr_array

        if name not in self._near:
            size, levels = self.variable.size, np.flatnonzero(own >= 0)
            counts = matrix_of(self.variable.pairs[name], size)
            if len(own) != size or (own != np.arange(size)).any():
                ones = np.ones(len(levels), counts.dtype)
                counts = csr_array((ones, (own[levels], levels)), (size, len(own))) @ counts
            near = _without_diagonal((counts + counts.T).tocsr())
            self.support = name, np.append(_row_sums(near), 0.0)[own]
            near.data *= ((self.totals + 1) ** -_DAMPING).astype(near.dtype)[near.indices]
            self._near[name] = _cut(near, _LONGEST_ROW)
        return self._near[name]


def _row_sums(matrix: Any) -> np.ndarray:
    return np.asarray(matrix @ np.ones(matrix.shape[1], matrix.dtype), float)


def _without_diagonal(matrix: Any, first_row: int = 0) -> Any:
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    matrix.data[matrix.indices == rows + first_row] = 0
    matrix.eliminate_zeros()
    return matrix


def _stacked_without_diagonal(parts: Any) -> Any:
    from scipy.sparse import vstack

    kept = list[Any]()
    for part in parts:
        part.sort_indices()
        kept.append(_cut(_without_diagonal(part, sum(k.shape[0] for k in kept)), _LONGEST_ROW))
    return vstack(kept, format="csr")


def _cut(matrix: Any, most: int) -> Any:
    """A copy with each row's `most` largest entries."""
    if not matrix.has_sorted_indices:
        matrix = matrix.sorted_indices()
    starts = matrix.indptr.astype(np.int64)
    kept = kernels.largest_in_rows(starts, matrix.data, most)
    ends = np.append(0, np.cumsum(np.minimum(np.diff(starts), most)))
    return type(matrix)((matrix.data[kept], matrix.indices[kept], ends), matrix.shape)


def _normalised(matrix: Any) -> Any:
    matrix = matrix.astype(float)
    matrix.data /= np.repeat(_row_sums(matrix), np.diff(matrix.indptr))
    return matrix
