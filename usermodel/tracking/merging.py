"""Joining what is held on a visitor with what is held on the account that they log in to."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from usermodel.engine import active_at, time_of
from usermodel.errors import ImpossibleEventError
from usermodel.model.variable import EVIDENCE_ROLES, Variable
from usermodel.tracking import event_ids, history, late, sessions, updates
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.prediction import ahead
from usermodel.tracking.stores.protocol import ASIDE, PARTS, SESSION
from usermodel.tracking.stores.records import Parts, Staged
from usermodel.tracking.user_state import NOBODY, UserState

_MOST_STEPS = 50  # events over which a fact is followed by its transition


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
        sketches=ours.sketches or theirs.sketches,
    )
    parts: Parts = {(user, kind): staged.parts(recent, kind) for kind in (SESSION, ASIDE)}
    moments = [moment for pair in pairs for moment in history.moments_of(staged, *pair)]
    for moment in sorted(moments, key=lambda each: max(each.time, each.clock)) if keeps else ():
        history.remember(user, new, parts, moment._replace(pooled=True), keeps)
    foreign = staged.parts(older, SESSION)
    foreign |= {} if theirs.detached else {theirs.session: theirs.belief}
    staged.commit({user: new}, parts, (recent, older))

    new, parts = replace(absorb(staged, live, user, theirs)), Parts()
    for label, belief in foreign.items() if live.has_sessions else ():
        own = staged.part(user, SESSION, label)
        if label != new.session and not (own and active_at(own) >= active_at(belief)):
            attached = belief if live.sessions_apart else live.attach_session(belief, new.belief)
            sessions.pause(user, new, parts, label, attached)
    new.habit = (ours.habit[0] + theirs.habit[0], *ours.habit[1:])
    event_ids.spill(staged, user, new, parts)
    staged.commit({user: new}, parts)


def absorb(staged: Staged, live: EventFilter, user: str, other: UserState) -> UserState:
    """Give a user another's evidence about unchanging variables, and any facts that are newer."""
    state = staged.get(user) or NOBODY
    other = replace(other, belief=live.own(other.belief), moment=None)
    time, gap = time_of(other.belief), live.network.session_gap
    if other.stamped and not (other.events or state.stamped):
        time = time_of(state.belief)  # as `tell` would have had it, had it known of the events
    named = other.session in (state.session, "" if not other.events else None)
    same_session = named and abs(time - active_at(state.belief)) <= gap
    stated, own_stated = _stated(live, other), _stated(live, state)
    told = dict(state.told)
    if same_session or not live.sessions_apart:
        staged[user] = late.pooled(live, state, other.belief)
    for name, when in stated.items():
        variable = live.network[name]
        if name in own_stated and own_stated[name] >= when:
            continue
        if variable.lasts == "session" and not same_session:
            continue
        told[name], current = max(when, -1e12), staged.states.get(user, state)
        if (fact := _fact(live, variable, current, other, time)) is not None:
            with suppress(ImpossibleEventError):
                updates.tell(staged, live, user, current, {name: fact}, time, state.session, None)
    staged[user] = replace(
        staged.states.get(user, state), told=tuple(told.items()), stamped=state.stamped
    )
    return staged.states[user]


def _stated(live: EventFilter, state: UserState) -> dict[str, float]:
    """When each lasting variable was last told or shown; minus infinity if that is not known."""
    belief, network = live.own(state.belief), live.network
    observed, told = live.observed(belief), dict(state.told)
    shown = {
        name: max(
            told.get(name, -inf), time_of(belief) if observed[network.numbers[name]] >= 0 else -inf
        )
        for name in live.migrations.known_states(belief)
        if not (network[name].role in EVIDENCE_ROLES or network[name].derive)
    }
    return {k: time for k, time in (told | shown).items() if k in network and network[k].lasting}


def _fact(
    live: EventFilter, variable: Variable, state: UserState, other: UserState, time: float
) -> Any:
    """What the other's belief of that time says of a variable by now, as a value to tell."""
    name, number = variable.name, live.network.numbers[variable.name]
    if variable.unchanging and (variable.lasts == "user" or live.sessions_apart):
        theirs, ours = (live.migrations.known_states(each.belief) for each in (other, state))
        return theirs.get(name) if theirs.get(name) != ours.get(name) else None
    if time >= state.clock:
        found, prior = live.joint(other, (name,)), live.prior(number)
    else:
        steps = min(state.events, _MOST_STEPS)
        found, prior = (
            live.ask(ahead(live, {}, state.clock, belief, belief, steps), (number,), "predict_only")
            for belief in (other.belief, b"")
        )
    states = variable.states or ()
    if np.count_nonzero(found) == 1 and variable.bins is None:
        return states[found.argmax()]
    return dict(zip(states, (found / np.maximum(prior, 1e-300)).tolist(), strict=True))
