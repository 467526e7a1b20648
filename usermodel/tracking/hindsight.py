"""Questions about kept events: what moved a belief, and what is now believed about them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.events.coding import raw
from usermodel.events.values import is_empty
from usermodel.tracking.live import Live
from usermodel.tracking.person import Moment


class Reason(NamedTuple):
    """One piece of evidence, with a state's probability at its event, without it and with it.

    `event` counts back from the latest, which is -1.
    """

    event: int
    time: float
    variable: str
    value: Any
    state: str
    before: float
    after: float

    @property
    def shift(self) -> float:
        return self.after - self.before


def reasons(live: Live, history: Sequence[Moment], name: str, state: int) -> list[Reason]:
    """Each kept piece of evidence, by how far it moved the state's probability."""
    network, found = live.network, []
    target, label = (network.numbers[name],), network.states(name)[state]
    for event, moment in enumerate(history, start=-len(history)):
        after = float(live.ask(moment, target)[state])
        for variable, value in moment.values.items():
            if not is_empty(value) or network[variable].missing is not None:
                others = {key: each for key, each in moment.values.items() if key != variable}
                before = float(live.ask(moment._replace(values=others), target)[state])
                found.append(Reason(event, moment.time, variable, raw(value), label, before, after))
    return sorted(found, key=lambda reason: -abs(reason.shift))


class Hindsight:
    """Reads beliefs about the first of some moments, given all of them."""

    def __init__(self, live: Live) -> None:
        self.live, self.network = live, live.network

    def marginal(self, moments: Sequence[Moment], name: str) -> Sequence[float]:
        return self.joint(moments, (name,)).tolist()

    def log_likelihood(self, moments: Sequence[Moment]) -> float:
        with self.live.lock:
            return float(self.live.frames.output(self.live.run(moments[0]))[0])

    def joint(self, moments: Sequence[Moment], names: tuple[str, ...]) -> np.ndarray:
        sizes = self.network.shape(names)
        target = tuple(self.network.numbers[name] for name in names)
        with self.live.lock:
            return (
                np.minimum(self._smooth(moments, target), 1.0).reshape(sizes)
                if names
                else np.ones(())
            )

    def _smooth(self, moments: Sequence[Moment], target: tuple[int, ...]) -> np.ndarray:
        live, steps, frames = self.live, [], list[bytes]()
        last_of: dict[str, int] = {}
        for turn, moment in enumerate(moments):
            session = last_of.get(moment.label, -1) if moment.session else -1
            user = session if live.frames.apart else turn - 1
            ours = frames[user] if user >= 0 else moment.user
            if moment.session is moment.user:
                moment, session = moment._replace(user=ours, session=ours), -1
            else:
                moment = moment._replace(
                    user=ours, session=frames[session] if session >= 0 else moment.session
                )
            stream, given = live.prepare(moment, live.frames.plan.targets, "filter", widest=True)
            frames.append(stream.step(*given) or live.run(moment))
            steps.append((moment, user, session))
            last_of[moment.label] = turn
        later: list[list[Any]] = [
            [None, None] for _ in range(len(moments) + 1)
        ]  # and a spare for -1
        for turn, (moment, user, session) in reversed(list(enumerate(steps))):
            stream, given = live.prepare(moment, (target,), "review", widest=True)
            output, (later[user][0], later[session][1]) = stream.review(given, later[turn])
        return output[1:]
