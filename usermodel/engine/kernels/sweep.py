"""The forward and backward passes over a block of users."""

import numpy as np

from usermodel.engine.kernels.batching import Batches
from usermodel.engine.kernels.instructions import LINKS, NEXT_OF_USER, run_at
from usermodel.engine.kernels.memory import call, floats, ints, longs, octets, start_of
from usermodel.jit import kernel, part

FORWARD, BACKWARD, SPREAD_DOUBT, FORWARD_AGAIN = range(4)


@kernel
def sweep(
    address: int, batches: Batches, programs: np.ndarray, aligned: np.ndarray, legs: np.ndarray
) -> None:
    """Run each leg: (first batch, batch past the last, what to do). `programs` are by direction."""
    run, events, edges = run_at(address), batches.events, batches.starts
    padded = run.addresses + 8 * run.lanes
    for leg in range(len(legs)):
        low, high, action = legs[leg, 0], legs[leg, 1], legs[leg, 2]
        if action == SPREAD_DOUBT:
            _spread_doubt(address, edges[low], edges[high])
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
            run.aligned = start_of(aligned) + 8 * LINKS * batch
            run.record = run.tape + longs(run.record_places)[first]
            if action == BACKWARD:
                run.user_message = run.messages + longs(run.message_places)[first]
                run.session_message = run.user_message + run.message_bytes
            elif action == FORWARD_AGAIN:  # in one lane; its log-likelihood is about to be added
                floats(run.output + first * run.output_bytes)[0] = 0.0
            call(
                run.interpreter, programs[int(action == BACKWARD), batches.programs[batch]], address
            )


@part
def _spread_doubt(address: int, start: int, end: int) -> None:
    """Mark every event of a user who has a doubtful one. A cohort's events are contiguous."""
    run = run_at(address)
    doubtful, links, event = octets(run.doubtful), ints(run.links), start
    while event < end:
        if doubtful[event]:
            while event > start and links[LINKS * (event - 1) + NEXT_OF_USER] >= 0:
                event -= 1
            while links[LINKS * event + NEXT_OF_USER] >= 0:
                doubtful[event], event = 1, event + 1
            doubtful[event] = 1
        event += 1
