"""Finding room for the records, or the messages, that batches leave for each other."""

import numpy as np

from usermodel.engine.kernels.batching import Batches
from usermodel.engine.kernels.instructions import LAST_OF_USER
from usermodel.jit import inlined, kernel


@inlined
def _source(batches: Batches, batch: int, linked: np.ndarray, owners: np.ndarray) -> int:
    """The batch that this one's events are linked to, lane for lane, or -1."""
    events, edges = batches.events, batches.starts
    low, count = edges[batch], edges[batch + 1] - edges[batch]
    if linked[events[low]] < 0:
        return -1
    source = owners[linked[events[low]]]
    if edges[source + 1] - edges[source] < count:
        return -1
    for lane in range(count):
        if (
            linked[np.uint64(events[np.uint64(low + lane)])]
            != events[np.uint64(edges[source] + lane)]
        ):
            return -1
    return source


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
    backward, reuse = first_link != LAST_OF_USER, len(sizes) == 1
    places, owners = np.empty(len(events), np.int64), np.empty(len(events), np.int32)
    starts, until = np.empty(count, np.int64), np.empty(count, np.int64)
    # Lists of batches, chained by `after`: those last read at each turn, and those now spare.
    expiring, after = np.empty(count, np.int64), np.empty(count, np.int64)
    for turn in range(count):
        batch = count - 1 - turn if backward else turn
        until[batch], starts[batch], expiring[turn] = turn, -1, -1
        for at in range(edges[batch], edges[batch + 1]):
            owners[np.uint64(events[np.uint64(at)])] = batch
        for link in range(first_link, first_link + link_count):
            source = _source(batches, batch, links[:, link], owners)
            for at in range(edges[batch], edges[batch + 1] if source < 0 else edges[batch] + 1):
                if links[events[at], link] >= 0:
                    until[owners[links[events[at], link]]] = turn
            # A message is impossibility in an idle lane, which a fuller batch would not give.
            fuller = edges[source + 1] - edges[source] > edges[batch + 1] - edges[batch]
            aligned[batch, link] = -1 if backward and fuller else source
    end, spare, cohort = 0, -1, 0
    for event in pinned:
        batch = int(owners[event])
        if starts[batch] < 0:
            starts[batch], end = end, end + sizes[0 if reuse else batches.programs[batch]]
    most = floor = end
    for turn in range(count):
        batch = count - 1 - turn if backward else turn
        if not reuse and batch == batches.cohorts[cohort]:
            end, cohort = floor, cohort + 1
        if starts[batch] < 0:
            if spare >= 0:
                starts[batch], spare = starts[spare], after[spare]
            else:
                starts[batch], end = end, end + sizes[0 if reuse else batches.programs[batch]]
            after[batch], expiring[until[batch]] = expiring[until[batch]], batch
        most, start = end if end > most else most, starts[batch] - 8 * edges[batch]
        for at in range(edges[batch], edges[batch + 1]):
            places[np.uint64(events[np.uint64(at)])] = start + 8 * at
        for link in range(first_link, first_link + link_count):
            if aligned[batch, link] >= 0:
                aligned[batch, link] = starts[aligned[batch, link]]
        while reuse and expiring[turn] >= 0:
            expired = expiring[turn]
            expiring[turn], after[expired], spare = after[expired], spare, expired
    return places, most
