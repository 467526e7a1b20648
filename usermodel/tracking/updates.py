"""Changing what is held on a user, by an event or by a fact.

Each function works out the whole change, and then writes it at once. It returns a state whose
belief is the one to answer with.
"""

from dataclasses import replace
from math import inf
from time import time as wall_clock

from usermodel.engine import Moment, time_of
from usermodel.errors import LogError
from usermodel.events.rows.encode import raw
from usermodel.events.rows.fields import Values
from usermodel.tracking import event_ids, history, late, sessions, ties
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.stores.records import Parts, Records
from usermodel.tracking.surprise import noted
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
        values = live.reader.derive(now, now - clock if clock > -inf else None) | values
    sketches, told = state.sketches, state.told
    if live.calibrator.cues:
        sketches = live.calibrator.apply(values, sketches)
    earlier, session = sessions.sources(records, live, user, state, label, now)
    coded = live.coder.code(values)
    belief, moment = live.try_usual(values, coded, now, earlier, session), None
    awaits = belief and live.has_leaves_with_inputs and live.awaited(belief)
    if not belief or keeps or state.kept or live.keeps_moments or awaits:
        moment = Moment(values, now, earlier, session, False, label)
        belief = belief or live.run(moment)
        moment, told = (
            moment._replace(values=history.plain(values)),
            live.stated(state, values, now),
        )
    marks = b""
    if time is not None:
        if live.of_the_past:
            coded = live.coder.code({k: v for k, v in values.items() if k not in live.of_the_past})
        marks = ties.mark_of(*coded, label)
    new = UserState(
        belief,
        moment if moment and live.needs_moment(belief) else None,
        label,
        now,
        time is None,
        noted(state.habit, -live.log_likelihood_of(belief)),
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
    facts = history.plain(facts)
    earlier, session = sessions.sources(records, live, user, state, label, now)
    held = Moment(facts, now, earlier, session, True, label)
    joined = _joined(live, state, held)
    tries = [each for each in (joined, held, held._replace(overrides=True)) if each]
    moment = next((each for each in tries if live.attempt(each)), held)
    belief, parts = live.run(moment), Parts()
    new = replace(
        state,
        belief=belief,
        moment=moment if live.needs_moment(belief) else None,
        session=label,
        stamped=stamped,
        told=live.stated(state, facts, time),
        sketches=sketches,
    )
    if keeps or (state.kept and keeps is not None):
        history.remember(user, new, parts, moment, keeps, moment is joined and state.kept > 0)
    if label != state.session or state.detached:
        sessions.enter(records, live, user, state, new, parts)
    records.commit({user: new}, parts)
    return new


def _joined(live: EventFilter, state: UserState, told: Moment) -> Moment | None:
    """The latest event with the facts in it, if only that keeps its one-event variables.

    Those include the inputs of an answer that it did not have. Facts that bring other inputs are
    about another occasion.
    """
    last, network = state.moment, live.network
    if not last or told.label != state.session or last.pooled or state.detached:
        return None
    awaited = live.awaited(live.own(state.belief))
    if not (live.keeps_moments or awaited):
        return None
    inputs = {name for name in told.values if network[name].is_input}
    if any(raw(told.values[name]) != raw(last.values.get(name)) for name in inputs):
        return None
    structure = network.structure
    passing = {structure.families[v].name for v in structure.inner - structure.carried}
    facts = told.values.keys() - inputs
    repeated = [name for name in facts if last.values.get(name) is not None]
    if any(name not in passing or isinstance(told.values[name], dict) for name in repeated):
        return None  # more evidence, which must not replace the event's own
    timed = any(variable.half_life != inf for variable in network.variables.values())
    faded = told.time - time_of(state.belief) > (SOON if timed else network.session_gap)
    if faded and facts.isdisjoint([*passing, *awaited]):
        return None
    return last._replace(values=live.readable(last).values | told.values)
