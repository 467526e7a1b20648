"""Questions about what has not been seen: next events, and what to ask."""

from collections.abc import Callable, Iterable, Mapping
from math import inf
from time import time as wall_clock
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import Moment, time_of
from usermodel.errors import TooLargeError, UserModelError, check_count, quote
from usermodel.events.rows.fields import Values
from usermodel.model.limits import MAX_STEPS
from usermodel.model.network import Network
from usermodel.model.variable import Variable
from usermodel.results.belief import Belief, believed_states
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.user_state import UserState


class Question(NamedTuple):
    """A variable to ask about, and the bits that its answer is expected to tell."""

    variable: str
    bits: float


def ahead(
    live: EventFilter, known: Values, time: float, user: bytes, session: bytes, steps: int
) -> Moment:
    """The moment of an unseen event, so many events after these beliefs."""
    moment = Moment(known, time, *live.sources(user, session, time), unseen=True)
    for _ in range(steps - 1):
        belief = live.run(moment)
        moment = moment._replace(user=belief, session=belief)
    return moment


def from_time(live: EventFilter, state: UserState, time: float, timed: bool) -> Values:
    """What a time implies for the user's next event. Unless that is `timed`, its gap is unknown."""
    gap = time - state.clock if timed and state.clock > -inf else None
    known = live.reader.derive(time, gap) if live.reader.derived else {}
    if gap is None and state.events:  # None would say that it is the first event
        return {k: v for k, v in known.items() if v is not None or not live.network[k].is_input}
    return known


def predicted(
    live: EventFilter,
    state: UserState,
    sources: Callable[[float], tuple[bytes, bytes]],
    linked: Callable[[Moment], Moment],
    name: str | None,
    steps: int,
    at: float | None,
    given: Mapping[str, Any] | None,
    top: int | None,
) -> dict[str, float]:
    """A variable `steps` events ahead, where those events come at once or at a given time."""
    check_count("steps", steps)
    if steps > MAX_STEPS:
        raise TooLargeError(f"A prediction can be at most {MAX_STEPS:,} steps ahead.")
    if top is not None:
        check_count("top", top)
    variable = _to_predict(live.network, name)
    inputs = {} if given is None else live.reader.inputs(given)
    if inputs and live.calibrator.cues:
        live.calibrator.apply(inputs, state.sketches)
    latest = time_of(state.belief) if state.belief else None
    time = max((each for each in (latest, at) if each is not None), default=wall_clock())
    known = from_time(live, state, time, at is not None)
    if steps > 1:
        _check_exact(live.network, variable.name, known)
    moment = ahead(live, known, time, *sources(time), steps)._replace(values=known | inputs)
    ranks, found = live.predict(linked(moment), variable.name, int(min(top or 0, variable.size)))
    states = (variable.states or ()) if variable.discrete else ("mean", "sd")
    names = [states[number] for number in ranks.tolist()] or states
    return dict(zip(names, found.tolist(), strict=True))


def _to_predict(network: Network, name: str | None) -> Variable:
    if name is None:
        actions = [each.name for each in network.variables.values() if each.role == "action"]
        if (name := actions[0] if len(actions) == 1 else network.target) is None:
            raise UserModelError("The network has no single action. Name the variable.")
    if network[name].is_input:
        raise UserModelError(f"{quote(name)} is an input, which is given and never predicted.")
    return network[name]


def _check_exact(network: Network, name: str, known: Values) -> None:
    """Refuse to look past the next event, if that takes inputs which the events between decide.

    Those are the past, the gap and the keys of copies; and at the events between, any other input
    of a term.
    """
    heeded = [each for each in known if not network[each].is_input]
    waiting = [(name, False), *((each, True) for each in heeded)]
    visited = set(waiting)
    while waiting:
        each, between = waiting.pop()
        variable = network[each]
        key = [variable.per] if variable.per else []
        for source in (
            network[k] for k in (*key, *variable.inputs, *variable.parents, *variable.steps_on)
        ):
            unknown = between and source.name in variable.inputs and not source.derive
            unknown |= source.name in key
            if source.is_input and (source.past or source.derive == "gap" or unknown):
                raise UserModelError(
                    f"{quote(name)} can be predicted only one step ahead, as it depends on "
                    f"{quote(source.name)}, which the events in between would decide. Use steps=1."
                )
        earlier = [(k, between) for k in variable.parents] + [(k, True) for k in variable.remembers]
        waiting += [each for each in earlier if each not in visited]
        visited.update(earlier)


def questions(
    live: EventFilter, state: UserState, belief: Belief, about: str, among: Iterable[str] | None
) -> list[Question]:
    """The unknown variables by their mutual information with `about`, highest first."""
    network, codes, found = live.network, live.observed(state.belief), []
    askable = [
        v.name
        for v in network.variables.values()
        if v.discrete and not (v.derive or v.known or v.is_input or v.mixture)
    ]
    names = askable if among is None else network.named(among)
    for name in (about, *names):
        believed_states(network, name)
    for name in names:
        if network[name].mixture:
            raise UserModelError(
                f"{quote(name)} is a mixture of inputs, so its value tells nothing of the rest."
            )
        if name != about and codes[network.numbers[name]] < 0:
            joint = belief.array(about, name)
            if np.count_nonzero(joint.sum(axis=0)) == 1:
                continue
            apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
            some = apart * joint > 0
            found.append(
                Question(name, max(float(joint[some] @ np.log2(joint[some] / apart[some])), 0.0))
            )
    return sorted(found, key=lambda question: -question.bits)
