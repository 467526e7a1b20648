"""Running a user whose beliefs another version of the network has left, without losing any.

The network is widened by a placeholder for each variable that it does not know. That has no arcs,
so the engine carries its marginal through events, sessions, copies and merges.
"""

from threading import RLock
from typing import Any

from usermodel.engine import Migrations, tag_of
from usermodel.errors import StoreError, quote
from usermodel.model.variable import Variable
from usermodel.tracking import layouts
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.personal import Personal
from usermodel.tracking.stores.protocol import SHARED
from usermodel.tracking.stores.records import Database
from usermodel.tracking.user_state import UserState


class Unregistered(Exception):
    """The store must first be told the layouts of the network for these tags: see `register`."""


class Versions:
    """`own` runs the network as it is."""

    def __init__(self, live: EventFilter, database: Database) -> None:
        self.own, self._database = Personal(live), database
        self._migrations: Migrations = live.migrations
        self._lock: RLock = live.lock
        self._by_tags: dict[Any, Personal] = dict.fromkeys(live.layout_texts(), self.own)
        self._by_layout: dict[int, Personal] = {}

    def live_for(self, state: UserState) -> EventFilter:
        personal = self.own
        if state.belief:
            personal = self._by_tags.get(tag := tag_of(state.belief)) or self._first_met(tag)
        return personal.live(state.tuned) if state.tuned else personal.shared

    def live_for_both(self, one: UserState, other: UserState) -> EventFilter:
        tags = tuple(sorted({tag_of(each.belief) for each in (one, other) if each.belief}))
        return (self._by_tags.get(tags) or self._first_met(tags)).shared

    def unknown(self, *tags: int) -> list[Variable]:
        """Placeholders for what beliefs in these layouts hold, and the network lacks."""
        network, found = self.own.network, dict[str, Variable]()
        for tag in tags:
            priors = (self._database.layout(tag) or {}).get("priors", {})
            held = self._migrations.placeholders(tag, priors)
            found |= {each.name: each for each in held if each.name not in network}
        for each in found.values():
            if each.per in network and not network[str(each.per)].is_input:
                raise StoreError(
                    f"The beliefs held about {quote(each.name)} have a copy for each "
                    f"{quote(each.per)}, which is no input of this network. Call purge first."
                )
        return [found[name] for name in sorted(found)]

    def _first_met(self, key: int | tuple[int, ...]) -> Personal:
        if self.unknown(*(key if isinstance(key, tuple) else [key])):
            raise Unregistered(self, key)
        return self._by_tags.setdefault(key, self.own)

    def register(self, key: int | tuple[int, ...]) -> None:
        """Make the widened network ready. It is called outside a transaction."""
        with self._lock:
            added = self.unknown(*(key if isinstance(key, tuple) else [key]))
            live = EventFilter(self.own.network.with_variables(added), self._lock, self._migrations)
        self._database.transact([SHARED], layouts.add, layouts.records_of(live))
        self._by_tags[key] = self._by_layout.setdefault(live.form.tag, Personal(live))
