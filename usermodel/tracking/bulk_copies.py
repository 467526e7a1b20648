"""The copies that a whole log leaves its new users with."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from usermodel.engine import Copy, Evidence, LastBeliefs, by_session, by_user
from usermodel.events.columns.copies import read_key
from usermodel.events.columns.reader import Reader
from usermodel.model.network import Network
from usermodel.tracking.copies import Copies
from usermodel.tracking.stores.records import Parts
from usermodel.tracking.user_state import Branch, Named

Left = list[tuple[int, Copy, bytes]]  # each copy, with its last place and its belief there


class Log(NamedTuple):
    """A place is an index into `events`, which are the log's rows, user after user."""

    reader: Reader
    evidence: Evidence
    events: np.ndarray
    sessions_of: Callable[[np.ndarray], list[str]]  # some rows' labels


def by_run(
    network: Network, log: Log, last: LastBeliefs, lasts: np.ndarray, kept: list[int]
) -> Iterable[tuple[int, Left]]:
    """The copies of each user, whose events end at `lasts`.

    A session has its own only if its last place is among those `kept`.
    """
    approximate, found = bool(network.approximate), defaultdict(list)
    names = {
        key: read_key(network[key], log.reader, approximate).names for key in log.evidence.named
    }
    goes_on = np.zeros(len(log.events), bool)
    if any(each.per_session for each in network.structure.copies):
        evidence = log.evidence[log.events]
        rows, starts = by_session(evidence, by_user(evidence), network.session_gap)
        goes_on[rows] = np.repeat(np.isin(rows[starts[1:] - 1], kept), np.diff(starts))
    for (_, key, per_session), places, labels, beliefs in last.copies:
        sessions = log.sessions_of(log.events[places]) if per_session else [None] * len(places)
        runs = np.searchsorted(lasts, places).tolist()
        for run, place, session, label, belief in zip(
            runs, places.tolist(), sessions, labels.tolist(), beliefs, strict=True
        ):
            if goes_on[place] or not per_session:
                found[run].append((place, Copy(key, session, names[key][label]), belief))
    return found.items()


def keep(copies: Copies, left: Left, last: int) -> Parts:
    """Give a new user's state the copies of its `last` event, and return the others' records."""
    latest = {}
    for place, copy, belief in left:
        if place == last:
            latest[copy] = copies.live.whole(belief)
        else:
            copies.put(copy, belief)
    mains = {copy.key: copy.name for copy in sorted(latest, key=lambda copy: copy.name)}
    main = tuple(copy for copy in latest if copy.name == mains[copy.key])
    sides = {
        (key, name): Branch(
            tuple(c._replace(name=name) if c.key == key else c for c in main), belief
        )
        for (key, _, name), belief in latest.items()
        if name != mains[key]
    }
    copies.state.named = Named(main, tuple(sides.values()))
    copies.write(copies.state)
    return copies.parts
