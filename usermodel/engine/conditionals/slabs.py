"""Writing a variable's table at each event into that event's row of evidence.

A step reads it there as it would any table, so inference stays exact. The E-step returns the
posterior in the same place, and that becomes the M-step's examples.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import Plan, Slab
from usermodel.engine.conditionals import effects
from usermodel.engine.conditionals.effects import NO_VALUES, Design, Examples
from usermodel.engine.conditionals.mixture import Mixture
from usermodel.engine.evidence import ABSENT
from usermodel.engine.kernels.effects import Inputs, Model
from usermodel.model.terms import PREVIOUS, Factor
from usermodel.model.variable import Variable


class _Part(NamedTuple):
    """A table or a transition. `own` is the variable's own axis in the slab, or None."""

    slab: Slab
    own: int | None
    model: Model


class Conditional:
    """One variable under one plan. Its slab has only the observed value, if it is a plain leaf."""

    inputs: list[Variable]

    def __init__(self, plan: Plan, variables: Mapping[str, Variable], number: int) -> None:
        self.plan, self.number = plan, number
        self.variable = variables[plan.structure.families[number].name]
        self.observed_only = number in plan.computed
        if self.observed_only:
            self.slabs = [plan.evidence["leaves", plan.computed[number]]]
        else:
            self.slabs = [plan.evidence[part, number] for part in plan.parts_of(number)]

    @staticmethod
    def of(plan: Plan, variables: Mapping[str, Variable], number: int) -> "Conditional":
        mixed = variables[plan.structure.families[number].name].mixture
        return (MixtureSlab if mixed else EffectsSlabs)(plan, variables, number)

    @property
    def reads(self) -> object:
        """What `read` depends on, so that its result can be kept while this stays the same."""
        return self.inputs

    def read(self, inputs: Inputs, events: int) -> Any:
        """Whatever can be worked out from the inputs before the numbers are known."""
        return inputs

    def write(self, read: Any, codes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
        """Add to the `rows` of evidence, given the events' `codes` and the variable's `values`."""
        raise NotImplementedError


class MixtureSlab(Conditional):
    def __init__(self, plan: Plan, variables: Mapping[str, Variable], number: int) -> None:
        super().__init__(plan, variables, number)
        self.mixture = Mixture.of(self.variable, variables)
        self.inputs = self.mixture.inputs

    def write(self, read: Any, codes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
        if self.observed_only:
            logs = self.mixture.log_likelihoods(read, values)[:, None]
            rows[:, self.slabs[0].span] += float(self.variable.weight or 0) * logs
        else:
            rows[:, self.slabs[0].span] = np.log(self.mixture.most_probable(read, len(rows), 0)[1])


class EffectsSlabs(Conditional):
    def __init__(self, plan: Plan, variables: Mapping[str, Variable], number: int) -> None:
        super().__init__(plan, variables, number)
        self.design, families = Design.of(self.variable, variables), plan.structure.families
        self.inputs, parents = self.design.inputs, families[number].parents
        always = [v for v in parents if plan.patterns[v] == ObservationPattern.ALWAYS]
        self._indexed = always if self.observed_only else []
        self._parts = []
        for slab in self.slabs:
            factors = [Factor(families[a.variable].name, PREVIOUS * bool(a.age)) for a in slab.axes]
            own = None if self.observed_only else factors.index(Factor(self.variable.name))
            axes = [factor for position, factor in enumerate(factors) if position != own]
            indexed = [Factor(families[v].name) for v in self._indexed]
            sizes = {factor: variables[factor.name].size for factor in (*indexed, *axes)}
            self._parts.append(_Part(slab, own, self.design.model(indexed, axes, sizes)))

    @property
    def reads(self) -> object:
        return self.design

    def read(self, inputs: Inputs, events: int) -> Any:
        return self.design.features(inputs, events)

    def _slots(self, codes: np.ndarray) -> np.ndarray:
        slots = np.zeros(len(codes), np.int64)
        for parent in self._indexed:
            slots = slots * self.plan.structure.families[parent].size + codes[:, parent]
        return slots

    def write(self, read: Any, codes: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
        slots = self._slots(codes)
        for slab, own, model in self._parts:
            if own is None:
                logs = effects.log_likelihoods(self.variable, read, model, slots, values)
                rows[:, slab.span] += float(self.variable.weight or 0) * logs
                continue
            logs = effects.rows_of(self.variable, read, model, slots)
            if own < len(slab.axes) - 1:
                sizes = [axis.size for position, axis in enumerate(slab.axes) if position != own]
                logs = np.moveaxis(logs.reshape(len(rows), *sizes, -1), -1, 1 + own)
            rows[:, slab.span] = logs.reshape(len(rows), -1)

    def examples(
        self, read: Any, codes: np.ndarray, values: Any, posterior: np.ndarray, rows: np.ndarray
    ) -> list[Examples]:
        """From a `posterior` that is laid out as the evidence is, for these rows of the log."""
        structure, found = self.plan.structure, []
        # Where nothing depends on a variable that was not seen, its posterior is only its prior.
        matters = codes[:, self.number] != ABSENT if self.number in structure.barren else True
        for slab, own, model in self._parts:
            shares = posterior[:, slab.span].reshape(len(rows), *(axis.size for axis in slab.axes))
            shares = shares[..., None] if own is None else np.moveaxis(shares, 1 + own, -1)
            shares = np.array(shares.reshape(len(rows), -1, shares.shape[-1]), order="C")
            events = np.flatnonzero((np.einsum("ecv->e", shares) > 0) & matters)
            seen = np.ascontiguousarray(values) if own is None else NO_VALUES
            given = read, model, self._slots(codes), seen, shares, events, rows
            found.append(Examples(self.variable.kind, *given))
        return found
