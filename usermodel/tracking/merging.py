"""Joining what is held on a visitor with what is held on the account that they log in to."""

from contextlib import suppress
from dataclasses import replace
from math import ceil, inf
from typing import Any, Literal

import numpy as np

from usermodel.engine import Copy, active_at, time_of, with_times
from usermodel.errors import ImpossibleEventError, TooLargeError
from usermodel.events.rows.fields import Values
from usermodel.model.variable import Variable
from usermodel.tracking import event_ids, history, late, sessions, updates, waits
from usermodel.tracking.calibration import merged_sketches
from usermodel.tracking.copies import Copies, pooled
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.prediction import ahead
from usermodel.tracking.stores.memory import Memory
from usermodel.tracking.stores.protocol import ASIDE, COPY, PARTS, SESSION, SESSION_COPY
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import NOBODY, UserState

_MOST_STEPS = 50  # events over which a belief is followed by its transitions
Outcome = Literal["pooled", "taken", "dropped"]  # of another person's session in a merge


def rename(staged: Staged, live: EventFilter, old: str, new: str, keeps: int) -> None:
    """Move all that is held on one user to another id, merging if that is known too."""
    states = {user: staged.get(user) or NOBODY for user in (new, old)}
    tuned = states[new].tuned or states[old].tuned

    def recency(user: str) -> tuple[float, float, bool]:
        belief = states[user].belief
        return states[user].clock, time_of(belief) if belief else -inf, user == old

    older, recent = sorted(states, key=recency)
    if states[older].belief:
        _merge(staged, live, recent, older, new, keeps)
    else:
        parts = {(new, kind): staged.parts(recent, kind) for kind in PARTS}
        staged.commit({new: states[recent]}, parts, (old, new))
    staged[new] = replace(staged.states[new], tuned=tuned)


def _merge(
    staged: Staged, live: EventFilter, recent: str, older: str, user: str, keeps: int
) -> None:
    ours, theirs = (staged.get(each) or NOBODY for each in (recent, older))
    pairs = (older, theirs), (recent, ours)
    new = replace(
        ours,
        ids=b"".join(event_ids.all_digests(staged, *pair) for pair in pairs),
        id_buckets=0,
        kept=0,
        sketches=merged_sketches(ours.sketches, theirs.sketches),
    )
    kinds = SESSION, ASIDE, COPY, SESSION_COPY
    parts: Parts = {(user, kind): staged.parts(recent, kind) for kind in kinds}
    moments = [moment for pair in pairs for moment in history.moments_of(staged, *pair)]
    for moment in sorted(moments, key=lambda each: max(each.time, each.clock)) if keeps else ():
        history.remember(user, new, parts, moment._replace(pooled=True), keeps)
    paused, copies = staged.parts(older, SESSION), _copies_of(staged, live, older)
    staged.commit({user: new}, parts, (recent, older))

    new, parts = replace(absorb(staged, live, user, theirs, paused, copies)), Parts()
    new.watch = (ours.watch[0] + theirs.watch[0], *ours.watch[1:])
    new.began = min(ours.began, theirs.began)
    event_ids.spill(staged, user, new, parts)
    staged.commit({user: new}, parts)


def _copies_of(records: Records, live: EventFilter, user: str) -> dict[Copy, bytes]:
    copies = Copies(records, live, user, records.get(user) or NOBODY)
    ages = {(key, per_session) for _, key, per_session in live.network.structure.copies}
    named = (copy for copy in copies.names() if (copy.key, copy.session is not None) in ages)
    return {copy: copies.get(copy) for copy in named}


def are_old(live: EventFilter, state: UserState, facts: Values, time: float) -> bool:
    """Whether the time since some facts matters: they have faded, or newer ones were stated."""
    if late.is_too_late(live, state, time):
        return True
    told, past = dict(state.told), time < state.clock - updates.SOON
    return past and any(live.network[k].half_life != inf or told.get(k, -inf) > time for k in facts)


def tell_old(
    staged: Staged, live: EventFilter, user: str, facts: Values, time: float, label: str, keeps: int
) -> None:
    """Old facts are as if they had been told to someone else, who now merges with the user."""
    scratch, parts = Memory(), Parts()
    other = updates.tell(scratch, live, user, NOBODY, facts, time, label, 1)
    after = replace(absorb(staged, live, user, other, {}, _copies_of(scratch, live, user)))
    (moment,) = history.moments_of(scratch, user, other)
    history.remember(user, after, parts, moment._replace(aside=True), keeps)
    staged.commit({user: after}, parts)


def absorb(
    staged: Staged,
    live: EventFilter,
    user: str,
    other: UserState,
    paused: dict[str, bytes],
    copies: dict[Copy, bytes],
) -> UserState:
    """Give a user another's evidence on what never changes, sessions, copies, and newer facts."""
    state = staged.get(user) or NOBODY
    belief, label = live.own(other.belief), other.session
    if not other.events:  # facts alone count as `tell` would have had them, had it known the user
        if not label:
            label = state.session
            copies = {
                c._replace(session=label) if c.session == "" else c: b for c, b in copies.items()
            }
        if other.stamped and not state.stamped:
            belief = with_times(belief, time_of(state.belief), time_of(state.belief))
    other = replace(other, belief=belief, moment=None, session=label)
    steps = _events_since(state, time_of(belief))
    if not live.sessions_apart:
        both, began_first = live.pool(state.belief, belief), state.began < other.began
        both = live.merge_pasts(both, belief, "user", state.events, began_first)
        staged[user] = late.with_pooled(state, both)
    outcomes: dict[str | None, Outcome] = {None: "pooled"}
    if live.has_sessions:
        for each in (paused if other.detached else paused | {label: belief}).items():
            outcomes[each[0]] = _absorb_session(staged, live, user, other, *each)
    if live.keys:
        _absorb_copies(staged, live, user, copies, outcomes)

    same_session = label == state.session and _overlap(live, state.belief, belief)
    own_times, told = _stated(live, state), dict(state.told)
    for name, when in _stated(live, other).items():
        variable, current = live.network[name], staged.states.get(user, state)
        older = name in own_times and own_times[name] >= when
        if older or (variable.lasts == "session" and not same_session):
            continue
        told[name] = max(when, -1e12)
        if (fact := _fact(live, variable, current, other, steps)) is not None:
            with suppress(ImpossibleEventError):
                time = time_of(belief)
                updates.tell(staged, live, user, current, {name: fact}, time, state.session, None)
    current = staged.states.get(user, state)
    staged[user] = replace(current, told=tuple(sorted(told.items())), stamped=state.stamped)
    return staged.states[user]


def _absorb_copies(
    staged: Staged,
    live: EventFilter,
    user: str,
    theirs: dict[Copy, bytes],
    outcomes: dict[str | None, Outcome],
) -> None:
    """Take another person's copies. Those of a session share the outcome of that session."""
    state = staged.get(user) or NOBODY
    copies, new, taken = Copies(staged, live, user, state), replace(state), {}
    copies.end({str(label) for label, outcome in outcomes.items() if outcome == "taken"})
    for copy, belief in theirs.items():
        if outcomes.get(copy.session, "dropped") != "dropped":
            belief = belief if live.sessions_apart else live.attach_session(belief, state.belief)
            ours = copies.get(copy)
            taken[copy] = pooled(live, copy, ours, belief) if ours else belief
    copies.replace(new, taken)
    if new.named.paused:
        new.waiting = waits.set_apart(live, state)
        new.moment = new.moment and new.moment._replace(pooled=True)
    copies.write(new)
    staged.commit({user: new}, copies.parts)


def _overlap(live: EventFilter, *beliefs: bytes) -> bool:
    """Whether two beliefs with one label are of the same session."""
    return abs(active_at(beliefs[0]) - active_at(beliefs[1])) <= live.network.session_gap


def _absorb_session(
    staged: Staged, live: EventFilter, user: str, other: UserState, label: str, theirs: bytes
) -> Outcome:
    """Keep another person's session, or pool it with the user's own of that label."""
    state, parts = staged.get(user) or NOBODY, Parts()
    current = label == state.session and not state.detached
    ours = state.belief if current else staged.part(user, SESSION, label)
    if not live.sessions_apart:
        theirs = live.attach_session(theirs, state.belief)
    if ours and _overlap(live, ours, theirs):
        outcome: Outcome = "pooled"
        later, earlier = state, other
        if not current and time_of(theirs) > time_of(ours):
            ours, theirs, later, earlier = theirs, ours, other, state
        ours = live.merge_pasts(ours, theirs, "session", later.events, later.began < earlier.began)
        steps = _events_since(state, time_of(theirs))
        steps = min(steps, _MOST_STEPS if current else 1) * (time_of(theirs) < time_of(ours))
        ours = live.pool(ours, theirs) if live.sessions_apart else ours
        with suppress(TooLargeError):
            after, before = (_carried_on(live, b, time_of(ours), steps) for b in (theirs, b""))
            ours = live.pool_paused(ours, after, before, "session")
    elif current or (ours and active_at(ours) > active_at(theirs)):
        return "dropped"
    else:
        ours, outcome = theirs, "taken"
    new = late.with_pooled(state, ours) if current else replace(state)
    if not current:
        sessions.pause(user, new, parts, label, ours)
    staged.commit({user: new}, parts)
    return outcome


def _events_since(state: UserState, time: float) -> int:
    """About how many of the user's events came after a time, taking them to be evenly spread."""
    if time >= state.clock:
        return 0
    share = 1.0 if time <= state.began else (state.clock - time) / (state.clock - state.began)
    return min(max(ceil(state.events * share - 0.5), 1), _MOST_STEPS)


def _carried_on(live: EventFilter, belief: bytes, time: float, steps: int) -> bytes:
    """A belief, or the prior, after so many unseen events up to a time."""
    return live.run(ahead(live, {}, time, belief, belief, steps)) if steps or not belief else belief


def _stated(live: EventFilter, state: UserState) -> dict[str, float]:
    """When each variable was last told or shown; minus infinity if that was not recorded."""
    times = dict.fromkeys(live.migrations.known_states(state.belief), -inf) | dict(state.told)
    return {name: time for name, time in times.items() if name in live.facts}


def _fact(
    live: EventFilter, variable: Variable, state: UserState, other: UserState, steps: int
) -> Any:
    """What the other's belief says of a variable by now, as a value to tell, unless pooled."""
    name, states = variable.name, variable.states or ()
    if variable.unchanging:
        theirs, ours = (live.migrations.known_states(each.belief) for each in (other, state))
        if theirs.get(name) in (None, ours.get(name)):
            return None
        found, prior = np.eye(1, len(states), states.index(theirs[name]))[0], np.ones(1)
    else:
        after = _carried_on(live, other.belief, state.clock, steps)
        before = _carried_on(live, b"", 0.0, min(state.events, _MOST_STEPS))
        found, prior = (live.joint(UserState(belief), (name,)) for belief in (after, before))
    if np.count_nonzero(found) == 1:
        return states[found.argmax()] if variable.bins is None else _soft(states, found)
    if variable.lasts == "session":
        return None
    return _soft(states, found / np.maximum(prior, 1e-300))


def _soft(states: tuple[str, ...], likelihoods: np.ndarray) -> dict[str, float]:
    return dict(zip(states, likelihoods.tolist(), strict=True))
