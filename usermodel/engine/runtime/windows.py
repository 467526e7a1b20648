"""Cutting a long user into windows, so that their events fill lanes and threads as many users do.

A chain forgets where it started. So a window starts a margin of events early, and for a backward
pass ends a margin late; the margins give no results. At each seam, both windows then hold a belief
and a message for the same event. If all these agree, every window went on from what one pass over
the user would have given it. If not, the margins are widened, until the user is left whole.
"""

from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import Plan
from usermodel.model.network import Network

MARGIN, WIDENING = 256, 6
_CORE = 8  # margins
_FEWEST = 4  # windows that are worth making of a user
_ENOUGH = 32  # users or windows, to fill the lanes and threads
_LONG = 2**15  # events, past which a user cannot share a block with enough others
_AGREEMENT = 1e-12  # between logs


class Runs(NamedTuple):
    """Users or windows: where each starts in the timeline, its events, and those of its margins."""

    firsts: np.ndarray
    lengths: np.ndarray
    leads: np.ndarray
    trails: np.ndarray
    joined: np.ndarray  # whether a window of the same user comes next

    def take(self, some: np.ndarray) -> "Runs":
        return Runs(*(each[some] for each in self))


def may_forget(plan: Plan, network: Network) -> bool:
    """Whether the belief is all that an event takes from the distant past, and may fade.

    A fact that can be corrected also depends on when it was last seen.
    """
    variables, structure = list(network.variables.values()), plan.structure
    return not (
        plan.live
        or structure.pasts
        or structure.lifelong
        or structure.copies
        or structure.waits
        or any(plan.patterns[v] == ObservationPattern.SWITCHES for v in structure.carried)
        or any(
            plan.patterns[v] != ObservationPattern.NEVER
            and (variables[v].keep == 1 or variables[v].steps_on)
            for v in plan.memos
        )
    )


def cut(starts: np.ndarray, margin: int, two_way: bool, narrow: bool) -> Runs:
    """The users that begin at `starts`, with the long ones as windows. A `margin` of 0 cuts none.

    `narrow` beliefs need many windows to fill the lanes. Others lose less to margins with a few.
    """
    lengths, least = np.diff(starts), _CORE * margin
    long = lengths > max(_FEWEST * least, min(starts[-1] // _ENOUGH, _LONG))
    if not (margin and long.any()):
        none = np.zeros(len(lengths), np.int32)
        return Runs(starts[:-1], lengths, none, none, none.astype(bool))
    counts = np.where(
        long, lengths // least if narrow else np.minimum(lengths // least, _ENOUGH), 1
    )
    user = np.repeat(np.arange(len(lengths)), counts)
    number = np.arange(len(user)) - (np.cumsum(counts) - counts)[user]
    core, joined = (lengths // counts)[user], number < counts[user] - 1
    leads, trails = margin * (number > 0), margin * (joined & two_way)
    firsts = starts[user] + number * core - leads
    ends = np.where(joined, firsts + leads + core + trails, starts[user + 1])
    return Runs(firsts, ends - firsts, leads, trails, joined)


class Seam(NamedTuple):
    """What one window holds at the event of a row: its belief and message, in logs."""

    row: int
    logs: np.ndarray


def agree(seams: list[Seam], waiting: dict[int, np.ndarray]) -> bool:
    """Whether these match their other sides. Those that have not met theirs go to `waiting`."""
    ours, theirs = [], []
    for row, logs in seams:
        if row in waiting:
            ours.append(logs)
            theirs.append(waiting.pop(row))
        else:
            waiting[row] = logs
    return not ours or np.allclose(ours, theirs, rtol=1e-15, atol=_AGREEMENT)
