"""A network's online filter, with what reads events for it."""

from threading import RLock
from typing import Any

from usermodel.engine import Migrations, Moment, OnlineFilter
from usermodel.errors import UserModelError
from usermodel.events.rows.encode import EventCoder, read_value
from usermodel.events.rows.fields import EventReader, Values
from usermodel.events.values import is_empty
from usermodel.model.network import Network
from usermodel.model.variable import EVIDENCE_ROLES
from usermodel.tracking.calibration import Calibrator
from usermodel.tracking.user_state import UserState


class EventFilter(OnlineFilter):
    def __init__(
        self,
        network: Network,
        lock: RLock,
        migrations: Migrations,
        like: OnlineFilter | None = None,
    ) -> None:
        self.reader, self.coder = EventReader(network), EventCoder(network)
        self.calibrator = Calibrator(network)
        variables = network.variables.values()
        # The variables whose codes depend on the user's past, and not on the event alone.
        self.of_the_past = {v.name for v in variables if v.calibrate or v.derive == "gap"}
        # Those that an event may state as a fact.
        self.facts = {
            v.name
            for v in variables
            if v.lasting and not v.derive and (v.unchanging or v.role not in EVIDENCE_ROLES)
        }
        super().__init__(network, self.coder.code, lock, migrations, like)

    def stated(
        self, state: UserState, values: Values, time: float
    ) -> tuple[tuple[str, float], ...]:
        """The state's `told`, after an event or some facts with these values."""
        told = dict(state.told)
        for name in self.facts.intersection(values):
            if not is_empty(values[name]):
                told[name] = max(time, told.get(name, time))
        return tuple(sorted(told.items()))

    def readable(self, moment: Moment) -> Moment:
        """A kept moment, without any values that only an earlier network could take."""

        def fits(name: str, value: Any) -> bool:
            try:
                variable = self.network[name]
                if value is not None:
                    if variable.past:
                        return False
                    read_value(variable, value)
            except UserModelError:
                return False
            return True

        return moment._replace(values={k: v for k, v in moment.values.items() if fits(k, v)})
