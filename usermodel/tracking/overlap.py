"""Which of a log's events a tracker may have counted already."""

from collections.abc import Callable

import numpy as np

from usermodel.tracking.user_state import UserState


def counted_already(
    state: UserState,
    events: np.ndarray,
    times: np.ndarray,
    checksums: Callable[[np.ndarray], np.ndarray],
    by_id: bool,
) -> int:
    """How many of a user's events, which are in order, lie in what the state has counted.

    Events that share the time of the user's last are left to their ids, if `by_id`. Otherwise a
    log that goes back further holds the counted ones first. One that starts at that time repeats
    them only if it starts with the same values.
    """
    earlier = int(np.count_nonzero(times[events] < state.clock))
    tied = events[times[events] == state.clock][: 0 if by_id else state.tied]
    if earlier or (len(tied) == state.tied and checksums(tied).sum() == state.tied_sum):
        return earlier + len(tied)
    return 0
