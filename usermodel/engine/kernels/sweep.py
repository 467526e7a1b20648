"""The forward and backward passes over a block of users."""

import numpy as np

from usermodel.engine.kernels.batching import Batches
from usermodel.engine.kernels.instructions import USER_MESSAGE, run_at
from usermodel.engine.kernels.memory import call, floats, ints, longs, octets, start_of
from usermodel.jit import kernel, part

FORWARD, BACKWARD, SPREAD_DOUBT, FORWARD_AGAIN = range(4)


@kernel
def sweep(
    address: int,
    starts: np.ndarray,
    batches: Batches,
    programs: np.ndarray,
    aligned: np.ndarray,
    legs: np.ndarray,
) -> None:
    """Run each leg: (first batch, batch past the last, what to do). `programs` are by direction.

    The users' events begin at `starts`.
    """
    run, events, edges = run_at(address), batches.events, batches.starts
    padded = run.addresses + 8 * run.lanes
    for leg in range(len(legs)):
        low, high, action = legs[leg, 0], legs[leg, 1], legs[leg, 2]
        if action == SPREAD_DOUBT:
            _spread_doubt(address, starts, edges[low], edges[high])
            continue
        for turn in range(high - low):
            batch = high - 1 - turn if action == BACKWARD else low + turn
            first = events[edges[batch]]
            run.active = edges[batch + 1] - edges[batch]
            run.events = start_of(events) + 4 * edges[batch]
            if run.active < run.lanes:  # idle lanes repeat the last event
                for lane in range(run.lanes):
                    ints(padded)[lane] = events[edges[batch] + min(lane, run.active - 1)]
                run.events = padded
            run.aligned = start_of(aligned) + aligned.strides[0] * batch
            run.record = run.tape + longs(run.record_places)[first]
            if action == BACKWARD:
                place = run.messages + longs(run.message_places)[first]
                for slot in range(run.ages):
                    longs(address)[USER_MESSAGE + slot] = place + slot * run.message_bytes
            elif action == FORWARD_AGAIN:  # in one lane; its log-likelihood is about to be added
                for column in range(run.output_bytes >> 3):
                    floats(run.output + first * run.output_bytes)[column] = 0.0
            call(
                run.interpreter, programs[int(action == BACKWARD), batches.programs[batch]], address
            )


@part
def _spread_doubt(address: int, starts: np.ndarray, event: int, end: int) -> None:
    """Mark every event of a user who has a doubtful one. A cohort's events are contiguous."""
    doubtful, user = octets(run_at(address).doubtful), 0
    while event < end:
        if doubtful[event]:
            while starts[user + 1] <= event:
                user += 1
            for each in range(starts[user], starts[user + 1]):
                doubtful[each] = 1
            event = starts[user + 1] - 1
        event += 1
