"""A variable's effects, packed for the kernels: its features, its distribution, and its loss."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from usermodel.engine.conditionals.inputs import input_bags
from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels import effects as kernels
from usermodel.engine.kernels import logistic
from usermodel.engine.kernels.effects import Features, Inputs, Model
from usermodel.model.kinds import numeric_kind
from usermodel.model.term_shapes import TermShape, positions_among, shapes_of
from usermodel.model.terms import PREVIOUS, Factor, Sparsity
from usermodel.model.variable import Variable

NO_VALUES, NOTHING = np.empty(0, np.int32), np.empty(0)
_designs: "WeakKeyDictionary[Sparsity, Design]" = WeakKeyDictionary()


class Design:
    """How a variable's inputs become features. Without a `sparsity`, features are bare keys."""

    def __init__(
        self, variable: Variable, variables: Mapping[str, Variable], sparsity: Sparsity | None
    ) -> None:
        self.shapes, self.size = shapes_of(variable, variables), variable.size
        named = (each for shape in self.shapes for each in (*shape.inputs, shape.same) if each)
        self.inputs = list(dict.fromkeys(named))
        terms, factors, keys, maps = [], list[tuple[int, int]](), [], [NO_VALUES]
        key = row = mapped = 0
        for number, shape in enumerate(self.shapes):
            known = sparsity.supports[number].keys if sparsity else np.empty((0, len(shape.sizes)))
            keys.append(shape.key_numbers(known.astype(np.int64)))
            maps.append(positions_among(shape.same.levels, variable) if shape.same else NO_VALUES)
            same = self.inputs.index(shape.same) if shape.same else -1
            spans = len(factors), len(factors) + len(shape.inputs), key, key + len(known)
            terms.append((*spans, row, shape.rows_per_key, same, mapped, mapped + len(maps[-1])))
            factors += zip(map(self.inputs.index, shape.inputs), shape.sizes, strict=True)
            key, mapped = key + len(known), mapped + len(maps[-1])
            row += len(known) * shape.rows_per_key
        self._arrays = (
            np.array(terms, np.int64),
            np.array(factors, np.int64).reshape(-1, 2),
            np.concatenate(keys),
            np.concatenate(maps),
            sparsity is not None,
        )
        if sparsity:
            supports = zip(sparsity.supports, sparsity.bounds, strict=False)
            ends = [support.starts[1:] + first for support, first in supports]
            self._starts = np.concatenate([[0], *ends], dtype=np.int64)
            self._columns = np.concatenate([each.columns for each in sparsity.supports])

    @classmethod
    def of(cls, variable: Variable, variables: Mapping[str, Variable]) -> "Design":
        """The design of a variable that has its numbers. It is made once for all of a fit."""
        assert variable.coefficients
        sparsity = variable.coefficients.sparsity
        if sparsity not in _designs:
            _designs[sparsity] = cls(variable, variables, sparsity)
        return _designs[sparsity]

    def features(self, inputs: Inputs, events: int) -> Features:
        return kernels.expand(inputs, events, *self._arrays)

    def model(
        self, indexed: Sequence[Factor], axes: Sequence[Factor], sizes: Mapping[Factor, int]
    ) -> Model:
        """For slots over the `indexed` factors, and configurations over the `axes`.

        A term that names any other modelled factor has no part.
        """
        order = [*indexed, *axes]
        states = dict(zip(order, np.indices([sizes[each] for each in order]), strict=True))
        shifts = np.zeros([*(sizes[each] for each in order), len(self.shapes)], np.int64)
        for term, shape in enumerate(self.shapes):
            shifts[..., term] = _row_of_key(shape, states)
        slots = prod(sizes[each] for each in indexed)
        varies = np.array([not set(axes).isdisjoint(shape.modelled) for shape in self.shapes])
        shifts = shifts.reshape(slots, -1, len(self.shapes))
        return Model(self._starts, self._columns, shifts, varies, self.size)


def _row_of_key(shape: TermShape, states: Mapping[Factor, np.ndarray]) -> np.ndarray | int:
    if not all(each in states for each in shape.modelled):
        return -1
    if not shape.modelled:
        return 0
    return np.ravel_multi_index([states[each] for each in shape.modelled], shape.modelled_sizes)


def without_term(features: Features, term: int) -> Features:
    offsets, rows, amounts, terms, values = features
    return offsets, rows, amounts * (terms != term), terms, values


def _log_probabilities(
    features: Features, model: Model, slots: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    if model.size == 2:
        return logistic.log_probabilities(features, model, slots, weights, values)
    return kernels.predictors(features, model, slots, weights, True, values)


def log_likelihoods(
    variable: Variable, features: Features, model: Model, slots: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Of each event's value, or 0 if it has none, with axes (event, configuration)."""
    assert variable.coefficients
    if variable.discrete:
        codes, weights = np.ascontiguousarray(values), variable.coefficients.weights
        return _log_probabilities(features, model, slots, weights, codes)[..., 0]
    kind, found = numeric_kind(variable.kind), np.zeros((len(slots), model.shifts.shape[1]))
    prepared = kind.prepare(rows_of(variable, features, model, slots))
    kind.add_log_likelihood(values, np.arange(len(slots)), prepared, 1.0, found)
    return found


def rows_of(variable: Variable, features: Features, model: Model, slots: np.ndarray) -> np.ndarray:
    """Each event's table (event, configuration, row): log-probabilities, or a kind's parameters."""
    assert variable.coefficients
    weights, sd = variable.coefficients.weights, variable.coefficients.sd
    if variable.discrete:
        return _log_probabilities(features, model, slots, weights, NO_VALUES)
    sums = kernels.predictors(features, model, slots, weights, False, NO_VALUES)
    return numeric_kind(variable.kind).rows_for(sums[..., 0], sd)


def table_of(
    variable: Variable,
    variables: Mapping[str, Variable],
    given: Evidence | Callable[..., Inputs],
    part: str = "table",
) -> np.ndarray:
    """Any variable's table or transition at some events, with axes (event, parents' state, row).

    A plain table is the same at every event, and has one. A discrete row holds probabilities.
    `given` is the events' derived evidence, or gives the inputs of one event.
    """
    if not variable.effects:
        table = np.asarray(variable.table_or_shares if part == "table" else variable.transition)
        return table.reshape(1, -1, table.shape[-1])
    design, count = Design.of(variable, variables), len(given) if isinstance(given, Evidence) else 1
    bags = input_bags(design.inputs, given) if isinstance(given, Evidence) else given(design.inputs)
    previous = variable.previous if part == "transition" else ()
    axes = [*(Factor(name, PREVIOUS) for name in previous), *map(Factor, variable.parents)]
    model = design.model((), axes, {each: variables[each.name].size for each in axes})
    rows = rows_of(variable, design.features(bags, count), model, np.zeros(count, np.int64))
    return np.exp(rows) if variable.discrete else rows


def keys_at_events(
    variable: Variable, variables: Mapping[str, Variable], evidence: Evidence
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each term, the events of some derived evidence and the key numbers that they have."""
    design = Design(variable, variables, None)
    offsets, keys, _, terms, _ = design.features(input_bags(design.inputs, evidence), len(evidence))
    events = np.repeat(np.arange(len(evidence)), np.diff(offsets))
    return ((events[terms == term], keys[terms == term]) for term in range(len(design.shapes)))


@dataclass(frozen=True)
class Examples:
    """What an E-step leaves for the M-step of one variable's effects, from some events.

    `posterior` has axes (event, configuration, value); or if the `values` were seen, a last axis
    of 1. Only the listed `events` count. `rows` are all the events' rows in the evidence.
    """

    kind: str
    features: Features
    model: Model
    slots: np.ndarray
    values: np.ndarray
    posterior: np.ndarray
    events: np.ndarray
    rows: np.ndarray

    @property
    def mass(self) -> np.ndarray:
        """How much each of `events` counts."""
        return np.asarray(np.einsum("ecv->e", self.posterior.take(self.events, axis=0)))

    def add_counts(self, into: np.ndarray) -> None:
        """Make nonzero each weight of a discrete variable that some event's own value has used."""
        seen = self.events, self.values, self.posterior
        given = self.features, self.model, self.slots, np.zeros(len(into))
        kernels.softmax_loss(*given, *seen, into, NOTHING, 0.0)

    def to_arrays(self) -> dict[str, Any]:
        """As plain arrays, to wait on disk."""
        arrays = {f"features{number}": each for number, each in enumerate(self.features)}
        own = {key: each for key, each in vars(self).items() if key not in ("features", "model")}
        return arrays | self.model._asdict() | own

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Examples":
        features = tuple(arrays[key] for key in arrays if key.startswith("features"))
        model = Model._make(arrays[key] for key in Model._fields)
        rest = (arrays[key] for key in ("slots", "values", "posterior", "events", "rows"))
        return cls(str(arrays["kind"]), features, model._replace(size=int(model.size)), *rest)

    def losses(
        self, weights: np.ndarray, gradient: np.ndarray = NOTHING, curvature: np.ndarray = NOTHING
    ) -> np.ndarray:
        """The expected loss at each of `events`. A number's is for an sd of 1.

        The gradient and the Hessian's diagonal are added to the arrays that are given.
        """
        given = self.features, self.model, self.slots
        if self.kind == "discrete":
            seen = self.events, self.values, self.posterior
            if self.model.size == 2:
                return logistic.softmax_loss(*given, weights, *seen, gradient, curvature)
            return kernels.softmax_loss(*given, weights, *seen, gradient, curvature, 1.0)
        sums = kernels.predictors(*given, weights, False, NO_VALUES)[self.events, :, 0]
        loss, slope, bend = numeric_kind(self.kind).loss(self.values[self.events, None], sums)
        shares = self.posterior[self.events, :, 0]
        for into, derivative in ((gradient, slope), (curvature, bend)):
            if len(into):
                squared = into is curvature
                kernels.add_derivatives(*given, self.events, shares * derivative, squared, into)
        return np.asarray((shares * loss).sum(axis=1))
