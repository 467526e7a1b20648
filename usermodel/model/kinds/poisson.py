"""Counts with a Poisson distribution."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from usermodel.errors import NetworkError
from usermodel.jit import kernel
from usermodel.model.file.nested_tables import is_list
from usermodel.model.kinds.kind import Prior, RowPlace, divide_or, read_parameters
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.value_types import Numbers
from usermodel.model.variable import Variable

_MOST_LOG_RATE = 200.0


class Poisson(Numeric):
    """A row is (rate,)."""

    vague_strength = 0.01
    parameters = ("rate",)
    value_type = Numbers("a whole number of at least 0", lowest=0.0, whole=True)

    def read_row(self, variable: Variable, written: Any, where: str) -> Any:
        if isinstance(written, Mapping):
            return read_parameters(written, ("mean" if "mean" in written else "rate",), where)
        return read_parameters(written if is_list(written) else [written], ("rate",), where)

    def checked(self, table: np.ndarray, place: RowPlace) -> np.ndarray:
        if (wrong := (table[..., 0] < 0) | (table[..., 0] > 1e101)).any():
            raise NetworkError(f"{place(wrong)}: the rate must lie between 0 and 1e100.")
        return table

    def stabilised(self, values: np.ndarray) -> np.ndarray:
        return 2 * np.sqrt(values + 3 / 8)  # Anscombe's transform

    def vague_row(self, variable: Variable, values: Any) -> np.ndarray:
        seen = self.seen(values)
        return np.array([seen.mean() if seen.any() else 1.0])

    def pooled(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> np.ndarray:
        if any(prior.held):
            return prior.table
        count = statistics[..., 0] + prior.worth
        total = statistics[..., 1] + prior.worth * prior.table[..., 0]
        return divide_or(total, count, prior.table[..., 0])[..., None]

    def rows_for(self, sums: np.ndarray, sd: float) -> np.ndarray:
        return np.exp(np.clip(sums, -_MOST_LOG_RATE, _MOST_LOG_RATE))[..., None]

    def loss(self, values: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        rates = self.rows_for(sums, 1.0)[..., 0]
        return rates - values - values * (sums - _log(values)), rates - values, rates

    def sum_for(self, mean: float) -> float:
        return math.log(max(mean, 1e-3))

    def divergence(self, guess: np.ndarray, table: np.ndarray) -> np.ndarray:
        guessed, rate = guess[..., 0], table[..., 0]
        return guessed * (_log(guessed) - _log(rate)) - guessed + rate

    def entropy(self, table: np.ndarray) -> np.ndarray:
        return table[..., 0] * (1 - _log(table[..., 0]))

    def shaken(self, table: np.ndarray, values: Any, random: np.random.Generator) -> np.ndarray:
        return table * random.gamma(2.0, 0.5, size=table.shape)

    def moments(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return table[..., 0], table[..., 0]

    def prepare(self, table: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.stack([table[..., 0], np.log(table[..., 0])], axis=1)

    def add_log_likelihood(
        self, values: Any, slots: np.ndarray, prepared: np.ndarray, weight: float, out: np.ndarray
    ) -> None:
        _add_log_mass(values, slots, prepared, weight, out)

    def statistics(
        self, values: Any, slots: np.ndarray, table: np.ndarray, posterior: np.ndarray
    ) -> np.ndarray:
        return _totals(values, slots, len(table), posterior)

    def sample(self, variable: Variable, rows: np.ndarray, random: np.random.Generator) -> Any:
        if (rates := np.asarray(variable.table).ravel()[rows]).max(initial=0) > 1e18:
            raise NetworkError(f'variable "{variable.name}": a rate over 1e18 cannot be simulated.')
        return random.poisson(rates)


def _log(rates: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(rates, np.finfo(float).tiny))


@kernel
def _add_log_mass(
    values: np.ndarray, slots: np.ndarray, prepared: np.ndarray, weight: float, out: np.ndarray
) -> None:
    for event in range(len(values)):
        count, slot = values[event], slots[event]
        if np.isnan(count):
            continue
        log_factorial = math.lgamma(count + 1)
        for state in range(out.shape[1]):
            power = count * prepared[slot, 1, state] if count > 0 else 0.0
            out[event, state] += weight * (power - prepared[slot, 0, state] - log_factorial)


@kernel
def _totals(
    values: np.ndarray, slots: np.ndarray, slot_count: int, posterior: np.ndarray
) -> np.ndarray:
    totals = np.zeros((slot_count, posterior.shape[1], 2))
    for event in range(len(values)):
        if not np.isnan(values[event]):
            for state in range(posterior.shape[1]):
                totals[slots[event], state, 0] += posterior[event, state]
                totals[slots[event], state, 1] += posterior[event, state] * values[event]
    return totals
