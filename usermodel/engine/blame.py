"""Which events have probability zero, and which variable is to blame."""

from bisect import bisect_left
from collections.abc import Callable, Collection

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.online.belief_format import BeliefFormat, damaged
from usermodel.engine.online.stream import Stream
from usermodel.engine.runtime.passes import BlockResult, Passes, plan_for
from usermodel.engine.streamed import streamed
from usermodel.engine.timeline import by_user
from usermodel.errors import TooLargeError
from usermodel.model.network import Network
from usermodel.model.validation import parents_first


def all_impossible(
    network: Network, evidence: Evidence, counted: np.ndarray | None = None
) -> np.ndarray:
    """Every row that a live stream would refuse, if only the `counted` ones joined the past."""
    stream = Stream(BeliefFormat(plan_for(network, evidence)), network)
    refused = [row for row, _, taken in streamed(stream, evidence, counted) if not taken]
    return np.sort(np.array(refused, np.int64))


def blame(network: Network, seen: Collection[str], possible: Callable[[list[str]], bool]) -> str:
    """The first variable, parents first, that makes an event impossible.

    `possible(names)` says whether the event is possible without those of its variables.
    """
    names = [name for name in parents_first(network.variables) if name in seen]

    names = names or [name for name, _ in network.structure.pasts]
    if not names:  # the earlier beliefs rule everything out
        raise damaged()

    def fails_by(position: int) -> bool:
        try:
            return not possible(names[position + 1 :])
        except TooLargeError:
            return False

    return names[bisect_left(range(len(names) - 1), True, key=fails_by)]


def blame_row(network: Network, evidence: Evidence, row: int) -> str:
    """The variable to blame at a row whose user's earlier events are possible."""
    order = by_user(evidence).rows
    order = order[: np.flatnonzero(order == row)[0] + 1]
    history = evidence[order[evidence.users[order] == evidence.users[row]]]

    def possible(names: list[str]) -> bool:
        passes = Passes(network, history.without_last(network, names), "filter")
        found = passes.run(network, BlockResult.first_impossible)
        return len(history) - 1 not in np.concatenate(found)

    seen = {*evidence.values, *evidence.soft}
    waits = [name for name in network.variables if name in seen and network[name].waits]
    if waits and not possible([name for name in seen if not network[name].is_input]):
        return waits[0]  # the event came at a time that the one before it ruled out
    return blame(network, seen - {*waits} or seen, possible)
