"""What is now believed about kept events."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from usermodel.engine import Moment, OnlineFilter, smooth_first
from usermodel.tracking.user_state import UserState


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
