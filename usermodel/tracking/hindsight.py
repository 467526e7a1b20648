"""Questions about kept events: what moved a belief, and what is now believed about them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import Moment, OnlineFilter, smooth_first
from usermodel.events.rows.encode import raw
from usermodel.events.values import is_empty
from usermodel.tracking.user_state import UserState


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


def reasons(live: OnlineFilter, history: Sequence[Moment], name: str, state: int) -> list[Reason]:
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
    """Reads beliefs about the first of some moments, given all of them and the `latest` belief."""

    def __init__(self, live: OnlineFilter, latest: bytes) -> None:
        self.live, self.network, self._latest = live, live.network, latest

    def marginal(self, moments: Sequence[Moment], name: str) -> Sequence[float]:
        return self.joint(moments, (name,)).tolist()

    def log_likelihood(self, moments: Sequence[Moment]) -> float:
        with self.live.lock:
            return self.live.log_likelihood(UserState(self.live.run(moments[0])))

    def joint(self, moments: Sequence[Moment], names: tuple[str, ...]) -> np.ndarray:
        if not self.network.shape(names):
            return np.ones(())
        live, variables = self.live, tuple(self.network.numbers[name] for name in names)
        smooth = partial(smooth_first, live, moments)
        with live.lock:
            if any(each.aside or each.pooled for each in moments) and not live.sessions_apart:
                return np.minimum(live.in_light_of(self._latest, variables, smooth), 1.0)
            return np.minimum(smooth(variables), 1.0)
