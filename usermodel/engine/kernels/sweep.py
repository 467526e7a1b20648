"""The forward and backward passes over a block of users."""

import numpy as np

from usermodel.compiling import kernel, part
from usermodel.engine.kernels.batching import Batches
from usermodel.engine.kernels.instructions import LINKS, NEXT_OF_USER, run_at
from usermodel.engine.kernels.interpreter import execute
from usermodel.engine.kernels.memory import ints, longs, octets, start_of


@kernel
def sweep(address: int, batches: Batches, programs: np.ndarray, aligned: np.ndarray) -> None:
    """Run each cohort forward, and back if `programs` (direction, program) has two directions."""
    run, events, edges = run_at(address), batches.events, batches.starts
    padded = run.addresses + 8 * run.lanes
    for cohort in range(len(batches.cohorts) - 1):
        low, high = batches.cohorts[cohort], batches.cohorts[cohort + 1]
        for direction in range(len(programs)):
            for turn in range(high - low):
                batch = high - 1 - turn if direction else low + turn
                first = events[edges[batch]]
                run.active = edges[batch + 1] - edges[batch]
                run.events = start_of(events) + 4 * edges[batch]
                if run.active < run.lanes:  # idle lanes repeat the last event
                    for lane in range(run.lanes):
                        ints(padded)[lane] = events[edges[batch] + min(lane, run.active - 1)]
                    run.events = padded
                run.aligned = start_of(aligned) + 8 * LINKS * batch
                run.record = run.tape + longs(run.record_places)[first]
                if direction:
                    run.user_message = run.mail + longs(run.message_places)[first]
                    run.session_message = run.user_message + run.message_bytes
                execute(programs[direction, batches.programs[batch]], address)
            if direction == 0:
                _spread_doubt(address, edges[low], edges[high])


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
