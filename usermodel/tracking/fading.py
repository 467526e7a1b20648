"""A belief as the passing time has left it."""

from collections.abc import Sequence
from math import exp

import numpy as np

from usermodel.engine import Moment, active_at, time_of
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.validation import parents_first
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.prediction import from_time
from usermodel.tracking.user_state import UserState


class Faded:
    """Reads a belief at a later time: the half-lives apply, and its session may have ended.

    An ended session leaves only the variables that last a user. The others have their tables. A
    table takes the inputs that an event at that time is known to have, and any other as empty.
    """

    def __init__(self, live: EventFilter, state: UserState, time: float) -> None:
        self.live, self.network, self.log_likelihood = live, live.network, live.log_likelihood
        network, belief = live.network, state.belief
        seconds = time - time_of(belief)
        ended = seconds > 0 and time - active_at(belief) > network.session_gap
        self._kept: dict[str, float] = {}
        for name in parents_first(network.variables):
            variable = network[name]
            if ended and variable.lasts != "user" and not variable.is_input:
                self._kept[name] = 0.0
            elif seconds > 0 and variable.half_life != np.inf:
                self._kept[name] = exp(log_kept(0.0, Rates.of(variable).per_second, seconds))
        needs_inputs = self._kept and any(each.is_input for each in network.variables.values())
        known = from_time(live, state, time, True) if needs_inputs else {}
        self._next = Moment(known, time, *live.sources(belief, belief, time), unseen=True)

    def marginal(self, state: UserState, name: str) -> Sequence[float]:
        return self.joint(state, (name,)).tolist()

    def joint(self, state: UserState, names: tuple[str, ...]) -> np.ndarray:
        self.network.shape(names)
        axes, inputs = list(names), list[str]()
        for name in axes:
            for parent in self.network[name].parents if name in self._kept else ():
                into = inputs if self.network[parent].is_input else axes
                into += [parent] * (parent not in into)
        joint = self.live.joint(state, tuple(axes))
        for name in inputs:
            joint = np.multiply.outer(joint, self._later_input(name))
        every = list(range(joint.ndim))
        axis_of = {name: axis for axis, name in enumerate([*axes, *inputs])}
        for name, kept in self._kept.items():
            if name in axes:
                family = [axis_of[each] for each in (*self.network[name].parents, name)]
                rest, others = joint.sum(axis=family[-1]), [n for n in every if n != family[-1]]
                with self.live.lock:
                    table = self.live.table(self._next, name)
                joint = kept * joint + (1 - kept) * np.einsum(rest, others, table, family, every)
        return joint.sum(axis=tuple(every[len(names) :]))

    def _later_input(self, name: str) -> np.ndarray:
        """The probabilities of an input that is a parent, at the next event."""
        with self.live.lock:
            code = self.live.coded(self._next)[0][self.network.numbers[name]]
        variable = self.network[name]
        return np.asarray(
            variable.table_or_shares if code < 0 else np.eye(1, variable.size, code)[0]
        )
