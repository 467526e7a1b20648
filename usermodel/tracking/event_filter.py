"""A network's online filter, with what reads events for it."""

from math import inf
from threading import RLock
from typing import Any

from usermodel.engine import Copy, Migrations, Moment, OnlineFilter, Side
from usermodel.errors import UserModelError
from usermodel.events.rows.encode import EventCoder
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
            if v.lasting and not (v.derive or v.per)
            if v.unchanging or v.role not in EVIDENCE_ROLES
        }
        self.keys = {key: network[key] for key in network.structure.copy_keys}
        self.waits = [v for v in variables if v.waits]
        self.open_inputs = [  # those that take values beyond their states
            each.name
            for each in network.variables.values()
            if each.is_input and each.value_type.name == "categories" and not each.derive
        ]
        # Whether an event depends on more than the last beliefs of its user and of its session.
        self.has_links = bool(self.keys or self.waits)
        self.has_session_copies = any(each.per_session for each in network.structure.copies)
        self.fades = any(v.half_life != inf for v in variables)
        self.copies_fade = any(v.half_life != inf for v in variables if v.per)
        super().__init__(network, self.coder.code, lock, migrations, like)

    def if_needed(self, moment: Moment, belief: bytes) -> Moment | None:
        """The moment that led to a belief, if some question can only be answered from it."""
        return moment if moment.sides or self.needs_moment(belief) else None

    def surprise(self, state: UserState) -> float:
        """Of the latest event."""
        return state.watch[3]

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
                    if variable.past or variable.known:
                        return False
                    self.coder.code({name: value})
            except UserModelError:
                return False
            return True

        moment = moment._replace(values={k: v for k, v in moment.values.items() if fits(k, v)})
        if not (self.keys or moment.named):
            return moment
        named, copies = self._by_age(moment, moment)
        sides = [Side(*side[:2], *self._by_age(moment, side)) for side in moment.sides]
        return moment._replace(named=named, copies=copies, sides=tuple(sides))

    def _by_age(
        self, moment: Moment, branch: Moment | Side
    ) -> tuple[tuple[Copy, ...], tuple[bytes, ...]]:
        """A kept branch's copies and their beliefs, as this network orders and names them."""
        had = zip(branch.named, branch.copies, strict=False)
        by_age = {(copy.key, copy.session is not None): (copy, source) for copy, source in had}
        found = [
            by_age.get((key, own), (Copy(key, moment.label if own else None, ""), b""))
            for _, key, own in self.network.structure.copies
        ]
        return tuple(self.as_named_now(c) for c, _ in found), tuple(source for _, source in found)

    def as_named_now(self, copy: Copy) -> Copy:
        """A copy's name is the state that it spells, if its key has one now."""
        key = self.keys.get(copy.key)
        if not key or copy.name in key.names.exact or (state := key.names.find(copy.name)) is None:
            return copy
        return copy._replace(name=key.names.names[state])
