"""What is now believed about kept events."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from usermodel.engine import Moment, smooth_at
from usermodel.tracking import waits
from usermodel.tracking.event_filter import EventFilter


class Hindsight:
    """Reads beliefs about the moment at one place, given all of them and the `latest` belief."""

    def __init__(self, live: EventFilter, latest: bytes, place: int) -> None:
        self.live, self.network, self._latest, self._place = live, live.network, latest, place

    def marginal(self, moments: Sequence[Moment], name: str) -> Sequence[float]:
        return self.joint(moments, (name,)).tolist()

    def log_likelihood(self, moments: Sequence[Moment]) -> float:
        with self.live.lock:
            return self.live.log_likelihood_of(self.live.run_branches(moments[self._place])[-1])

    def surprise(self, moments: Sequence[Moment]) -> float:
        if (moment := moments[self._place]).told:
            return 0.0
        with self.live.lock:
            return self.live.surprise_at(moment, self.live.run_branches(moment)[-1])

    def joint(self, moments: Sequence[Moment], names: tuple[str, ...]) -> np.ndarray:
        if not self.network.shape(names):
            return np.ones(())
        live, variables = self.live, tuple(self.network.numbers[name] for name in names)
        start = self._place
        if live.waits and not moments[start].aside:  # from the event whose waits were then open
            on_time = (
                n for n in range(start, -1, -1) if not (moments[n].told or moments[n].is_late)
            )
            start = next(on_time, start)
        moments = waits.closed(live, moments[start:])
        smooth = partial(smooth_at, live, moments, self._place - start)
        with live.lock:
            if any(each.aside or each.pooled for each in moments) and not live.sessions_apart:
                return np.minimum(live.in_light_of(self._latest, variables, smooth), 1.0)
            return np.minimum(smooth(variables), 1.0)
