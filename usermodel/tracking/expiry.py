"""Removing users who have been idle, and sessions that have ended."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf
from typing import NamedTuple

from usermodel.engine import active_at, time_of
from usermodel.tracking import identity
from usermodel.tracking.copies import Copies
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.stores.protocol import ALIAS, ASIDE, SESSION
from usermodel.tracking.stores.records import Records, Staged
from usermodel.tracking.user_state import UserState


class Expired(NamedTuple):
    """How many users were removed, and how many sessions of the others."""

    users: int = 0
    sessions: int = 0


def expire(
    records: Records, live: EventFilter, users: Iterable[str], now: float, idle: float
) -> Expired:
    """`idle` is the age in seconds past which a user or a session goes."""
    staged, gone, ended = Staged(records), 0, 0
    for user in users:
        if (state := staged.get(user)) is None:
            continue
        if -inf < _last_seen(staged, user, state) < now - idle:
            identity.erase(staged, user)
            gone += 1
        elif state.oldest_pause < inf:
            oldest = now - min(live.network.session_gap, idle)
            ended += _end_sessions(staged, live, user, state, oldest)
    staged.flush()
    return Expired(gone, ended)


def _last_seen(records: Records, user: str, state: UserState) -> float:
    """The time of the latest event or fact, or at which an id joined if that is later."""
    own = [state.clock, time_of(state.belief)] if state.belief else [-inf]
    return float(max([*own, *records.parts(user, ALIAS).values()]))


def _end_sessions(
    staged: Staged, live: EventFilter, user: str, state: UserState, oldest: float
) -> int:
    """The latest session stays, since the user's beliefs are held with it."""
    copies, new, left = Copies(staged, live, user, state), replace(state), []
    for kind in (SESSION, ASIDE):
        for label, belief in staged.parts(user, kind).items():
            if active_at(belief) < oldest and (label != state.session or kind == ASIDE):
                copies.parts.setdefault((user, kind), {})[label] = None
            else:
                left.append(active_at(belief))
    if ended := sum(map(len, copies.parts.values())):
        new.oldest_pause = state.oldest_pause if left else inf
        copies.write(new)
        staged.commit({user: new}, copies.parts)
    return ended
