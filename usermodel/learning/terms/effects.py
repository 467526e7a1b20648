"""The prior of one variable's effects, and their maximisation step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from usermodel.engine import Examples
from usermodel.learning.terms.optimiser import Data, Penalty, minimise
from usermodel.model.kinds import KINDS, numeric_kind
from usermodel.model.network import Network
from usermodel.model.terms import SAME, Coefficients
from usermodel.model.value_types import Numbers
from usermodel.model.variable import CATCH_ALL, Variable

_INTERCEPT, _FIRST = 0.5, 5.0  # precisions, until better ones are found
OFF = 1e9  # a precision that holds a term still, as when a log gave no reason for it
_IMAGINED = 0.5  # events of each state, in the intercept's start
_LEAST_SD = 1e-9  # as a share of the prior's


@dataclass(frozen=True, eq=False)
class EffectsPrior:
    """Each weight is normal about `start`, with its term's precision and what earlier fits gave.

    With an sd, precisions are in units of it, as in ridge regression, and its own prior is worth
    one event more than the earlier fits had. `sought` lists the terms whose shrinkage is yet
    to be found.

    What a fit leaves for the next is the Hessian's diagonal. Where n terms of categories add to the
    same events, that understates the evidence by up to n times, so it is multiplied by `overlaps`.
    These also hold k / (k - 1) for k values, as what one value's weight gains the others' lose.
    """

    start: Coefficients
    has_sd: bool
    sought: tuple[int, ...]
    overlaps: tuple[float, ...]

    @classmethod
    def of(
        cls, network: Network, variable: Variable, written: bool, values: Any, forget: float
    ) -> "EffectsPrior":
        """For a variable whose coefficients have their support. `values` may be a sample."""
        assert variable.coefficients
        given, has_sd = variable.coefficients, "sd" in KINDS[variable.kind].parameters
        if given.information is not None and set((given.shrinkage or ())[1:]) == {OFF}:
            given = _reopened(given)
        usual = (_INTERCEPT, *[_FIRST] * len(variable.effects))
        known = given.shrinkage or (None,) * len(usual)
        shrinkage = tuple(each or guess for each, guess in zip(known, usual, strict=True))
        sought = tuple(term for term, each in enumerate(known) if term and not each)
        start = replace(given if written else _from_values(variable, values), shrinkage=shrinkage)
        if start.information is not None and forget:
            precision, share = _by_weight(start, shrinkage), 1 - forget
            pull = share * (start.information + precision) / (share * start.information + precision)
            pull[: start.sparsity.bounds[1]] = 1  # the intercept was never drawn towards 0
            pull[precision >= OFF] = 1  # nor was a term that is held
            faded = start.information * share, start.events * share
            start = replace(
                start, weights=start.weights * pull, information=faded[0], events=faded[1]
            )
        if start.information is not None and variable.discrete and values is not None:
            start = _with_new_states(
                start, np.bincount(values[values >= 0], minlength=variable.size)
            )
        terms = variable.effects
        named = [not any(isinstance(network[f.name].value_type, Numbers) for f in t) for t in terms]
        rivals = max(variable.size - (variable.otherwise == CATCH_ALL) - 1, 1)
        contrast = 1 + 1 / rivals if variable.discrete else 1.0
        by_value = [all(factor.way != SAME for factor in term) for term in ((), *terms)]
        overlaps = tuple(
            max(sum(named) * each, 1) * (contrast if own else 1.0)
            for each, own in zip((True, *named), by_value, strict=True)
        )
        return cls(start, has_sd, sought, overlaps)

    @property
    def open(self) -> bool:
        return bool(self.sought)

    @property
    def unit(self) -> float:
        return self.start.sd if self.has_sd else 1.0

    def with_shrinkage(self, shrinkage: Sequence[float]) -> "EffectsPrior":
        found = tuple(map(float, shrinkage))
        return replace(self, start=replace(self.start, shrinkage=found), sought=())

    @cached_property
    def penalty(self) -> Penalty:
        start = self.start
        earlier = 0.0 if start.information is None else start.information
        return Penalty(start.weights, _by_weight(start, start.shrinkage or ()) + earlier)

    def log_density(self, found: Coefficients) -> float:
        cost = self.penalty.at(found.weights)
        if not self.has_sd:
            return -cost
        worth, ratio = self.start.events + 1, self.start.sd / found.sd
        return float(worth * (np.log(ratio) - ratio**2 / 2) - cost / found.sd**2)

    def maximised(
        self,
        current: Coefficients,
        examples: Sequence[Examples | Path],
        passes: int,
        tolerance: float,
        threads: int | None,
    ) -> Coefficients:
        """Better coefficients than the `current` ones, for the examples that they gave."""
        data, start = Data(examples, threads), self.start
        unit = current.sd if self.has_sd else 1.0
        weights, loss, information = minimise(
            data, self.penalty, current.weights, passes, tolerance, unit
        )
        information = information * _by_weight(start, self.overlaps)
        if start.information is not None:
            information += start.information
        sd, events = start.sd, start.events + data.events
        if self.has_sd:
            squares = 2 * (loss + self.penalty.at(weights)) + (start.events + 1) * sd**2
            sd = max(float(np.sqrt(squares / (events + 1))), _LEAST_SD * sd)
        return Coefficients(start.sparsity, weights, start.shrinkage, information, events, sd)


def _by_weight(coefficients: Coefficients, by_term: Sequence[float | None]) -> np.ndarray:
    return np.repeat(np.array(by_term, float), np.diff(coefficients.sparsity.bounds))


def _reopened(fitted: Coefficients) -> Coefficients:
    """Terms that were shrunk to nothing learnt nothing, so the next log judges them afresh."""
    assert fitted.information is not None
    information = fitted.information.copy()
    information[fitted.sparsity.bounds[1] :] = 0
    return replace(fitted, shrinkage=None, information=information)


def _with_new_states(start: Coefficients, counts: np.ndarray) -> Coefficients:
    """The earlier events never had a state that is new, which holds its intercept down.

    That evidence is taken as a normal one, about where the state's share of all events puts it.
    """
    assert start.information is not None
    weights, information, size = start.weights.copy(), start.information.copy(), len(counts)
    new = np.flatnonzero(information[:size] == 0)
    if 0 < len(new) < size:
        shares = (counts[new] + _IMAGINED) / (counts.sum() + start.events)
        weights[new] = np.logaddexp.reduce(np.delete(weights[:size], new)) + np.log(shares) - 1
        information[new] = start.events * shares
    return replace(start, weights=weights, information=information)


def _from_values(variable: Variable, values: Any) -> Coefficients:
    """No effects, and an intercept that gives the values' shares, or their mean and sd."""
    assert variable.coefficients
    weights, sd = np.zeros(len(variable.coefficients.weights)), 1.0
    if variable.discrete and values is not None:
        logs = np.log(np.bincount(values[values >= 0], minlength=variable.size) + _IMAGINED)
        weights[: variable.size] = logs - logs.mean()
    elif not variable.discrete:
        kind = numeric_kind(variable.kind)
        if len(seen := kind.linked(kind.seen(values))):
            weights[0] = kind.sum_for(float(seen.mean()))
            if "sd" in kind.parameters:
                sd = float(seen.std()) or abs(weights[0]) * 1e-3 or 1.0
    return replace(variable.coefficients, weights=weights, sd=float(sd))
