"""Adapting effects: offsets to the intercept and to the terms that name no input.

Those say how the context as a whole differs. What each item or word adds is shared, since a short
log says little of it. EM finds the offsets' mode under a Gaussian prior around zero.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usermodel.engine import Evidence, Examples, ExpectedCounts, Statistics
from usermodel.learning.em import run_em
from usermodel.model.file.coefficients import weights_of
from usermodel.model.network import Network
from usermodel.model.terms import Sparsity, Support
from usermodel.model.variable import Variable

_ITERATIONS, _STEPS = 10, 50  # of EM, and of L-BFGS in each M-step
_MOST_WEIGHTS = 2**22  # in a term that is tuned
_LEAST_PRECISION = 1.0


def with_offsets(network: Network, evidence: Evidence, names: Sequence[str]) -> Network:
    """The network with the effects of these variables tuned to the evidence."""
    tuned = [_Offsets(network[name], network) for name in names]
    start = network.with_variables(each.start for each in tuned)

    def m_step(current: Network, statistics: Statistics) -> Network:
        return current.with_variables(each.maximise(current, statistics) for each in tuned)

    counts = ExpectedCounts(start, evidence)
    return run_em(start, counts.under, m_step, 1 if counts.complete else _ITERATIONS)


class _Offsets:
    """One variable, whose `start` has every weight of the tuned terms, even those that were 0."""

    def __init__(self, variable: Variable, network: Network) -> None:
        assert variable.coefficients
        old, self.strength = variable.coefficients, network.recipe.strength
        self.width = width = variable.size
        supports, places, end = list[Support](), [], 0
        self.terms: list[np.ndarray] = []  # the places of each tuned term's weights
        for shape, support, weights in weights_of(variable, network.variables):
            own, rows = np.arange(len(weights)), shape.rows_per_key
            if not (shape.inputs or shape.same) and rows * width <= _MOST_WEIGHTS:
                own = support.rows * width + support.columns
                support = Support.full(rows, width)
                self.terms.append(end + np.arange(rows * width))
            supports.append(support)
            places.append(end + own)
            end += len(support.columns)

        def moved(numbers: np.ndarray) -> np.ndarray:
            return np.bincount(np.concatenate(places), numbers, end).astype(float)

        self.coefficients = replace(
            old,
            sparsity=Sparsity(tuple(supports)),
            weights=moved(old.weights),
            information=None if old.information is None else moved(old.information),
        )
        self.start = replace(variable, coefficients=self.coefficients)
        self.free = np.concatenate(self.terms)
        self._precision: np.ndarray | None = None

    def precision(self, examples: Sequence[Examples]) -> np.ndarray:
        """What `strength` events tell of a weight in a row, on average over each term."""
        if self._precision is None:
            weights = self.coefficients.weights
            gradient, curvature = np.zeros((2, len(weights)))
            for each in examples:
                each.losses(weights, gradient, curvature)
            events = max(sum(each.mass.sum() for each in examples), 1.0)
            means = np.array([curvature[term].sum() for term in self.terms]) / (events * self.width)
            by_term = np.maximum(self.strength * means, _LEAST_PRECISION)
            self._precision = np.repeat(by_term, list(map(len, self.terms)))
        return self._precision

    def maximise(self, network: Network, statistics: Statistics) -> Variable:
        from scipy.optimize import minimize

        variable, general = network[self.start.name], self.coefficients.weights
        examples = statistics.parts.get((variable.name, "effects"), [])
        precision, weights = self.precision(examples), general.copy()
        # A number's loss is for an sd of 1, so its offsets are searched in units of its own.
        unit = self.coefficients.sd

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            offsets, gradient = steps * unit, np.zeros(len(general))
            weights[self.free] = general[self.free] + offsets
            total = sum(each.losses(weights, gradient).sum() for each in examples)
            total += precision @ offsets**2 / 2
            return total / unit**2, (gradient[self.free] + precision * offsets) / unit

        assert variable.coefficients
        so_far = (variable.coefficients.weights - general)[self.free] / unit
        best = minimize(loss, so_far, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
        weights[self.free] = general[self.free] + best.x * unit
        return replace(variable, coefficients=replace(self.coefficients, weights=weights))
