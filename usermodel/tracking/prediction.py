"""Questions about what has not been seen: later times, next events, and what to ask."""

from collections.abc import Callable, Iterable, Sequence
from math import exp, inf
from time import time as wall_clock
from typing import NamedTuple

import numpy as np

from usermodel.engine import Moment, active_at, time_of
from usermodel.errors import TooLargeError, UserModelError, check_count, quote
from usermodel.events.rows.fields import Values
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.kinds import leaf_kind
from usermodel.model.limits import MAX_STEPS
from usermodel.model.validation import parents_first
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.user_state import UserState


class Question(NamedTuple):
    """A variable to ask about, and the bits that its answer is expected to tell."""

    variable: str
    bits: float


class Faded:
    """Reads a belief at a later time: the half-lives apply, and its session may have ended.

    An ended session leaves only the variables that last a user. The others have their tables.
    """

    def __init__(self, live: EventFilter, belief: bytes, time: float) -> None:
        self.live, self.network, self.log_likelihood = live, live.network, live.log_likelihood
        seconds = time - time_of(belief)
        ended = seconds > 0 and time - active_at(belief) > live.network.session_gap
        self._kept: dict[str, float] = {}
        for name in parents_first(live.network.variables):
            variable = live.network[name]
            if ended and variable.lasts != "user":
                self._kept[name] = 0.0
            elif seconds > 0 and variable.half_life != np.inf:
                self._kept[name] = exp(log_kept(0.0, Rates.of(variable).per_second, seconds))

    def marginal(self, state: UserState, name: str) -> Sequence[float]:
        return self.joint(state, (name,)).tolist()

    def joint(self, state: UserState, names: tuple[str, ...]) -> np.ndarray:
        self.network.shape(names)
        axes = list(names)
        for name in axes:
            axes += [p for p in self.network[name].parents if name in self._kept and p not in axes]
        joint, every = self.live.joint(state, tuple(axes)), list(range(len(axes)))
        for name, kept in self._kept.items():
            if name in axes:
                family = [axes.index(each) for each in (*self.network[name].parents, name)]
                rest, others = joint.sum(axis=family[-1]), [n for n in every if n != family[-1]]
                redrawn = np.einsum(
                    rest, others, np.asarray(self.network[name].table), family, every
                )
                joint = kept * joint + (1 - kept) * redrawn
        return joint.sum(axis=tuple(every[len(names) :]))


def ahead(
    live: EventFilter, known: Values, time: float, user: bytes, session: bytes, steps: int
) -> Moment:
    """The moment of an unseen event, so many events after these beliefs."""
    moment = Moment(known, time, *live.sources(user, session, time), unseen=True)
    for _ in range(steps - 1):
        belief = live.run(moment)
        moment = moment._replace(user=belief, session=belief)
    return moment


def predicted(
    live: EventFilter,
    state: UserState,
    sources: Callable[[float], tuple[bytes, bytes]],
    name: str | None,
    steps: int,
    at: float | None,
) -> dict[str, float]:
    """A variable `steps` events ahead, where those events come at once or at a given time."""
    check_count("steps", steps)
    if steps > MAX_STEPS:
        raise TooLargeError(f"A prediction can be at most {MAX_STEPS:,} steps ahead.")
    network = live.network
    actions = [each for each in network.variables.values() if each.role == "action"]
    if name is None and len(actions) != 1:
        raise UserModelError("The network has no single action. Name the variable.")
    variable = actions[0] if name is None else network[name]
    latest = time_of(state.belief) if state.belief else None
    time = max((each for each in (latest, at) if each is not None), default=wall_clock())
    known = live.reader.derive(
        time, None if at is None or state.clock == -inf else time - state.clock
    )
    moment = ahead(live, known, time, *sources(time), steps)

    def ask(names: tuple[str, ...]) -> np.ndarray:
        numbers = tuple(network.numbers[each] for each in names)
        # Only filtering heeds what the time implies.
        return (
            live.ask(moment, numbers, "filter" if known else "predict_only")
            if names
            else np.ones(())
        )

    if variable.discrete:
        return dict(
            zip(variable.states or (), np.minimum(ask((variable.name,)), 1.0).tolist(), strict=True)
        )
    moments = leaf_kind(variable.kind).moments(np.asarray(variable.table))
    if moments is None:
        raise UserModelError(f"{quote(name)} is text, which cannot be predicted. Try its parents.")
    shares = ask(variable.parents)
    mean = float(np.sum(shares * moments[0]))
    return {
        "mean": mean,
        "sd": float(np.sum(shares * (moments[1] + (moments[0] - mean) ** 2)) ** 0.5),
    }


def questions(
    live: EventFilter, state: UserState, about: str, among: Iterable[str] | None
) -> list[Question]:
    """The unknown variables by their mutual information with `about`, highest first."""
    network, codes, found = live.network, live.observed(state.belief), []
    askable = [
        v.name for v in network.variables.values() if v.discrete and not (v.derive or v.known)
    ]
    for name in askable if among is None else network.named(among):
        if name != about and codes[network.numbers[name]] < 0:
            joint = live.joint(state, (about, name))
            if np.count_nonzero(joint.sum(axis=0)) == 1:
                continue
            apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
            some = apart * joint > 0
            found.append(
                Question(name, max(float(joint[some] @ np.log2(joint[some] / apart[some])), 0.0))
            )
    return sorted(found, key=lambda question: -question.bits)
