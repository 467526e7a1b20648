"""A belief as the passing time has left it."""

from collections.abc import Callable, Sequence
from math import exp

import numpy as np

from usermodel.engine import Moment, active_at, time_of
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.validation import parents_first
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.prediction import from_time
from usermodel.tracking.user_state import UserState

Joint = Callable[[UserState, tuple[str, ...]], np.ndarray]


class Faded:
    """Reads a belief at a later time: the half-lives apply, and its session may have ended.

    An ended session leaves only the variables that last a user, and waits with their parents. The
    others have their tables. A table takes the inputs that an event at that time is known to have,
    a copy's own key, and any other as empty. `read` gives the belief before it fades.
    """

    def __init__(
        self, live: EventFilter, state: UserState, time: float, read: Joint | None = None
    ) -> None:
        self._read = read or live.joint
        self.live, self.network, self.log_likelihood = live, live.network, live.log_likelihood
        self.surprise = live.surprise
        network, belief = live.network, state.belief
        seconds = time - time_of(belief)
        ended = seconds > 0 and time - active_at(belief) > network.session_gap
        self._kept: dict[str, float] = {}
        awaited = {name for wait in live.waits for name in (wait.name, *wait.parents)}
        for name in parents_first(network.variables):
            variable = network[name]
            if ended and variable.lasts != "user" and not (variable.is_input or name in awaited):
                self._kept[name] = 0.0
            elif seconds > 0 and variable.half_life != np.inf:
                self._kept[name] = exp(log_kept(0.0, Rates.of(variable).per_second, seconds))
        needs_inputs = self._kept and any(each.is_input for each in network.variables.values())
        known = from_time(live, state, time, True) if needs_inputs else {}
        self._next = Moment(known, time, *live.sources(belief, belief, time), unseen=True)
        self._named = {
            (copy.key, "user" if copy.session is None else "session"): live.as_named_now(copy).name
            for copy in state.named.copies
        }

    def marginal(self, state: UserState, name: str) -> Sequence[float]:
        return self.joint(state, (name,)).tolist()

    def joint(self, state: UserState, names: tuple[str, ...]) -> np.ndarray:
        self.network.shape(names)
        axes, inputs = list(names), list[str]()
        for name in axes:
            for parent in self._parents(name) if name in self._kept else ():
                into = inputs if self.network[parent].is_input else axes
                into += [parent] * (parent not in into)
        joint = self._read(state, tuple(axes))
        for name in inputs:
            joint = np.multiply.outer(joint, self._later_input(name))
        every = list(range(joint.ndim))
        axis_of = {name: axis for axis, name in enumerate([*axes, *inputs])}
        for name, kept in self._kept.items():
            if name in axes:
                family = [axis_of[each] for each in (*self._parents(name), name)]
                rest, others = joint.sum(axis=family[-1]), [n for n in every if n != family[-1]]
                table = self._table(name)
                joint = kept * joint + (1 - kept) * np.einsum(rest, others, table, family, every)
        return joint.sum(axis=tuple(every[len(names) :]))

    def _own_key(self, name: str) -> str | None:
        """The state of its key that a variable's copy is for, if it has one."""
        variable = self.network[name]
        value = self._named.get((str(variable.per), variable.lasts))
        return value if value and value in self.network[str(variable.per)].names.exact else None

    def _parents(self, name: str) -> list[str]:
        variable = self.network[name]
        return [
            each for each in variable.parents if each != variable.per or not self._own_key(name)
        ]

    def _table(self, name: str) -> np.ndarray:
        """The table that a variable is drawn afresh from, with axes (*`_parents`, state)."""
        variable, value, moment = self.network[name], self._own_key(name), self._next
        key = str(variable.per)
        with self.live.lock:
            table = self.live.table(
                moment._replace(values=moment.values | {key: value}) if value else moment, name
            )
        if not value or key not in variable.parents:
            return table
        return table.take(self.network[key].names.exact[value], variable.parents.index(key))

    def _later_input(self, name: str) -> np.ndarray:
        """The probabilities of an input that is a parent, at the next event."""
        with self.live.lock:
            code = self.live.coded(self._next)[0][self.network.numbers[name]]
        variable = self.network[name]
        return np.asarray(
            variable.table_or_shares if code < 0 else np.eye(1, variable.size, code)[0]
        )
