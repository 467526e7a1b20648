"""Packing events into batches that share a program, and finding room for what they leave."""

from typing import NamedTuple

import numpy as np

from usermodel.compiling import kernel
from usermodel.engine.kernels.instructions import NEXT_OF_USER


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
    cohorts = np.zeros(-(-users // cohort_size) + 1, np.int64)
    placed = batch = edges[0] = 0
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
                for event in waiting[:left]:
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


@kernel
def place(
    batches: Batches,
    links: np.ndarray,
    first_link: int,
    link_count: int,
    sizes: np.ndarray,
    aligned: np.ndarray,
    pinned: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Where each event leaves what is read over some links, and the bytes that this takes.

    With one size, slots are reused once read. With a size for each program and one to spare,
    everything is kept until its cohort ends. The places of `pinned` events are never reused. Fills
    those links' columns of `aligned`.
    """
    events, edges, count = batches.events, batches.starts, len(batches.programs)
    backward, reuse = first_link == NEXT_OF_USER, len(sizes) == 1
    places, owners = np.empty(len(events), np.int64), np.empty(len(events), np.int32)
    readers, free = np.zeros(count, np.int64), np.empty(count, np.int64)
    for batch in range(count):
        for event in events[edges[batch] : edges[batch + 1]]:
            owners[event] = batch
    for event in range(len(events)):
        for link in range(first_link, first_link + link_count):
            if links[event, link] >= 0:
                readers[owners[links[event, link]]] += 1
    for event in pinned:
        readers[owners[event]] += 1
    end = spare = cohort = 0
    fixed = np.full(count, -1)
    for event in pinned[: 0 if reuse else len(pinned)]:
        if fixed[owners[event]] < 0:
            fixed[owners[event]], end = end, end + sizes[batches.programs[owners[event]]]
    most = floor = end
    for turn in range(count):
        batch = count - 1 - turn if backward else turn
        if not reuse and batch == batches.cohorts[cohort]:
            end, cohort = floor, cohort + 1
        if fixed[batch] >= 0:
            start = fixed[batch]
        elif spare:
            spare -= 1
            start = free[spare]
        else:
            start, end = end, end + sizes[0 if reuse else batches.programs[batch]]
        most, members = max(most, end), events[edges[batch] : edges[batch + 1]]
        for lane in range(len(members)):
            places[members[lane]] = start + 8 * lane
        if reuse and not readers[batch]:
            free[spare], spare = start, spare + 1
        for link in range(first_link, first_link + link_count):
            source = owners[max(links[members[0], link], 0)]
            matched = not backward or edges[source + 1] - edges[source] == len(members)
            for lane in range(len(members)):
                other = links[members[lane], link]
                matched &= other >= 0 and owners[other] == source
                matched = matched and events[min(edges[source] + lane, len(events) - 1)] == other
                if reuse and other >= 0:
                    readers[owners[other]] -= 1
                    if not readers[owners[other]]:
                        free[spare], spare = places[events[edges[owners[other]]]], spare + 1
            aligned[batch, link] = places[events[edges[source]]] if matched else -1
    return places, most
