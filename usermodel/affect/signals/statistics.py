"""The default features of every window of one signal.

Each window is summed afresh, from its own samples alone. Running sums would lose digits to a large
level or one spike, and would make a live row depend on when its buffer began.
"""

import numpy as np

from usermodel.affect.signals.clock import SECOND
from usermodel.jit import kernel

OF_SAMPLES = ("mean", "sd", "min", "max", "slope", "change")
OF_BEATS = ("rate", "sdnn", "rmssd")
SHORTEST_BEAT, LONGEST_BEAT = 0.25, 2.5  # seconds: 240 and 24 beats a minute


@kernel
def of_samples(
    times: np.ndarray, values: np.ndarray, firsts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """(feature, window), where a window holds the samples from its first up to its stop."""
    found = np.full((6, len(firsts)), np.nan)
    for window in range(len(firsts)):
        own_times = times[firsts[window] : stops[window]]
        own, count = values[firsts[window] : stops[window]], stops[window] - firsts[window]
        if count == 0:
            continue
        total, elapsed, change, low, high = 0.0, 0.0, 0.0, own[0], own[0]
        for sample in range(1, count):
            total += own[sample] - own[0]
            elapsed += own_times[sample] - own_times[0]
            change += abs(own[sample] - own[sample - 1])
            low, high = min(low, own[sample]), max(high, own[sample])
        mean, middle = own[0] + total / count, elapsed / count
        found[0, window], found[2, window], found[3, window] = mean, low, high
        if count == 1:
            continue
        squares, products, time_squares = 0.0, 0.0, 0.0
        for sample in range(count):
            deviation, lag = own[sample] - mean, own_times[sample] - own_times[0] - middle
            squares += deviation * deviation
            products += deviation * lag
            time_squares += lag * lag
        found[1, window] = np.sqrt(squares / (count - 1))
        if time_squares > 0:
            found[4, window] = products / time_squares * SECOND
        found[5, window] = change / (count - 1)
    return found


@kernel
def of_beats(
    times: np.ndarray, intervals: np.ndarray, firsts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """The same for intervals in seconds: beats a minute, then SDNN and RMSSD in milliseconds."""
    plain, found = of_samples(times, intervals, firsts, stops), np.full((3, len(firsts)), np.nan)
    for window in range(len(firsts)):
        found[0, window], found[1, window] = 60 / plain[0, window], 1000 * plain[1, window]
        squares, pairs = 0.0, 0
        for beat in range(firsts[window] + 1, stops[window]):
            longer = max(intervals[beat], intervals[beat - 1])
            if times[beat] - times[beat - 1] < 1.25 * longer * SECOND:  # none was missed between
                squares += (intervals[beat] - intervals[beat - 1]) ** 2
                pairs += 1
        if pairs:
            found[2, window] = 1000 * np.sqrt(squares / pairs)
    return found
