"""Smoothing back over a user's kept moments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from usermodel.engine.online.belief_format import active_at, time_of, with_times
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.online.moment import Moment


def smooth_first(
    online: OnlineFilter, moments: Sequence[Moment], variables: tuple[int, ...]
) -> np.ndarray:
    """The joint belief about some variables at the first moment, given its own and later ones."""
    steps = _forward(online, moments)
    # The messages from each step's next event of the user and of the session; and a spare for -1.
    later: list[list[Any]] = [[None, None] for _ in range(len(steps) + 1)]
    for turn, (moment, user, session) in reversed(list(enumerate(steps))):
        stream, given = online.prepare(moment, (variables,), "smooth_step", widest=True)
        output, (later[user][0], later[session][1]) = stream.smooth_step(given, later[turn])
    return output[1:].reshape(online.shape(variables))


def as_paused(moment: Moment, belief: bytes) -> bytes:
    """A moment's belief as its session keeps it: after a late event, at the session's own time."""
    if not moment.detaches:
        return belief
    time = max(moment.time, time_of(moment.session)) if moment.session else moment.time
    return with_times(belief, time, active_at(belief))


def _following(online: OnlineFilter, moment: Moment, user: bytes, session: bytes) -> Moment:
    """The moment after other beliefs, with the past that it had, whichever events are left out."""
    after_user = online.with_past(user, moment.user, "user")
    after_session = after_user if session is user else session
    after_session = online.with_past(after_session, moment.session, "session")
    after_user = after_session if session is user else after_user
    return moment._replace(user=after_user, session=after_session)


def _forward(online: OnlineFilter, moments: Sequence[Moment]) -> list[tuple[Moment, int, int]]:
    """The moments run again in a row, each with the turns that it follows, or -1.

    A moment that was set aside joins only others of its session. One that cannot follow the rest,
    as after a merge or under a new network, is left out.
    """
    first, steps, beliefs = moments[0], list[tuple[Moment, int, int]](), list[bytes]()
    last_of: dict[str, int] = {}
    for moment in moments:
        if moment.aside != first.aside:
            continue
        if first.aside and steps and not (moment.label == first.label and moment.session):
            continue
        session = last_of.get(moment.label, -1) if moment.session else -1
        user = session if online.sessions_apart else len(steps) - 1
        sources = online.form.sources(
            beliefs[user] if user >= 0 else moment.user,
            as_paused(steps[session][0], beliefs[session]) if session >= 0 else moment.session,
            moment.time,
            np.inf,
        )
        if steps:
            moment = _following(online, moment, *sources)
        if belief := online.attempt(moment, widest=True) if steps else online.run(moment, True):
            last_of[moment.label] = len(steps)
            steps.append((moment, user, -1 if moment.session is moment.user else session))
            beliefs.append(belief)
    return steps
