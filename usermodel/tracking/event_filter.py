"""A network's online filter, with what reads events for it."""

from threading import RLock
from typing import Any

from usermodel.engine import Migrations, Moment, OnlineFilter
from usermodel.errors import UserModelError
from usermodel.events.coding import EventCoder, read_value
from usermodel.events.event import EventReader
from usermodel.model.network import Network
from usermodel.tracking.calibration import Calibrator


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
        # Whether an event's codes follow from that event alone, and not from its user's past.
        self.codes_stand_alone = not any(
            variable.calibrate or variable.derive == "gap"
            for variable in network.variables.values()
        )
        super().__init__(network, self.coder.code, lock, migrations, like)

    def readable(self, moment: Moment) -> Moment:
        """A kept moment, without any values that only an earlier network could take."""

        def fits(name: str, value: Any) -> bool:
            try:
                read_value(self.network[name], value)
            except UserModelError:
                return False
            return True

        return moment._replace(values={k: v for k, v in moment.values.items() if fits(k, v)})
