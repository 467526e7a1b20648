"""Where windows lie, and their features. Whole recordings and live ones both come through here."""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from usermodel.affect.signals import statistics
from usermodel.affect.signals.clock import SECOND, Clock, span
from usermodel.affect.signals.samples import Samples, beat_seconds
from usermodel.errors import TooLargeError, UserModelError, quote, suggest

Duration = str | float | timedelta
FeatureFunction = Callable[[np.ndarray, float], Any]
Features = FeatureFunction | Mapping[str, FeatureFunction] | None
Beats = str | Iterable[str] | None
MOST_WINDOWS = 10_000_000  # of one recording


class Windowing:
    """A window ends at each multiple of `every`, and holds the times in (end - length, end]."""

    def __init__(
        self, every: Duration, length: Duration, features: Features, beats: Beats, clock: Clock
    ) -> None:
        self.every, self.length, self.clock = span("every", every), span("length", length), clock
        self.beats = None if beats is None else (beats,) if isinstance(beats, str) else tuple(beats)
        self.by_signal = dict(features) if isinstance(features, Mapping) else {}
        self.for_all = None if isinstance(features, Mapping) else features
        if not all(map(callable, [*self.by_signal.values(), *filter(None, [self.for_all])])):
            raise UserModelError("features must be a function, or a mapping of signals to them.")

    def is_beats(self, name: str) -> bool:
        return name.lower() == "ibi" if self.beats is None else name in self.beats

    def check_names(self, signals: Iterable[str]) -> None:
        for name in (*self.by_signal, *(self.beats or ())):
            if name not in signals:
                raise UserModelError(f"{quote(name)} is not a signal. {suggest(name, signals)}")

    def end_after(self, time: Any) -> Any:
        """The first end of a window at or after a time."""
        return -(-time // self.every) * self.every

    def ends(self, signals: Iterable[Samples], earliest: int, latest: int) -> np.ndarray:
        """The ends, within bounds, of the windows that hold a sample. A long gap costs nothing."""
        found = [np.empty(0, np.int64)]
        for times in (each.times for each in signals if len(each.times)):
            breaks = np.flatnonzero(np.diff(times) > self.length)
            firsts = self.end_after(np.maximum(times[np.append(0, breaks + 1)], earliest))
            lasts = np.minimum(times[np.append(breaks, -1)] + self.length - 1, latest)
            counts = np.maximum((lasts - firsts) // self.every + 1, 0)
            if counts.sum() > MOST_WINDOWS:
                raise TooLargeError(
                    f"A recording would have {counts.sum():,} windows, and the limit is "
                    f"{MOST_WINDOWS:,}. Lengthen `every`, or check the unit of the times."
                )
            within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            found.append(np.repeat(firsts, counts) + within * self.every)
        return np.unique(np.concatenate(found))

    def columns(self, signals: Mapping[str, Samples], ends: np.ndarray) -> dict[str, np.ndarray]:
        """Each feature of each signal, by window."""
        columns: dict[str, np.ndarray] = {}
        for name, (times, values) in signals.items():
            names: tuple[str, ...] = statistics.OF_SAMPLES
            compute: Callable[..., np.ndarray] = statistics.of_samples
            if self.is_beats(name):
                values, names, compute = (
                    beat_seconds(values),
                    statistics.OF_BEATS,
                    statistics.of_beats,
                )
                human = (values >= statistics.SHORTEST_BEAT) & (values <= statistics.LONGEST_BEAT)
                times, values = times[human], values[human]
            firsts = np.searchsorted(times, ends - self.length, side="right")
            stops = np.searchsorted(times, ends, side="right")
            found = dict(zip(names, compute(times, values, firsts, stops), strict=True))
            if function := self.by_signal.get(name, self.for_all):
                own: dict[str, np.ndarray] = {}
                for window in np.flatnonzero(stops - firsts > 1):
                    part = slice(firsts[window], stops[window])
                    samples = Samples(times[part], values[part].copy())
                    for key, number in self._call(function, name, samples, ends[window]).items():
                        if key not in own:
                            own[key] = np.full(len(ends), np.nan)
                        own[key][window] = number
                if clashes := own.keys() & found.keys():
                    raise UserModelError(
                        f"{quote(name)} already has a feature {quote(min(clashes))}. Give your "
                        "function's another name."
                    )
                found |= own
            columns |= {f"{name}_{feature}": column for feature, column in found.items()}
        return columns

    def _call(
        self, function: FeatureFunction, name: str, samples: Samples, end: int
    ) -> dict[str, float]:
        try:
            return _named_numbers(function(samples.values, _rate(samples.times)), function)
        except Exception as error:
            raise UserModelError(
                f"The feature function failed on the {len(samples.times):,} samples of "
                f"{quote(name)} up to {self.clock.text(end)}: {error!r}. It takes (values, rate), "
                "and gives a number, numbers by name, or None for a window that it cannot use."
            ) from error


def _rate(times: np.ndarray) -> float:
    """Samples a second, from the steps that are no gap."""
    steps = np.diff(times)
    step = steps[steps <= 1.5 * np.median(steps)].mean() or steps.mean()
    return float(f"{SECOND / step:.5g}") if step else np.nan


def _named_numbers(result: Any, function: FeatureFunction) -> dict[str, float]:
    if result is None:
        return {}
    if isinstance(result, Real | np.bool_):
        name = getattr(function, "__name__", "")
        result = {name if name.isidentifier() else "feature": result}
    # A frame of one row, such as NeuroKit2 gives, has a column of one number for each name.
    return {str(key): np.asarray(each, float).item() for key, each in result.items()}
