"""The alarm: whether a person's latest events have stopped fitting what is believed of them.

It is the Shiryaev-Roberts statistic, which sums over the events at which a change may have begun
the likelihood ratio of all that came since. The exponential of a surprise is such a ratio, with a
mean of at most 1 while the network holds. So the odds are expected to grow by at most 1 an event,
and the chance that they pass x within n events is at most n / x. Fading and the caps only lower
them, which keeps that bound.
"""

from math import exp, log10

import numpy as np

from usermodel.jit import inlined, kernel
from usermodel.tracking.user_state import Watch

_KEEP = 0.99  # so that events which tell nothing take the odds no higher than 100
_MOST_SURPRISE = 3.0  # nats that one event counts for, so that a lone outlier is no change
_MOST_ODDS = 1e8  # so that an alarm ends soon after its cause


def noted(watch: Watch, surprise: float) -> Watch:
    """The watch after one more event."""
    events, before, _, _ = watch
    odds = (1.0 + _KEEP * before) * exp(surprise if surprise < _MOST_SURPRISE else _MOST_SURPRISE)
    return events + 1, odds if odds < _MOST_ODDS else _MOST_ODDS, before, surprise


def revised(watch: Watch, surprise: float) -> Watch:
    """The watch with another surprise for its latest event."""
    return noted((watch[0] - 1, watch[2], 0.0, 0.0), surprise)


def alarm(watch: Watch) -> float:
    """The odds as a power of ten, from 0."""
    return log10(max(watch[1], 1.0))


_noted = inlined(noted)


@kernel
def watches_after(watches: np.ndarray, starts: np.ndarray, surprises: np.ndarray) -> np.ndarray:
    """Each user's watch after their events, which lie end to end from the `starts`."""
    found = np.empty_like(watches)
    for user in range(len(watches)):
        watch = watches[user, 0], watches[user, 1], watches[user, 2], watches[user, 3]
        for event in range(starts[user], starts[user + 1]):
            watch = _noted(watch, surprises[event])
        found[user] = watch
    return found
