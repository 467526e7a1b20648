"""Putting events in order, and linking each to its neighbours."""

import numpy as np

from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER, SELF
from usermodel.jit import kernel


@kernel
def sort_by(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order by label, and where each label starts in it."""
    starts, order = np.zeros(count + 2, np.int64), np.empty(len(labels), np.int64)
    for label in labels:
        starts[label + 2] += 1
    for label in range(count):
        starts[label + 2] += starts[label + 1]
    for event in range(len(labels)):
        order[starts[labels[event] + 1]] = event
        starts[labels[event] + 1] += 1
    return order, starts[:-1]


@kernel
def number_sessions(
    starts: np.ndarray, labels: np.ndarray, times: np.ndarray, longest_gap: float, last: np.ndarray
) -> np.ndarray:
    """A number for each event's session, unique over all users. `last` is -1 for each label."""
    numbers, count = np.empty(len(labels), np.int32), 0
    for user in range(len(starts) - 1):
        for event in range(starts[user], starts[user + 1]):
            before = last[labels[event]]
            if before < starts[user] or (len(times) and times[event] - times[before] > longest_gap):
                numbers[event] = count
                count += 1
            else:
                numbers[event] = numbers[before]
            last[labels[event]] = event
    return numbers


@kernel
def link(
    firsts: np.ndarray, starts: np.ndarray, back: np.ndarray, ages: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lay some users end to end: each event's position in the timeline, and its links.

    `firsts` is where each user starts in the timeline. `back` is each position's distance to its
    session's previous event, 0 if it has none; it is empty if sessions do not matter.
    """
    positions = np.empty(starts[-1], np.int64)
    links = np.full((starts[-1], 1 + 2 * ages), -1, np.int32)
    for user in range(len(firsts)):
        for event in range(starts[user], starts[user + 1]):
            positions[event] = firsts[user] + event - starts[user]
            distance = min(back[positions[event]] if len(back) else 1, event - starts[user])
            links[event, SELF] = event
            links[event, LAST_OF_USER] = event - 1 if event > starts[user] else -1
            links[event, LAST_OF_SESSION] = event - distance if distance else -1
            links[event, ages + LAST_OF_USER] = event + 1 if event + 1 < starts[user + 1] else -1
            if distance > 1:  # otherwise the user's message covers the session
                links[event - distance, ages + LAST_OF_SESSION] = event
    return positions, links


@kernel
def first_of_sessions(links: np.ndarray) -> np.ndarray:
    """The event that opened each event's session."""
    firsts = np.arange(len(links))
    for event in range(len(links)):
        if links[event, LAST_OF_SESSION] >= 0:
            firsts[event] = firsts[links[event, LAST_OF_SESSION]]
    return firsts


@kernel
def link_copies(
    starts: np.ndarray,
    labels: np.ndarray,
    leaves: np.ndarray,
    main: np.ndarray,
    age: int,
    last: np.ndarray,
    links: np.ndarray,
) -> None:
    """Fill the links of one age, between the branches of a user that have the same label.

    Only a branch that `leaves` its copy is followed. `last` is -1 for each label.
    """
    ages = links.shape[1] // 2
    for user in range(len(starts) - 1):
        for event in range(starts[user], starts[user + 1]):
            label = labels[event]
            if label < 0:
                continue
            before = last[label] if last[label] >= starts[user] else -1
            links[event, age] = before
            if leaves[event]:
                last[label] = event
                covered = main[event] & (before == links[event, LAST_OF_USER])
                if before >= 0 and not covered:
                    links[before, ages + age] = event
