"""Whether a person's latest events are more surprising than is usual for them."""

from math import copysign, log, sqrt

import numpy as np

from usermodel.jit import inlined, kernel
from usermodel.tracking.user_state import Habit

_RECENT, _USUAL = 0.2, 0.01  # the weight of the latest event in each running mean
_ENOUGH = 10  # events
_WILD = 50.0  # nats, past which a surprise counts only by its log


def noted(habit: Habit, surprise: float) -> Habit:
    """(Events, recent mean, usual mean, usual variance), after one more event.

    The usual ones take an outlier as no more than three deviations, so that it stands out.
    """
    events, recent, usual, variance = habit
    if not -_WILD < surprise < _WILD:
        surprise = copysign(_WILD + log(abs(surprise) / _WILD), surprise)
    away = surprise - usual
    if events >= _ENOUGH and away * away > 9 * variance > 0:
        away = 3 * sqrt(variance) if away > 0 else -3 * sqrt(variance)
    share = 1 / (events + 1) if events < 1 / _USUAL else _USUAL
    recent += (surprise - recent) * (share if share > _RECENT else _RECENT)
    return events + 1, recent, usual + share * away, (1 - share) * (variance + share * away * away)


def shift(habit: Habit) -> float:
    """How many standard errors the recent surprise lies above the usual."""
    events, recent, usual, variance = habit
    if events < _ENOUGH or variance < 1e-18:
        return 0.0
    return (recent - usual) / sqrt(variance * _RECENT / (2 - _RECENT))


_noted = inlined(noted)


@kernel
def habits_after(habits: np.ndarray, starts: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    """Each user's habit after their events, which lie end to end from the `starts`."""
    found = np.empty_like(habits)
    for user in range(len(habits)):
        habit = habits[user, 0], habits[user, 1], habits[user, 2], habits[user, 3]
        for event in range(starts[user], starts[user + 1]):
            habit = _noted(habit, -log_likelihoods[event])
        found[user] = habit
    return found
