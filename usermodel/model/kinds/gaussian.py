"""Numbers that are normal, as they are or after taking the log of 1 + the value."""

from typing import Any

import numpy as np

from usermodel.compiling import kernel
from usermodel.errors import NetworkError
from usermodel.model.kinds.kind import LeafKind, Prior, RowPlace, divide_or, read_parameters
from usermodel.model.variable import Variable

_HALF_LOG_TAU = 0.5 * np.log(2 * np.pi)
_LEAST_SD = 1e-50  # with values below 1e100, no square overflows


class Gaussian(LeafKind):
    """A row is (mean, sd)."""

    vague_strength = 1e-6  # more would blur states that lie far apart
    logarithmic = False
    takes_all = -1e100, 1e100

    def row_size(self, variable: Variable) -> int:
        return 2

    def read_row(self, variable: Variable, written: Any, where: str) -> Any:
        return read_parameters(written, ("mean", "sd"), where)

    def write_row(self, variable: Variable, row: np.ndarray) -> Any:
        return {"mean": float(row[0]), "sd": float(row[1])}

    def checked(self, table: np.ndarray, place: RowPlace) -> np.ndarray:
        if (wrong := table[..., 1] < _LEAST_SD).any():
            raise NetworkError(f"{place(wrong)}: sd must be above zero.")
        if (huge := (abs(table) > 1e101).any(axis=-1)).any():
            raise NetworkError(f"{place(huge)}: mean and sd must be below 1e100.")
        return table

    def _seen(self, values: Any) -> np.ndarray:
        seen = np.empty(0) if values is None else values[self.present(values)]
        return np.log1p(seen) if self.logarithmic else seen

    def vague_row(self, variable: Variable, values: Any) -> np.ndarray:
        seen = self._seen(values)
        if not len(seen):
            return np.array([0.0, 1.0])
        return np.array([seen.mean(), seen.std() if np.ptp(seen) else max(abs(seen[0]), 1.0)])

    def prior(self, variable: Variable, part: str, rows: tuple[int, ...], values: Any) -> Prior:
        """No row may be narrower than the rounding of the values; a constant tells nothing."""
        prior, steps = (
            super().prior(variable, part, rows, values),
            np.diff(np.unique(self._seen(values))),
        )
        constant = 0.0 if variable.table is not None else prior.table[..., 1].max()
        least = np.median(steps) / np.sqrt(12) if len(steps) else constant
        return prior._replace(least=min(least, prior.table[..., 1].min()))

    def update(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> Prior:
        # Moments are taken about the current mean, so that large values lose no digits.
        away = prior.table[..., 0] - table[..., 0]
        count = statistics[..., 0] + prior.worth
        shift = divide_or(statistics[..., 1] + prior.worth * away, count, away)
        imagined = prior.table[..., 1] ** 2 + away**2
        square = divide_or(statistics[..., 2] + prior.worth * imagined, count, imagined)
        sd = np.sqrt(np.maximum(square - shift**2, (1e-9 * prior.table[..., 1]) ** 2))
        sd = np.maximum(sd, max(prior.least, _LEAST_SD))
        return Prior(np.stack([table[..., 0] + shift, sd], axis=-1), count)

    def log_prior(self, table: np.ndarray, prior: Prior) -> float:
        square = prior.table[..., 1] ** 2 + (prior.table[..., 0] - table[..., 0]) ** 2
        each = -0.5 * square / table[..., 1] ** 2 - np.log(table[..., 1]) - _HALF_LOG_TAU
        return float((prior.worth * each).sum())

    def shaken(self, table: np.ndarray, values: Any, random: np.random.Generator) -> np.ndarray:
        seen, shaken = self._seen(values), table.copy()
        if len(seen):
            shaken[..., 0] = random.choice(seen, table.shape[:-1])
        # Tied values would otherwise give two states the same start.
        shaken[..., 0] += 0.1 * table[..., 1] * random.standard_normal(table.shape[:-1])
        return shaken

    def moments(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = table[..., 0], table[..., 1] ** 2
        if not self.logarithmic:
            return mean, variance
        return np.expm1(mean + variance / 2), np.expm1(variance) * np.exp(2 * mean + variance)

    def prepare(self, table: np.ndarray) -> np.ndarray:
        mean, sd = table[..., 0], table[..., 1]
        return np.stack([mean, 1 / sd, -np.log(sd) - _HALF_LOG_TAU], axis=1)

    def add_log_likelihood(
        self, values: Any, slots: np.ndarray, prepared: np.ndarray, weight: float, out: np.ndarray
    ) -> None:
        _add_log_density(values, self.logarithmic, slots, prepared, weight, out)

    def statistics(
        self, values: Any, slots: np.ndarray, table: np.ndarray, posterior: np.ndarray
    ) -> np.ndarray:
        means = np.ascontiguousarray(table[..., 0])
        return _moments(np.log1p(values) if self.logarithmic else values, slots, means, posterior)

    def sample(self, variable: Variable, rows: np.ndarray, random: np.random.Generator) -> Any:
        drawn = random.normal(*np.asarray(variable.table).reshape(-1, 2)[rows].T)
        return np.expm1(drawn) if self.logarithmic else drawn


class LogNormal(Gaussian):
    """A row is the (mean, sd) of log(1 + value)."""

    logarithmic = True
    expects = "a finite number above -1"
    takes_all = -1.0, 1e100

    def refuses(self, values: Any) -> Any:
        return super().refuses(values) | (values <= -1)


@kernel
def _add_log_density(
    values: np.ndarray,
    logarithmic: bool,
    slots: np.ndarray,
    prepared: np.ndarray,
    weight: float,
    out: np.ndarray,
) -> None:
    for event in range(len(values)):
        if np.isnan(values[event]):
            continue
        value = np.log1p(values[event]) if logarithmic else values[event]
        stretch = value if logarithmic else 0.0
        slot = slots[event]
        for state in range(out.shape[1]):
            z = (value - prepared[slot, 0, state]) * prepared[slot, 1, state]
            out[event, state] += weight * (prepared[slot, 2, state] - 0.5 * z * z - stretch)


@kernel
def _moments(
    values: np.ndarray, slots: np.ndarray, means: np.ndarray, posterior: np.ndarray
) -> np.ndarray:
    moments = np.zeros((means.shape[0], means.shape[1], 3))
    for event in range(len(values)):
        if np.isnan(values[event]):
            continue
        slot = slots[event]
        for state in range(posterior.shape[1]):
            share, away = posterior[event, state], values[event] - means[slot, state]
            moments[slot, state, 0] += share
            moments[slot, state, 1] += share * away
            moments[slot, state, 2] += share * away * away
    return moments
