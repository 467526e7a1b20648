"""A user's paused sessions, which are kept so that they can resume."""

from math import inf

from usermodel.engine import OnlineFilter, active_at
from usermodel.tracking.stores.protocol import ASIDE, SESSION
from usermodel.tracking.stores.records import Parts, Records
from usermodel.tracking.user_state import UserState


def sources(
    records: Records, online: OnlineFilter, user: str, state: UserState, label: str, time: float
) -> tuple[bytes, bytes]:
    """The beliefs that an event of this session would follow."""
    session = state.belief
    if (label != state.session or state.detached) and online.has_sessions:
        session = records.part(user, SESSION, label) or b""
    return online.sources(state.belief, session, time)


def pause(user: str, new: UserState, parts: Parts, label: str, belief: bytes) -> None:
    """Keep a session's last belief beside a state that is not yet stored."""
    parts.setdefault((user, SESSION), {})[label] = belief
    new.oldest_pause = min(new.oldest_pause, active_at(belief))


def enter(
    records: Records, online: OnlineFilter, user: str, old: UserState, new: UserState, parts: Parts
) -> None:
    """Pause the session of the old state and resume that of the new, which is not yet stored."""
    new.detached = False
    if not (old.belief and online.has_sessions):
        return
    sweep(records, user, new, parts, online.network.session_gap)
    if not old.detached:
        pause(user, new, parts, old.session, old.belief)
    parts.setdefault((user, SESSION), {})[new.session] = None


def sweep(records: Records, user: str, new: UserState, parts: Parts, gap: float) -> None:
    """Drop the sessions that have ended. That reads them all, so it waits for them to gather."""
    if not new.oldest_pause < new.clock - 3 * gap:
        return
    oldest = new.clock - 2 * gap  # an event that is late by less than a gap may still resume one
    times = {label: active_at(each) for label, each in records.parts(user, SESSION).items()}
    ended = {label: None for label, time in times.items() if time < oldest}
    parts.setdefault((user, SESSION), {}).update(ended)
    parts[user, ASIDE] = dict.fromkeys(records.parts(user, ASIDE))
    new.oldest_pause = min((time for time in times.values() if time >= oldest), default=inf)
