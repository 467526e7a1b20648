"""Reading a user's beliefs under a network that has copies or waits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import ABSENT, Copy, Moment, ask_copies, is_averaged, time_of
from usermodel.errors import StoreError
from usermodel.events.rows.encode import value_naming
from usermodel.tracking import revisions, waits
from usermodel.tracking.copies import Copies, branches_of, latest_keys, named_by
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.fading import Faded
from usermodel.tracking.prediction import from_time
from usermodel.tracking.stores.memory import Memory
from usermodel.tracking.stores.protocol import COPY, SESSION, SESSION_COPY
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import NOBODY, Named, UserState


class Origin(NamedTuple):
    """Where a belief's copies are: in a `state`, and in the records that a `pin` keeps readable.

    `parts` are records that stand in place of those. `read` runs some work on the tracker's.
    """

    read: Callable[[Callable[[Records], Any]], Any]
    user: str
    state: UserState
    pin: revisions.Pin | None
    parts: Parts

    def with_copies(self, live: EventFilter, work: Callable[[Copies], Any]) -> Any:
        """`work(copies)`, on the user's copies as they were when the belief was made."""

        def as_they_were(records: Records) -> Any:
            staged, user = Staged(records), self.user
            revision = (records.get(user) or NOBODY).named.revision
            if (replaced := self.pin.replaced_by(revision) if self.pin else {}) is None:
                raise StoreError(
                    "this belief's copies are gone: since it was made, the user has been "
                    "forgotten, renamed, or changed by another process. Ask for the belief again."
                )
            for (kind, name), record in replaced.items():
                staged.commit({}, {(user, kind): {name: record}})
            staged.commit({}, self.parts)
            return work(Copies(staged, live, user, self.state))

        if self.pin:
            return self.read(as_they_were)
        with live.lock:
            return as_they_were(Memory())


class Reading:
    """Reads a state as it stands, or as silence and the half-lives leave it at a later `time`."""

    __slots__ = ("live", "network", "origin", "time")

    def __init__(self, live: EventFilter, origin: Origin, time: float | None) -> None:
        self.live, self.network, self.origin, self.time = live, live.network, origin, time

    def log_likelihood(self, state: UserState) -> float:
        return self.live.log_likelihood(state)

    def surprise(self, state: UserState) -> float:
        return self.live.surprise(state)

    def marginal(self, state: UserState, name: str) -> Sequence[float]:
        if self.time is None and not (state.named.sides or self.network[name].waits):
            return self.live.marginal(state, name)
        return self.joint(state, (name,)).tolist()

    def joint(self, state: UserState, names: tuple[str, ...]) -> np.ndarray:
        live, time = self.live, self.time
        self.network.shape(names)
        read = partial(waits.joint, live, waits.silent_until(live, state, time))
        averaged = is_averaged(self.network.structure, map(self.network.numbers.__getitem__, names))
        with live.lock:
            found = [
                (read if time is None else Faded(live, each, time, read).joint)(each, names)
                for each in self._branches(state)[0 if averaged else -1 :]
            ]
        return np.asarray(np.mean(found, axis=0))

    def _branches(self, state: UserState) -> list[UserState]:
        if not state.named.sides:
            return [state]
        moments = state.moment.branches() if state.moment else [None] * len(branches_of(state))
        return [
            replace(state, belief=self.live.own(belief), moment=moment, named=Named(copies))
            for (copies, belief), moment in zip(branches_of(state), moments, strict=True)
        ]

    def per(
        self, state: UserState, name: str, values: Iterable[Any] | None
    ) -> tuple[list[str], np.ndarray]:
        """The names of a variable's copies, and their probabilities (copy, state)."""
        key, coder = str(self.network[name].per), self.live.coder
        wanted = None
        if values is not None:
            wanted = [each for value in values for each in coder.copies_named(key, value)]
        work = partial(self._per, name, state.session, wanted)
        names, found = self.origin.with_copies(self.live, work)
        return names, found

    def _per(
        self, name: str, label: str, names: list[str] | None, copies: Copies
    ) -> tuple[list[str], np.ndarray]:
        live, network, state = self.live, self.network, copies.state
        variable = network[name]
        key, then = network[str(variable.per)], time_of(state.belief) if state.belief else 0.0
        time = max(then, then if self.time is None else self.time)
        waits.close(copies, waits.silent_until(live, state, self.time))
        outlasts = any(name in wait.parents for wait in live.waits)
        sources = copies.sources(label, then if outlasts else time)
        moment = Moment(from_time(live, state, time, self.time is not None), time, *sources)
        session = label if variable.lasts == "session" else None
        if names is None:
            held = copies.names([COPY if session is None else SESSION_COPY])
            held = [each for each in held if each.session is None or moment.session]
            new = {each.name for each in held if each[:2] == (key.name, session)}
            new = set() if key.otherwise is not None else new - key.names.exact.keys()
            names = [*(key.states or ()), *sorted(new)]
        structure = network.structure
        near = structure.with_ancestors([network.numbers[name]])
        ages = {structure.families[each].looks_back for each in near}

        def sources_of(value: str) -> tuple[bytes, ...]:
            return tuple(
                copies.source(Copy(key.name, label if per_session else None, value), moment)
                if age in ages and own_key == key.name
                else b""
                for age, own_key, per_session in structure.copies
            )

        named = [(key.names.exact.get(value, ABSENT), sources_of(value)) for value in names]
        return names, ask_copies(live, moment, name, named)


def origin_of(
    read: Callable[..., Any],
    records: Records,
    live: EventFilter,
    user: str,
    state: UserState,
    label: str,
) -> Origin:
    """For a belief about a user's state in a session. It costs the same however many copies."""
    parts: Parts = {}
    if live.keys and live.has_sessions and (label != state.session or state.detached):
        parts[user, SESSION] = {label: records.part(user, SESSION, label)}
    return Origin(read, user, state, revisions.pin(state.named.revision), parts)


def resumed(copies: Copies, held: Moment) -> UserState:
    """The state as a `held` moment of some session shows it, with the copies that were named last.

    A paused session has its own of those that last a session.
    """
    live, state = copies.live, copies.state
    moment = copies.linked(held._replace(values=latest_keys(live, state)))
    if live.has_session_copies and moment.session and moment.session is not state.belief:
        codes = live.observed(live.own(moment.session))
        values, named, sources = dict(moment.values), list(moment.named), list(moment.copies)
        for age, copy in enumerate(moment.named):
            if copy.session is not None:
                code = codes[live.network.numbers[copy.key]]
                name = live.network.states(copy.key)[code] if code >= 0 else ""
                values[copy.key] = value_naming([name]) if name else None
                named[age], sources[age] = copy._replace(name=name), moment.session
        moment = moment._replace(values=values, named=tuple(named), copies=tuple(sources), sides=())
    *_, belief = beliefs = live.run_branches(moment)
    if state.named.paused and moment.session is state.belief:
        belief = live.form.with_log_likelihood(belief, live.log_likelihood(state))
    return replace(
        state,
        belief=belief,
        moment=moment,
        session=moment.label,
        detached=False,
        named=named_by(moment, beliefs),
        waiting=waits.set_apart(live, state, moment),
    )
