"""The waits of a user's latest event, which are open until the next that is on time.

A belief holds a wait's parents, so that closing it is evidence on them. A fact or a late event may
move the belief on meanwhile. The state then keeps the `waiting` event's own beliefs, which say how
the wait bears on the variables that are still the same.
"""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from usermodel.engine import Copy, Moment, impossible_problem, time_of
from usermodel.errors import ImpossibleEventError
from usermodel.model.variable import Variable
from usermodel.model.waits import still_waiting
from usermodel.tracking.copies import Copies, branches_of, left_by, named_by
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.fading import Faded
from usermodel.tracking.stores.protocol import SESSION
from usermodel.tracking.user_state import Branch, Named, UserState, Waiting

Shares = Mapping[str, np.ndarray]  # by wait: how likely each of its bins makes what is known


def ended(live: EventFilter, state: UserState, time: float, hidden: Collection[str] = ()) -> Shares:
    """What an event at a time says of the open waits."""
    found, seconds = {}, time - state.clock
    for wait in live.waits if seconds < inf else ():
        if wait.name not in hidden:
            found[wait.name] = np.zeros(wait.size)
            found[wait.name][bisect_right(np.asarray(wait.bins), seconds)] = 1.0
    return found


def silent_until(live: EventFilter, state: UserState, time: float | None) -> Shares:
    """What it says of them that no event has come by a time."""
    if time is None or not -inf < state.clock < time:
        return {}
    return {wait.name: still_waiting(wait, time - state.clock) for wait in live.waits}


def set_apart(live: EventFilter, state: UserState, moment: Moment | None = None) -> Waiting | None:
    """The `waiting` of a state whose belief moves on, by some moment, with its waits open."""
    if not live.waits or state.clock == -inf:
        return None
    waiting = state.waiting or Waiting(state.session, branches_of(state))
    if moment and moment.label == waiting.session and not moment.session:
        return waiting._replace(session=None)
    return waiting


def after_facts(live: EventFilter, state: UserState, told: Moment) -> Waiting | None:
    """The same, unless the facts leave each parent of a wait the variable that it was."""
    if not live.waits or state.clock == -inf:
        return None
    parents = {parent for wait in live.waits for parent in wait.parents}.difference(live.keys)
    named = named_by(told, [b""] * len(told.sides))
    same = (
        told.session is state.belief
        and told.label == state.session
        and left_by([*named.sides, Branch(named.copies, b"")]).keys()
        == left_by(branches_of(state)).keys()
        and not (live.fades and told.time > time_of(state.belief))
        and not any(live.network[name].is_input for name in parents.intersection(told.values))
    )
    return state.waiting if same else set_apart(live, state, told)


def _table(
    live: EventFilter, state: UserState, wait: Variable, session: str | None, held: Branch
) -> tuple[tuple[str, ...], np.ndarray]:
    """A wait's probabilities given some variables of a belief in a session; and their names."""
    waiting, network = state.waiting, live.network
    if not waiting:
        return wait.parents, np.asarray(wait.table)
    named = {copy for copy in held.copies if copy.session in (None, waiting.session)}
    branch = max(reversed(waiting.branches), key=lambda each: len(named.intersection(each.copies)))
    same: set[tuple[str, str | None]] = {("user", None)}
    if session is not None and session == waiting.session:
        same.add(("session", None))
    for copy in named.intersection(branch.copies):
        same.add(("user" if copy.session is None else "session", copy.key))
    parents, variables = set(map(network.numbers.get, wait.parents)), [*network.variables.values()]
    cluster = next((each for each in live.layouts[-1].plan.clusters if parents & {*each}), ())
    names = tuple(v.name for v in map(variables.__getitem__, cluster) if (v.lasts, v.per) in same)
    then = replace(
        state, belief=live.own(branch.belief), moment=None, named=Named(branch.copies), waiting=None
    )
    faded = Faded(live, then, time_of(held.belief), partial(joint, live, {}))
    both = faded.joint(then, (*names, wait.name))
    overall, mass = both.reshape(-1, wait.size).sum(axis=0), both.sum(axis=-1, keepdims=True)
    return names, np.where(mass > 0, both / np.where(mass > 0, mass, 1.0), overall)


def joint(
    live: EventFilter, shares: Shares, state: UserState, names: tuple[str, ...]
) -> np.ndarray:
    """The joint belief about some variables, which may be waits, given what is known of those."""
    if not (waits := [wait for wait in live.waits if wait.name in names or wait.name in shares]):
        return live.joint(state, names)
    live.network.shape(names)
    session, held = None if state.detached else state.session, branches_of(state)[-1]
    tables = [_table(live, state, wait, session, held) for wait in waits]
    others = [name for name in names if not live.network[name].waits]
    axes = [*dict.fromkeys(others + [name for given, _ in tables for name in given])]
    operands: list = [live.joint(state, tuple(axes)), list(range(len(axes)))]
    for wait, (given, table) in zip(waits, tables, strict=True):
        table = table * shares.get(wait.name, 1.0)
        mass = table.sum(axis=-1, keepdims=True)
        table = table / np.where(mass > 0, mass, 1.0) * mass ** (wait.weight or 0.0)
        axes.append(wait.name)
        operands += [table, list(map(axes.index, (*given, wait.name)))]
    found = np.einsum(*operands, list(map(axes.index, names)))
    if not (total := found.sum()) > 0:
        raise ImpossibleEventError(impossible_problem(waits[0].name))
    return np.asarray(found / total)


def close(copies: Copies, shares: Shares) -> float:
    """Give a user's beliefs what is known of the open waits, and return its log-likelihood."""
    live, state, user = copies.live, copies.state, copies.user
    if not shares:
        return 0.0

    def given(session: str | None, named: tuple[Copy, ...], belief: bytes) -> tuple[bytes, float]:
        total = 0.0
        for wait in map(live.network.__getitem__, shares):
            names, table = _table(live, state, wait, session, Branch(named, belief))
            likelihood = np.asarray((table @ shares[wait.name]) ** wait.weight)
            variables = [live.network.numbers[name] for name in names]
            belief, log_likelihood = live.weighed(belief, variables, likelihood)
            if not belief:
                raise ImpossibleEventError(impossible_problem(wait.name))
            total += log_likelihood
        return belief, total

    session = None if state.detached else state.session
    named, (belief, total) = state.named, given(session, state.named.copies, state.belief)
    if named.sides:
        sides = [side._replace(belief=given(session, *side)[0]) for side in named.sides]
        named = named._replace(sides=tuple(sides))
    copies.state = replace(state, belief=belief, named=named, waiting=None)
    if not state.waiting:
        return total
    label = state.waiting.session
    if label not in (None, session) and (paused := copies.records.part(user, SESSION, label or "")):
        copies.parts[user, SESSION] = {label or "": given(label, (), paused)[0]}
    for copy in left_by(state.waiting.branches):
        now = live.as_named_now(copy)
        is_paused = copy.session in (None, label) and now not in copies.current
        if is_paused and (paused := copies.get(now)):
            copies.put(now, given(None, (copy,), paused)[0])
    return total


def closed(live: EventFilter, moments: Sequence[Moment]) -> list[Moment]:
    """Kept moments, with the seconds that each event's waits have turned out to last."""
    found, last = list(moments), None
    for place, moment in enumerate(moments if live.waits else ()):
        if moment.told or moment.is_late:
            continue
        if last is not None:
            seconds = max(moment.time - moments[last].time, 0.0)
            waited = {wait.name: seconds for wait in live.waits if wait.name not in moment.values}
            found[last] = moments[last]._replace(values=moments[last].values | waited)
        last = place
    return found
