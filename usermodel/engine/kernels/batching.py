"""Packing events into batches that share a program."""

from typing import NamedTuple

import numpy as np

from usermodel.jit import kernel


class Batches(NamedTuple):
    """Users advance in step, a cohort at a time; a batch is a cohort's events of one program."""

    events: np.ndarray  # in batch order
    starts: np.ndarray  # (batch + 1,) into `events`
    programs: np.ndarray  # (batch,)
    cohorts: np.ndarray  # (cohort + 1,) into the batches


@kernel
def pack(starts: np.ndarray, programs: np.ndarray, lanes: int, cohort_size: int) -> Batches:
    """Batches for users that are sorted longest first, given each event's program."""
    total, users = len(programs), len(starts) - 1
    events, edges = np.empty(total, np.int32), np.empty(total + 1, np.int64)
    chosen, waiting = np.empty(total, np.int64), np.empty(cohort_size, np.int64)
    cohorts = np.empty(-(-users // cohort_size) + 1, np.int64)
    placed = batch = edges[0] = cohorts[0] = 0
    for cohort in range(len(cohorts) - 1):
        first = cohort * cohort_size
        alive = min(cohort_size, users - first)
        for step in range(starts[first + 1] - starts[first]):
            while starts[first + alive - 1] + step >= starts[first + alive]:
                alive -= 1
            for user in range(alive):
                waiting[user] = starts[first + user] + step
            left = alive
            while left:
                chosen[batch], kept = programs[waiting[0]], 0
                for turn in range(left):
                    event = waiting[turn]
                    if programs[event] == chosen[batch] and placed - edges[batch] < lanes:
                        events[placed] = event
                        placed += 1
                    else:
                        waiting[kept] = event
                        kept += 1
                left, batch = kept, batch + 1
                edges[batch] = placed
        cohorts[cohort + 1] = batch
    return Batches(events, edges[: batch + 1], chosen[:batch], cohorts)
