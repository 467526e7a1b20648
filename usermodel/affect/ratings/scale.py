"""The scale of ratings: reading them, and the levels into which it is cut."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from usermodel.affect.frame import LABEL, Recordings
from usermodel.errors import LogError, UserModelError
from usermodel.events.columns.numbers import read_numbers
from usermodel.events.values import LogWarning

_MOST_LEVELS = 41
_LARGEST = 1e12
_MOST_NUMBERED_CLASSES, _MOST_CLASSES = 30, 200


def check_classes(frame: Recordings) -> None:
    """Refuse labels that are plainly ratings, since classes would lose their order."""
    try:
        numbers = _numbers(frame)
    except LogError:
        numbers = np.empty(0)
    numbers = numbers[np.isfinite(numbers)]
    count = len(np.unique(numbers)) or len(frame.labels())
    if len(fractions := numbers[numbers % 1 != 0]):
        problem = f"has fractional labels, such as {fractions[0]:g}"
    elif count > (_MOST_NUMBERED_CLASSES if len(numbers) else _MOST_CLASSES):
        problem = f"has {count:,} different labels, which is too many for classes"
    else:
        return
    raise LogError(
        f"{frame.log.name} {problem}. For numbers on a scale, use `ratings=True` (`--ratings` on "
        "the command line). For classes, give a few names or whole numbers."
    )


def _numbers(frame: Recordings) -> np.ndarray:
    if LABEL not in frame.keys:
        return np.full(len(frame.log), np.nan)
    return read_numbers(frame.log, frame.keys[LABEL], frame.options.get("decimal"))


def ratings_in(frame: Recordings) -> np.ndarray:
    """Each row's rating, or NaN."""
    ratings = _numbers(frame)
    if (huge := np.abs(ratings) > _LARGEST).any():
        raise frame.log.error(huge, f"a rating must lie between -{_LARGEST:g} and {_LARGEST:g}.")
    return ratings


def ends_of(ratings: Any) -> tuple[float, float] | None:
    """The ends that the option `ratings` states, if it does."""
    if isinstance(ratings, bool | np.bool_) and ratings:
        return None
    with suppress(TypeError, ValueError):
        lowest, highest = np.array(ratings, float).tolist()
        if -_LARGEST <= lowest < highest <= _LARGEST:
            return lowest, highest
    raise UserModelError(
        f"`ratings` must be True, or a scale's ends such as (0, 10), not {ratings!r}."
    )


def levels_of(ratings: np.ndarray, ends: tuple[float, float] | None) -> np.ndarray:
    """Evenly spaced levels: the fewest that hold every rating, or else the most that there are."""
    distinct = np.unique(np.append(ratings, ends or ()))
    places = (distinct - distinct[0]) / np.ptp(distinct)
    count = _MOST_LEVELS
    for steps in range(1, _MOST_LEVELS):
        if np.allclose(places * steps, np.round(places * steps), rtol=0, atol=1e-4):
            count = steps + 1
            break
    decimals = 4 - int(np.floor(np.log10(np.ptp(distinct))))
    return np.linspace(distinct[0], distinct[-1], count).round(decimals) + 0.0  # no -0


def check_ends(
    frame: Recordings, ratings: np.ndarray, ends: tuple[float, float] | None, levels: np.ndarray
) -> None:
    """A rating beyond the stated ends is an error, and one beyond the known levels a warning."""
    margin = 0 if ends else (levels[1] - levels[0]) / 2
    lowest, highest = ends or (levels[0], levels[-1])
    outside = (ratings < lowest - margin) | (ratings > highest + margin)
    if not outside.any():
        return
    problem = f"the rating {ratings[outside][0]:g} is not between {lowest:g} and {highest:g}"
    if ends:
        raise frame.log.error(outside, f"{problem}.")
    warnings.warn(
        f"{frame.log.place(int(outside.argmax()))}: {problem}, as the known ones were and as "
        "predictions will be. To widen the scale, fit with `ratings=(lowest, highest)`.",
        LogWarning,
        stacklevel=3,
    )


def spreads(chances: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The standard deviation of each row of chances (row, level)."""
    return np.sqrt((chances * (levels - (chances @ levels)[:, None]) ** 2).sum(axis=1))


def summary(chances: np.ndarray, levels: np.ndarray) -> dict[str, np.ndarray]:
    """Columns for a table: the expected rating, its spread, and its 90% interval."""
    ends = {f"{LABEL}:{share:.0%}": quantiles(chances, levels, share) for share in (0.05, 0.95)}
    return {LABEL: chances @ levels, f"{LABEL}:sd": spreads(chances, levels), **ends}


def quantiles(chances: np.ndarray, levels: np.ndarray, share: float) -> np.ndarray:
    """For each row of chances (row, level), the number that this share of them lies below.

    A level's chance is spread evenly over the numbers that are nearest to it.
    """
    below, rows = np.cumsum(chances, axis=1), np.arange(len(chances))
    level = np.minimum((below < share).sum(axis=1), len(levels) - 1)
    excess = (below[rows, level] - share) / np.maximum(chances[rows, level], 1e-300)
    found = levels[level] + (0.5 - excess) * (levels[1] - levels[0])
    return np.clip(found, levels[0], levels[-1])
