"""Events that are older than their user's latest.

Such an event derives from its own time, and leaves the user's clock and latest session as they are.
Within `session_gap` of the clock it counts as the user's next event, with no time passed. An older
one is set aside, as a session of its own that informs only the variables that never change, and the
user's copies that it names. Either way, the past takes it as the latest, and it closes no wait.
"""

from dataclasses import replace
from time import time as wall_clock

from usermodel.engine import Moment, active_at, as_paused, time_of
from usermodel.events.rows.fields import Values
from usermodel.tracking import event_ids, history, sessions, waits
from usermodel.tracking.copies import Copies, named_by
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.stores.protocol import ASIDE, SESSION
from usermodel.tracking.stores.records import Records
from usermodel.tracking.surprise import noted
from usermodel.tracking.user_state import UserState


def is_too_late(live: EventFilter, state: UserState, time: float) -> bool:
    """Whether a time lies over `session_gap` before the user's latest event, or timed fact.

    A clock that some device has set ahead does not make the present late.
    """
    reached = state.clock if state.stamped else time_of(state.belief)
    return min(reached, wall_clock()) - time > live.network.session_gap


def with_pooled(state: UserState, belief: bytes) -> UserState:
    """The state with its belief as evidence from elsewhere has left it."""
    moment = state.moment and state.moment._replace(pooled=True)
    return replace(state, belief=belief, moment=moment)


def observe(
    records: Records,
    live: EventFilter,
    user: str,
    state: UserState,
    values: Values,
    time: float,
    label: str,
    digest: bytes,
    keeps: int,
) -> UserState:
    """Count the event, and return a state that holds its own belief."""
    if live.reader.derived:
        derived = live.reader.derive(time, None)  # the gap before it is not known
        values = {name: value for name, value in derived.items() if value is not None} | values
    sketches = live.calibrator.apply(values, state.sketches)
    live.coder.code(values)  # which refuses what cannot be copied
    moment = Moment(history.plain(values), time, b"", b"", label=label)
    copies = Copies(records, live, user, state)
    count = _set_aside if is_too_late(live, state, time) else _follow
    (new, beliefs, moment), parts = count(copies, moment), copies.parts
    surprise = live.surprise_at(moment, beliefs[-1])
    answer = UserState(beliefs[-1], moment, label, named=named_by(moment, beliefs))
    new.watch, answer.watch = noted(state.watch, surprise), (0.0, 0.0, 0.0, surprise)
    new.ids, new.sketches = state.ids + digest, sketches
    new.told = state.told if moment.aside else live.stated(state, values, time)
    if keeps or state.kept:
        history.remember(user, new, parts, moment, keeps)
    copies.write(new)
    event_ids.spill(records, user, new, parts)
    records.commit({user: new}, parts)
    return answer


def _follow(copies: Copies, moment: Moment) -> tuple[UserState, list[bytes], Moment]:
    """The new state, the branches' beliefs and the moment, for an event that is not too late."""
    live, user, state, parts = copies.live, copies.user, copies.state, copies.parts
    earlier, session = copies.sources(moment.label, moment.time)
    detaches = moment.label != state.session and live.has_sessions
    moment = moment._replace(user=earlier, session=session, clock=state.clock, detaches=detaches)
    *_, belief = beliefs = live.run_branches(moment := copies.linked(moment))
    new = replace(state, belief=belief, moment=live.if_needed(moment, belief))
    new.waiting = waits.set_apart(live, state, moment)
    if moment.label == state.session and state.detached:
        sessions.enter(copies.records, live, user, state, new, parts)
    elif detaches:
        if live.sessions_apart:
            new = replace(state)
        elif not state.detached:
            sessions.pause(user, new, parts, state.session, state.belief)
            new.detached = True
        sessions.pause(user, new, parts, moment.label, as_paused(moment, belief))
    keep = copies.keep_late if detaches and live.sessions_apart else copies.enter
    keep(new, moment, beliefs)
    return new, beliefs, moment


def _set_aside(copies: Copies, moment: Moment) -> tuple[UserState, list[bytes], Moment]:
    """The same for an event that is. It follows on from its session, if that is still held."""
    live, user, state, parts = copies.live, copies.user, copies.state, copies.parts
    moment, gap = copies.linked(moment._replace(aside=True)), live.network.session_gap
    held = (copies.records.part(user, kind, moment.label) for kind in (ASIDE, SESSION))
    since = next((b for b in held if b and abs(moment.time - active_at(b)) <= gap), b"")
    since = live.with_past(since, state.belief, "user")
    if since and live.is_possible(moment._replace(user=since, session=since)):
        moment = moment._replace(user=since, session=since)
    else:
        since = b"" if live.sessions_apart else state.belief
        moment = moment._replace(user=since)
    *sides, belief = beliefs = live.run_branches(moment)
    parts[user, ASIDE] = {moment.label: belief}
    if live.sessions_apart:
        new = replace(state)
    else:
        pooled = live.pool(state.belief, belief, since)
        new = with_pooled(state, live.with_past(pooled, belief, "user"))
        belief = live.pool(belief, state.belief, since, scored=True)
        moment = moment._replace(pooled=True)
    new.oldest_pause = min(new.oldest_pause, new.clock - 2 * gap)  # so that a sweep comes for it
    if live.keys and not live.sessions_apart:  # its facts may contradict the user's
        copies.keep_late(new, moment, [live.attach_session(each, new.belief) for each in beliefs])
    if new.named.paused:
        new.waiting = waits.set_apart(live, state)
    return new, [*sides, belief], moment
