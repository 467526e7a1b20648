"""Changing what is held on a user, by an event or by a fact.

Each function works out the whole change, and then writes it at once. It returns a state whose
belief is the one to answer with.
"""

from dataclasses import replace
from math import inf
from time import time as wall_clock

from usermodel.engine import Moment, time_of
from usermodel.errors import LogError, quote
from usermodel.events.rows.encode import raw
from usermodel.events.rows.fields import Values
from usermodel.tracking import event_ids, history, late, sessions, ties, waits
from usermodel.tracking.copies import Copies, latest_keys
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.stores.records import Parts, Records
from usermodel.tracking.surprise import noted, revised
from usermodel.tracking.user_state import UserState

MOST_AHEAD = 86_400.0  # seconds that a time may lie in the future
SOON = 1.0  # seconds within which an answer still belongs to its event


def check_time(time: float) -> float:
    if time > wall_clock() + MOST_AHEAD:
        raise LogError(
            f"the time {time:.0f} is over a day in the future, and would stop this user's clock. "
            "Check its unit, and the clock that gave it."
        )
    return time


def observe(
    records: Records,
    live: EventFilter,
    user: str,
    state: UserState,
    values: Values,
    time: float | None,
    label: str,
    digest: bytes,
    keeps: int,
) -> UserState:
    """Count an event. `time` is None for now, and the history `keeps` so many moments."""
    clock = state.clock
    parts: Parts = {}
    now = wall_clock() if time is None else time
    if time is not None and (time < clock or (state.told and late.is_too_late(live, state, time))):
        return late.observe(records, live, user, state, values, time, label, digest, keeps)
    if now < clock:
        now = clock
    if live.reader.derived:
        gap = now - clock if clock > -inf else None
        values = live.reader.derive(now, gap, stated=time is not None) | values
    sketches, told = state.sketches, state.told
    if live.calibrator.cues:
        sketches = live.calibrator.apply(values, sketches)
    coded, copies = live.coder.code(values), None
    if live.has_links:
        copies = Copies(records, live, user, state)
        ended = waits.ended(live, state, now, values) if live.waits else {}
        waited = live.waits and waits.close(copies, ended)
        linked = copies.linked(Moment(values, now, *copies.sources(label, now), False, label))
        linked = linked._replace(waited=waited) if waited else linked
        beliefs = live.run_branches(linked, coded)
        state, parts, belief = copies.state, copies.parts, beliefs[-1]
        surprise = live.surprise_at(linked, belief, coded, ended)
        states_facts = not live.facts.isdisjoint(values)
        moment = linked if keeps or state.kept or states_facts else live.if_needed(linked, belief)
    else:
        earlier, session = sessions.sources(records, live, user, state, label, now)
        belief, moment = live.try_usual(values, coded, now, earlier, session), None
        awaits = belief and live.has_leaves_with_inputs and live.awaited(belief)
        this = Moment(values, now, earlier, session, False, label)
        if not belief or keeps or state.kept or live.keeps_moments or awaits:
            belief, moment = belief or live.run(this), this
        surprise = live.surprise_at(this, belief, coded)
    if moment:
        moment, told = (
            moment._replace(values=history.plain(values)),
            live.stated(state, values, now),
        )
    marks = b""
    if time is not None:
        if live.of_the_past:
            coded = live.coder.code({k: v for k, v in values.items() if k not in live.of_the_past})
        text = label
        for name in live.open_inputs:
            text += ties.uncoded(live, name, values.get(name))
        marks = ties.mark_of(*coded, text)
    new = UserState(
        belief,
        moment and live.if_needed(moment, belief),
        label,
        now,
        time is None,
        noted(state.watch, surprise),
        state.tied + 1 if now == clock else 1,
        (state.marks + marks)[: ties.MOST_BYTES] if now == clock else marks,
        state.began if state.began < now else now,
        state.ids + digest,
        state.id_buckets,
        state.turn,
        state.kept,
        state.oldest_pause,
        False,
        told,
        sketches,
        state.tuned,
    )
    if moment and (keeps or state.kept):
        history.remember(user, new, parts, moment, keeps)
    if label != state.session or state.detached:
        sessions.enter(records, live, user, state, new, parts)
    elif new.oldest_pause < inf:
        sessions.sweep(records, user, new, parts, live.network.session_gap)
    if copies:
        copies.enter(new, linked, beliefs)
        copies.write(new)
    if digest:
        event_ids.spill(records, user, new, parts)
    if parts:
        records.commit({user: new}, parts)
    else:
        records[user] = new
    return new


def tell(
    records: Records,
    live: EventFilter,
    user: str,
    state: UserState,
    facts: Values,
    time: float | None,
    label: str,
    keeps: int | None,
) -> UserState:
    """Facts join the latest event if they are of its time, and otherwise have a held moment.

    Facts that the belief rules out override it. If `keeps` is None, the history is left alone.
    """
    stamped = state.stamped and (time is None or state.events > 0)
    if time is None:
        time = wall_clock() if state.stamped else time_of(state.belief)
    now = max(time, state.clock, time_of(state.belief)) if state.events else time
    sketches = live.calibrator.apply(facts, state.sketches)
    live.coder.code(facts)  # which refuses what cannot be copied
    facts, copies = history.plain(facts), Copies(records, live, user, state)
    held = Moment(with_keys(live, state, facts), now, *copies.sources(label, now), True, label)
    held = copies.linked(held)
    joined = _joined(live, state, held)
    tries = [each for each in (joined, held, held._replace(overrides=True)) if each]
    moment = next((each for each in tries if live.is_possible(each)), held)
    *_, belief = beliefs = live.run_branches(moment)
    parts = copies.parts
    new = replace(
        state,
        belief=belief,
        moment=live.if_needed(moment, belief),
        session=label,
        stamped=stamped,
        told=live.stated(state, facts, time),
        sketches=sketches,
        waiting=state.waiting if moment is joined else waits.after_facts(live, state, moment),
    )
    if moment is joined and not moment.told:
        new.watch = revised(state.watch, live.surprise_at(moment, belief))
    if keeps or (state.kept and keeps is not None):
        history.remember(user, new, parts, moment, keeps, moment is joined and state.kept > 0)
    if label != state.session or state.detached:
        sessions.enter(records, live, user, state, new, parts)
    copies.enter(new, moment, beliefs)
    copies.write(new)
    records.commit({user: new}, parts)
    return new


def with_keys(live: EventFilter, state: UserState, facts: Values) -> Values:
    """Facts are about the copies that were named last, unless they name others."""
    facts = latest_keys(live, state) | facts
    for name in facts:
        if (key := live.network[name].per) and not live.coder.copies_named(key, facts.get(key)):
            raise LogError(
                f"{quote(name)} has a copy for each {quote(key)}, and this user's latest event "
                f"named none. Tell {quote(key)} beside it."
            )
    return facts


def _joined(live: EventFilter, state: UserState, told: Moment) -> Moment | None:
    """The latest event with the facts in it, if only that keeps its one-event variables.

    Those include the inputs of an answer that it did not have. Facts that bring other inputs are
    about another occasion.
    """
    last, network = state.moment, live.network
    if not last or told.label != state.session or last.pooled or state.detached:
        return None
    awaited = live.awaited(live.own(state.belief))
    if not (live.keeps_moments or awaited or live.lacks_key(live.own(state.belief))):
        return None
    last, inputs = live.readable(last), {name for name in told.values if network[name].is_input}
    if any(raw(told.values[k]) != raw(last.values.get(k)) for k in inputs.difference(live.keys)):
        return None
    if [each.named for each in told.branches()] != [each.named for each in last.branches()]:
        return None
    passing = live.passing
    facts = told.values.keys() - inputs
    repeated = [name for name in facts if last.values.get(name) is not None]
    if any(name not in passing or isinstance(told.values[name], dict) for name in repeated):
        return None  # more evidence, which must not replace the event's own
    faded = told.time - time_of(state.belief) > (SOON if live.fades else network.session_gap)
    if faded and facts.isdisjoint([*passing, *awaited]):
        return None
    return last._replace(values=last.values | told.values)
