"""Numbers that are normal, as they are or after taking the log of 1 + the value."""

from typing import Any

import numpy as np

from usermodel.errors import NetworkError
from usermodel.jit import kernel
from usermodel.model.kinds.kind import Prior, RowPlace, divide_or, read_parameters
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.value_types import Numbers
from usermodel.model.variable import Variable

_MOST_LOG = 230.0  # of a value that is drawn or predicted, which a log must be able to hold
_HALF_LOG_TAU = 0.5 * np.log(2 * np.pi)
_LEAST_SD = 1e-50  # with values below 1e100, no square overflows
_VARIANCE_DIGITS = 1e-13  # the share of a sum of squares below which a difference is rounding
_FAR = 1e3  # sds by which a mean may move in one step and leave the variance nine digits
_NEIGHBOURS = 32  # distinct values whose spacing is taken together


class Gaussian(Numeric):
    """A row is (mean, sd)."""

    vague_strength = 1e-6  # more would blur states that lie far apart
    parameters = ("mean", "sd")
    logarithmic = False

    def read_row(self, variable: Variable, written: Any, where: str) -> Any:
        return read_parameters(written, self.parameters, where)

    def checked(self, table: np.ndarray, place: RowPlace) -> np.ndarray:
        if (wrong := table[..., 1] < _LEAST_SD).any():
            raise NetworkError(f"{place(wrong)}: sd must be above zero.")
        if (huge := (abs(table) > 1e101).any(axis=-1)).any():
            raise NetworkError(f"{place(huge)}: mean and sd must be below 1e100.")
        return table

    def stabilised(self, values: np.ndarray) -> np.ndarray:
        return np.log1p(values) if self.logarithmic else values

    def vague_row(self, variable: Variable, values: Any) -> np.ndarray:
        seen = self.stabilised(self.seen(values))
        if not len(seen):
            return np.array([0.0, 1.0])
        sd = seen.std() if np.ptp(seen) else max(abs(seen[0]), 1.0)
        return np.array([seen.mean(), max(sd, _LEAST_SD)])

    def prior(self, variable: Variable, part: str, rows: tuple[int, ...], values: Any) -> Prior:
        """No row may get narrower than the rounding of the values; a constant tells nothing."""
        step = _resolution(self.stabilised(self.seen(values)))
        return super().prior(variable, part, rows, values)._replace(least=step / np.sqrt(12))

    def pooled(self, statistics: np.ndarray, table: np.ndarray, prior: Prior) -> np.ndarray:
        # Moments are taken about the current mean, so that large values lose no digits.
        count, first, second = np.moveaxis(statistics, -1, 0)
        guess, guessed_sd = prior.table[..., 0], prior.table[..., 1]
        shift, square = divide_or(first, count, 0.0), divide_or(second, count, 0.0)
        variance = np.maximum(square - shift**2, _VARIANCE_DIGITS * square)
        own_mean = table[..., 0] + shift
        real = divide_or(count, count + prior.worth, 0.0)
        imagined = divide_or(prior.worth, count + prior.worth, 1.0)
        mean_held, sd_held = prior.held
        gap = guess - own_mean
        mean = np.where(real > imagined, own_mean + imagined * gap, guess - real * gap)
        mean = guess if mean_held else mean
        variance = real * (variance + (own_mean - mean) ** 2)
        variance += imagined * (guessed_sd**2 + (guess - mean) ** 2)
        sd = guessed_sd if sd_held else np.maximum(np.sqrt(variance), _floor(mean, prior))
        return np.stack([mean, np.minimum(sd, 1e101)], axis=-1)

    def rows_for(self, sums: np.ndarray, sd: float) -> np.ndarray:
        return np.stack([sums, np.full_like(sums, sd)], axis=-1)

    def loss(self, values: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        errors = sums - self.linked(values)
        return errors**2 / 2, errors, 1.0

    def linked(self, values: np.ndarray) -> np.ndarray:
        return self.stabilised(values)

    def divergence(self, guess: np.ndarray, table: np.ndarray) -> np.ndarray:
        ratio = guess[..., 1] / table[..., 1]
        distance = (guess[..., 0] - table[..., 0]) / table[..., 1]
        return 0.5 * (ratio**2 + distance**2 - 1) - np.log(ratio)

    def entropy(self, table: np.ndarray) -> np.ndarray:
        return np.log(table[..., 1]) + _HALF_LOG_TAU + 0.5

    def lost_precision(self, before: np.ndarray, after: np.ndarray) -> bool:
        return bool((abs(after[..., 0] - before[..., 0]) > _FAR * after[..., 1]).any())

    def collapse(self, table: np.ndarray, prior: Prior) -> np.ndarray:
        sd, first_sd = table[..., 1], prior.table[..., 1]
        collapsed = (sd <= _floor(table[..., 0], prior)) & (sd < first_sd)
        usual = first_sd if collapsed.all() else sd[~collapsed].min()
        return collapsed * np.log(np.maximum(usual / sd, 1.01))

    def shaken(self, table: np.ndarray, values: Any, random: np.random.Generator) -> np.ndarray:
        seen, shaken = self.stabilised(self.seen(values)), table.copy()
        if len(seen):
            shaken[..., 0] = random.choice(seen, table.shape[:-1])
        # Tied values would otherwise give two states the same start.
        shaken[..., 0] += 0.1 * table[..., 1] * random.standard_normal(table.shape[:-1])
        return shaken

    def moments(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = table[..., 0], table[..., 1] ** 2
        if not self.logarithmic:
            return mean, variance
        mean = np.minimum(mean, _MOST_LOG)
        return np.expm1(mean + variance / 2), np.expm1(variance) * np.exp(2 * mean + variance)

    def error_bars(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return table[..., 0], table[..., 1]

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
        return _moments(self.stabilised(values), slots, means, posterior)

    def sample(self, variable: Variable, rows: np.ndarray, random: np.random.Generator) -> Any:
        drawn = random.normal(*np.asarray(variable.table).reshape(-1, 2)[rows].T)
        if not self.logarithmic:
            return drawn
        return np.maximum(np.expm1(np.minimum(drawn, _MOST_LOG)), self.value_type.lowest)


class LogNormal(Gaussian):
    """A row is the (mean, sd) of log(1 + value)."""

    logarithmic = True
    value_type = Numbers("a finite number above -1", lowest=float(np.nextafter(-1, 0)))
    table_label = "mean and sd of log(1 + value)"


def _resolution(values: np.ndarray) -> float:
    """The usual step between distinct values, where they lie closest; infinite for a constant.

    The steps elsewhere belong to wider states or to outliers, and say nothing of rounding.
    """
    distinct = np.unique(values)
    steps = np.diff(distinct)
    steps = steps[steps > 4 * np.spacing(abs(distinct[1:]))]  # 0.1 + 0.2 is 0.3
    if not len(steps):
        return np.inf
    size = min(len(steps), _NEIGHBOURS)
    groups = steps[: len(steps) // size * size].reshape(-1, size)
    return float(np.partition(groups, (size - 1) // 4, axis=1)[:, (size - 1) // 4].min())


def _floor(mean: np.ndarray, prior: Prior) -> np.ndarray:
    """The least sd of each row."""
    least = np.maximum(prior.least, 2 * np.spacing(abs(mean)))
    return np.maximum(np.minimum(least, prior.table[..., 1]), _LEAST_SD)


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
