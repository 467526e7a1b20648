"""Smoothing back over a user's kept moments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine.online.belief_format import active_at, apart, time_of, with_times
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.online.moment import Copy, Moment
from usermodel.engine.runtime.copies import is_averaged


class _Step(NamedTuple):
    """A branch of the moment at some `place`, and by age the step that it informs, or -1."""

    place: int
    moment: Moment
    informs: list[int]
    belief: bytes


def smooth_at(
    online: OnlineFilter, moments: Sequence[Moment], place: int, variables: tuple[int, ...]
) -> np.ndarray:
    """The joint belief about some variables at one of the moments, given them all."""
    steps, ages = _forward(online, moments, place), online.network.structure.ages
    # The messages from each step's next event of each age; and a spare for -1.
    later: list[list[Any]] = [[None] * len(ages) for _ in range(len(steps) + 1)]
    found = []
    for turn, step in reversed(list(enumerate(steps))):
        stream, given = online.prepare(step.moment, (variables,), "smooth_step", widest=True)
        output, messages = stream.smooth_step(given, later[turn])
        for age, (earlier, message) in enumerate(zip(step.informs, messages, strict=True)):
            later[earlier][age] = message
        if step.place == place:
            found.append(output[1:].reshape(online.shape(variables)))
    averaged = is_averaged(online.network.structure, variables)
    return np.asarray(np.mean(found, axis=0)) if averaged else found[0]


def as_paused(moment: Moment, belief: bytes) -> bytes:
    """A moment's belief as its session keeps it: after a late event, at the session's own time."""
    return as_left(moment, moment.session, belief) if moment.detaches else belief


def as_left(moment: Moment, source: bytes, belief: bytes) -> bytes:
    """A moment's belief at the time of the session or copy that went on from `source`."""
    if not moment.is_late:
        return belief
    time = max(moment.time, time_of(source)) if source else moment.time
    return with_times(belief, time, active_at(belief))


def _following(online: OnlineFilter, moment: Moment, user: bytes, session: bytes) -> Moment:
    """The moment after other beliefs, with the past that it had, whichever events are left out."""
    after_user = online.with_past(user, moment.user, "user")
    after_session = after_user if session is user else session
    after_session = online.with_past(after_session, moment.session, "session")
    after_user = after_session if session is user else after_user
    return moment._replace(user=after_user, session=after_session)


def _forward(online: OnlineFilter, moments: Sequence[Moment], place: int) -> list[_Step]:
    """The moments run again in a row, branch by branch.

    A moment that was set aside joins only others of its session, and the copies that it names. One
    that cannot follow the rest, as after a merge or under a new network, is left out; and if that
    is the one at `place`, so are those before it.
    """
    first, steps, latest = moments[place], list[_Step](), -1
    last_of: dict[str | Copy, int] = {}
    for number, kept in enumerate(moments):
        in_row = kept.aside == first.aside
        if first.aside and steps:
            in_row &= kept.label == first.label and bool(kept.session)
        if not (in_row or (kept.aside and not first.aside and kept.named)):
            continue
        session = last_of.get(kept.label, -1) if kept.session else -1
        user, moment = session if online.sessions_apart else latest, kept
        if steps and in_row:
            sources = online.form.sources(
                steps[user].belief if user >= 0 else kept.user,
                as_paused(steps[session].moment, steps[session].belief)
                if session >= 0
                else kept.session,
                kept.time,
                np.inf,
            )
            moment = _following(online, kept, *sources)
        informs = [user, -1 if moment.session is moment.user else session] if in_row else [-1, -1]
        branches, leaves = list[_Step](), dict[str | Copy, int]()
        for turn, branch in enumerate(moment.branches()):
            main = turn == len(moment.sides)
            own = [c for c in branch.named if c.name and (main or c not in moment.named)]
            own = [c for c in own if in_row or c.session is None]
            branch, resumed = _with_copies(branch, kept.user, user, own, steps, last_of)
            run = online.attempt if steps or number < place else online.run
            informed = (informs if main else [-1, -1]) + resumed
            branches.append(_Step(number, branch, informed, run(branch, True)))
            leaves |= dict.fromkeys(own, len(steps) + turn)
        if all(each.belief for each in branches):
            steps += branches
            last_of |= leaves
            if in_row:
                latest = last_of[kept.label] = len(steps) - 1
        elif number == place:
            return [s._replace(place=s.place + place) for s in _forward(online, moments[place:], 0)]
    return steps


def _with_copies(
    branch: Moment,
    followed: bytes,
    user: int,
    own: list[Copy],
    steps: list[_Step],
    last_of: dict[str | Copy, int],
) -> tuple[Moment, list[int]]:
    """A branch after the steps that last left its copies, and the steps that it informs by them.

    It once `followed` another belief of its user, and now follows the step `user`.
    """
    copies, informs = [], []
    for age, (copy, source) in enumerate(zip(branch.named, branch.copies, strict=True)):
        turn = last_of.get(copy, -1) if source else -1
        if source and source is followed and (turn == user or not copy.name):
            source, turn = branch.user, -1
        elif turn >= 0:
            left = steps[turn]
            source = apart(as_left(left.moment, left.moment.copies[age], left.belief))
        copies.append(source)
        informs.append(turn if copy in own else -1)
    return branch._replace(copies=tuple(copies)), informs
