"""Questions about what has not been seen: later times, next events, and what to ask."""

from collections.abc import Iterable, Sequence
from time import time as wall_clock
from typing import NamedTuple

import numpy as np

from usermodel.engine.frames import time_of
from usermodel.engine.programs import Task
from usermodel.errors import UserModelError, check_count, quote
from usermodel.model.kinds import LEAF_KINDS
from usermodel.model.validation import parents_first
from usermodel.tracking.live import Live
from usermodel.tracking.person import Moment, Person


class Question(NamedTuple):
    """A variable to ask about, and the bits that its answer is expected to tell."""

    variable: str
    bits: float


class Faded:
    """Reads a person's beliefs some seconds later: the half-lives apply, and nothing else does."""

    def __init__(self, live: Live, seconds: float) -> None:
        self.live, self.network, self.log_likelihood = live, live.network, live.log_likelihood
        self._kept = {
            name: 0.5 ** (seconds / float(live.network[name].half_life or 1))
            for name in parents_first(live.network.variables)
            if seconds > 0 and live.network[name].half_life != np.inf
        }

    def marginal(self, person: Person, name: str) -> Sequence[float]:
        return self.joint(person, (name,)).tolist()

    def joint(self, person: Person, names: tuple[str, ...]) -> np.ndarray:
        axes = list(names)
        for name in axes:
            axes += [p for p in self.network[name].parents if name in self._kept and p not in axes]
        joint, every = self.live.joint(person, tuple(axes)), list(range(len(axes)))
        for name, kept in self._kept.items():
            if name in axes:
                family = [axes.index(each) for each in (*self.network[name].parents, name)]
                rest, others = joint.sum(axis=family[-1]), [n for n in every if n != family[-1]]
                redrawn = np.einsum(
                    rest, others, np.asarray(self.network[name].table), family, every
                )
                joint = kept * joint + (1 - kept) * redrawn
        return joint.sum(axis=tuple(every[len(names) :]))


def predicted(
    live: Live, person: Person, name: str | None, steps: int, at: float | None
) -> dict[str, float]:
    """A variable `steps` events ahead, where those events come at once or at a given time."""
    check_count("steps", steps)
    network = live.network
    actions = [each for each in network.variables.values() if each.role == "action"]
    if name is None and len(actions) != 1:
        raise UserModelError("The network has no single action. Name the variable.")
    variable = actions[0] if name is None else network[name]
    latest = time_of(person.frame) if person.frame else None
    time = max((each for each in (latest, at) if each is not None), default=wall_clock())
    known = live.reader.derive(
        time, None if at is None or not person.habit[0] else time - person.clock
    )
    moment = Moment(
        known,
        time,
        *live.frames.sources(person.frame, person.frame, time, network.session_gap),
        unseen=True,
    )
    for _ in range(steps - 1):
        frame = live.run(moment)
        moment = moment._replace(user=frame, session=frame)

    def ask(names: tuple[str, ...]) -> np.ndarray:
        task: Task = "filter" if known else "foresee"  # only filtering heeds what the time implies
        return (
            live.ask(moment, tuple(network.numbers[each] for each in names), task)
            if names
            else np.ones(())
        )

    if variable.discrete:
        return dict(
            zip(variable.states or (), np.minimum(ask((variable.name,)), 1.0).tolist(), strict=True)
        )
    moments = LEAF_KINDS[variable.kind].moments(np.asarray(variable.table))
    if moments is None:
        raise UserModelError(f"{quote(name)} is text, which cannot be predicted. Try its parents.")
    shares = ask(variable.parents)
    mean = float(np.sum(shares * moments[0]))
    return {
        "mean": mean,
        "sd": float(np.sum(shares * (moments[1] + (moments[0] - mean) ** 2)) ** 0.5),
    }


def questions(
    live: Live, person: Person, about: str, among: Iterable[str] | None
) -> list[Question]:
    """The unknown variables by their mutual information with `about`, highest first."""
    network, codes, found = live.network, live.codes(person.frame), []
    askable = [
        v.name for v in network.variables.values() if v.discrete and not (v.derive or v.known)
    ]
    for name in askable if among is None else network.named(among):
        if name != about and codes[network.numbers[name]] < 0:
            joint = live.joint(person, (about, name))
            if np.count_nonzero(joint.sum(axis=0)) == 1:
                continue
            apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
            some = apart * joint > 0
            found.append(
                Question(name, max(float(joint[some] @ np.log2(joint[some] / apart[some])), 0.0))
            )
    return sorted(found, key=lambda question: -question.bits)
