"""Intervals on one variable's numbers, as a tidy frame."""

from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.engine import Evidence, independent_runs, median_gap
from usermodel.errors import LogError, TooLargeError, UserModelError, listing, quote
from usermodel.learning.forgetting import learns_forgetting
from usermodel.model.forgetting import Rates
from usermodel.model.kinds import KINDS
from usermodel.model.network import Network
from usermodel.model.terms import PREVIOUS, Factor
from usermodel.model.tidy import given_columns
from usermodel.model.variable import Variable
from usermodel.offline.diagnostics.coordinates import (
    Coordinates,
    Forgetting,
    Moments,
    Shares,
)
from usermodel.offline.diagnostics.effect_coordinates import Effects, free_weights
from usermodel.offline.diagnostics.sandwich import Sandwich, Spread
from usermodel.offline.evaluation.units import NAME_THE_UNITS

if TYPE_CHECKING:
    import pandas as pd

MOST_NUMBERS = 4000  # that bear on each other; each takes a pass over the log
_NUMBERS = ("estimate", "standard_error", "low", "high")


class Intervals:
    """One network on the log that it was fitted to. Work is shared between its variables."""

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        hidden: list[str],
        by_rows: bool,
        threads: int | None,
    ) -> None:
        self._network, self._evidence, self._hidden = network, evidence, hidden
        self._sandwich = Sandwich(network, evidence, _units(network, evidence, by_rows), threads)
        self._found: dict[str, list[tuple[Coordinates, Spread]]] = {}

    def frame(self, name: str, level: float) -> "pd.DataFrame":
        import pandas as pd
        from scipy.special import stdtrit

        if name not in self._found:
            self._work_out(name)
        quantile = float(stdtrit(self._sandwich.freedom, (1 + level) / 2))
        frames = [self._rows(*each, quantile) for each in self._found[name]]
        frame = pd.concat(frames, ignore_index=True)
        labels = [column for column in frame if column not in _NUMBERS]
        labels.sort(key=lambda column: column == "state" and "part" in frame)
        return frame[[*labels, *_NUMBERS]].fillna(dict.fromkeys(labels, ""))

    def _work_out(self, name: str) -> None:
        network, variable = self._network, self._network[name]
        if variable.is_input or variable.mixture:
            what = "an input, which is never modelled" if variable.is_input else "a mixture"
            raise UserModelError(f"{quote(name)} is {what}. Intervals are for tables and effects.")
        tied = self._tied_to(name)
        tables = _tables(variable)
        if not tied and not variable.forgets and tables and isinstance(tables[0], Shares):
            shares = (each for each in tables if isinstance(each, Shares))
            self._found[name] = [(each, self._sandwich.of_counts(each)) for each in shares]
            return
        variables = [network[each] for each in tied or [name]]
        parts = [part for each in variables for part in _tables(each)]
        weighed = [each for each in variables if each.effects and "effects" not in each.fixed]
        count = sum(part.size for part in parts)
        count += sum(int(free_weights(v.coefficients).sum()) for v in weighed if v.coefficients)
        if count > MOST_NUMBERS:
            raise TooLargeError(
                f"The intervals of {quote(name)} depend on {count:,} numbers, of "
                f"{listing(each.name for each in variables)}, and the limit is {MOST_NUMBERS:,}. "
                "Use fewer terms, label the hidden states, or mark what is known as `fixed`."
            )
        parts += [Effects(each, self._sandwich.statistics) for each in weighed]
        for each in filter(learns_forgetting, variables):
            parts.append(Forgetting(each, median_gap(network, self._evidence) or 1.0))
        parts = [part for part in parts if part.size]
        if not any(part.variable.name == name for part in parts):
            raise UserModelError(f"{quote(name)} has no free numbers, so it has no intervals.")
        found: dict[str, list[tuple[Coordinates, Spread]]] = {}
        for part, spread in zip(parts, self._sandwich.of_parts(parts), strict=True):
            found.setdefault(part.variable.name, []).append((part, spread))
        self._found |= found

    def _tied_to(self, name: str) -> list[str]:
        """The variables whose estimates bear on this one's through hidden states, with itself."""
        network, structure = self._network, self._network.structure
        own = structure.scopes[network.numbers[name]]
        for group in structure.groups([network.numbers[each] for each in self._hidden]):
            if not own.isdisjoint(group):
                scopes = zip(network.variables, structure.scopes, strict=True)
                return [each for each, scope in scopes if not scope.isdisjoint(group)]
        return []

    def _rows(self, part: Coordinates, spread: Spread, quantile: float) -> "pd.DataFrame":
        import pandas as pd

        # A prior pulls an estimate from where the log alone would put it. The interval has both.
        centres = part.values, part.values + spread.shift
        lows, highs = zip(*(part.bounds(c, spread.error, quantile) for c in centres), strict=True)
        numbers: Any = part.values, spread.error, np.minimum(*lows), np.maximum(*highs)
        variable, labels = part.variable, dict[str, Any]()
        if isinstance(part, Forgetting):
            numbers = _as_settings(*numbers)[:, part.free]
            labels["term" if variable.effects else "part"] = np.array(["keep", "half_life"])[
                part.free
            ]
        elif isinstance(part, Effects):
            effects = self._network.effects(variable.name)[["term", "levels", "state", "per"]]
            labels = {column: list(effects[column]) for column in effects}
            if len(part.values) > len(effects):
                labels = {c: [*each, "sd" * (c == "term")] for c, each in labels.items()}
            shown = np.append(part.free, np.ones(len(part.values) - len(effects), bool))
            labels = {c: np.array(each, object)[shown] for c, each in labels.items()}
            numbers = np.array(numbers)[:, shown]
        else:
            names = KINDS[variable.kind].parameters or variable.levels
            given = [Factor(n, PREVIOUS) for n in variable.previous if part.part == "transition"]
            given += map(Factor, variable.parents)
            taken = "part", "state", *_NUMBERS
            labels["part"] = part.part
            labels |= given_columns(given, self._network.variables, len(names), taken)
            labels["state"] = np.resize(np.array(names, object), len(part.values))
        return pd.DataFrame(labels | dict(zip(_NUMBERS, numbers, strict=True)))


def _units(network: Network, evidence: Evidence, by_rows: bool) -> np.ndarray:
    """A label for each event's user; or else, in one user's log, for its session."""
    units = np.arange(len(evidence)) if by_rows else evidence.users
    if not np.ptp(units):
        runs = independent_runs(network, evidence)
        units = runs.by_row(np.cumsum(runs.steps() == 0))
    if not np.ptp(units):
        raise LogError(
            f"Intervals come from how users differ, and the log has only one. {NAME_THE_UNITS} "
            "Sessions stand for users only if nothing lasts a user."
        )
    return units


def _tables(variable: Variable) -> list[Coordinates]:
    form = Moments if KINDS.get(variable.kind) and KINDS[variable.kind].parameters else Shares
    free = (part for part in variable.parts if part not in variable.fixed)
    return [form(variable, part) for part in free if getattr(variable, part).size]


def _as_settings(
    rates: np.ndarray, error: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The same four for `keep` and `half_life`, which fall as their rates rise."""
    found = (Rates(*each.tolist()) for each in (rates, high, low))
    (keep, half_life), least, most = ((each.keep, each.half_life) for each in found)
    errors = keep * error[0], half_life * error[1] / rates[1] if rates[1] else np.nan
    return np.array([(keep, half_life), errors, least, most])
