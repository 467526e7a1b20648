"""The live tracker that a host application embeds."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from threading import RLock
from typing import Any

from usermodel.errors import LogError, UserModelError, check_choice, check_count
from usermodel.events.clock import seconds_of
from usermodel.events.event import field_of
from usermodel.events.values import text_of
from usermodel.model.network import Network, check_network
from usermodel.results.belief import Belief
from usermodel.tracking import forks
from usermodel.tracking.asking import Questions
from usermodel.tracking.ids import digest_of, label_of, user_of
from usermodel.tracking.live import Live
from usermodel.tracking.memory import Memory
from usermodel.tracking.person import NOBODY
from usermodel.tracking.personal import Personal
from usermodel.tracking.store import Store
from usermodel.tracking.succession import Succession
from usermodel.tracking.updating import Updater, check_time

Event = Mapping[str, Any]


class Tracker(Questions):
    """Keeps a belief about each user up to date, at a constant cost an event.

    `store` is an SQLite file that outlives the process and may be shared with others; without it,
    beliefs are in memory. `history` is the events kept for each user, for `why` and `hindsight`.
    `drop_changed` is as in `swap`. Any thread may call any method.
    """

    def __init__(
        self,
        network: Network,
        store: str | os.PathLike[str] | None = None,
        *,
        history: int = 0,
        drop_changed: bool = False,
    ) -> None:
        check_network(network).check_fitted()
        check_count("history", history, least=0)
        if not isinstance(store, str | os.PathLike | None):
            raise UserModelError(f"store is a file's path, not {type(store).__name__}.")
        self._lock = RLock()
        self._people = (
            Memory(self._lock) if store is None or store == ":memory:" else Store(store, self._lock)
        )
        self._succession, self._updater = Succession(self._people), Updater(self._people, history)
        self._fork_guard = forks.Guard(self._lock, self._people.disconnect)
        try:
            self.swap(network, drop_changed=drop_changed)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store. Nothing is lost without this."""
        self._people.close()

    def swap(self, network: Network, *, drop_changed: bool = False) -> None:
        """Go on with another network, such as a refitted one, which takes the beliefs over.

        If a variable's meaning has changed, that is refused; or with `drop_changed`, the beliefs
        about it start afresh.
        """
        check_network(network).check_fitted()
        live = Live(network, self._lock, self._succession.carrier)
        with self._lock:
            with self._people.writing:
                self._succession.adopt(live.layouts, drop_changed)
            self._live, self._personal = live, Personal(live)

    def observe(
        self, user: Any, event: Event, *, time: Any = None, session: Any = None, id: Any = None
    ) -> Belief:
        """Take one event, and return the belief after it. A refused event changes nothing.

        The event holds what a log's row does, with a mapping for soft evidence. `time` defaults to
        now. An `id` that this user had lately is not counted again.
        """
        with self._people.writing:
            user = user if type(user) is str and user.isalnum() else user_of(user)
            person = self._people.get(user) or NOBODY
            live = self._personal.live(person.tuned) if person.tuned else self._live
            values, own_time, own_session, own_id = live.reader.read(event)
            time = own_time if time is None else time
            session = own_session if session is None else session
            id = own_id if id is None else id
            label, digest = (
                "" if session is None else label_of(session),
                b"" if id is None else digest_of(id),
            )
            if digest and digest in person.ids:
                return self.belief(user, session=label)
            seconds = None if time is None else check_time(seconds_of(time, live.network.log))
            return Belief(
                live, self._updater.observe(live, user, person, values, seconds, label, digest)
            )

    def observe_many(self, events: Iterable[Event | tuple[Any, Event]]) -> list[Belief]:
        """Take events in order: rows that name their user, or (user, event) pairs.

        With a store they are written together. If one is refused, those before it are kept.
        """
        beliefs, rows = list[Belief](), list(events)
        with self._people.writing:
            try:
                for row in rows:
                    beliefs.append(self.observe(*self._user_and_event(row)))
            except LogError as error:
                refusal = error
            else:
                return beliefs
        raise type(refusal)(
            f"event {len(beliefs)} (counting from 0; the earlier ones were kept): {refusal}"
        )

    def _user_and_event(self, row: Any) -> tuple[Any, Event]:
        if isinstance(row, Mapping):
            ids = (field_of(row, column) for column in self.network.log.users)
            return next((each for each in ids if text_of(each)), None), row
        if isinstance(row, tuple | list) and len(row) == 2:
            return row[0], row[1]
        raise LogError("expected a mapping or a (user, event) pair. For a table, use start_from.")

    def start_from(
        self,
        log: Any,
        *,
        hide: Any = None,
        on_impossible: str = "error",
        on_overlap: str = "error",
    ) -> None:
        """Take a whole log, as if each event had been observed. Arguments are as in `replay`.

        A log that goes back before a known user's last event is refused, as it may have been
        taken already. With `on_overlap="skip"`, only each user's later events count.
        """
        from usermodel.tracking.starting import Start

        check_choice("on_overlap", on_overlap, ("error", "skip"))
        start = Start(self._live, log, hide, on_impossible)
        with self._people.writing:
            start.write(self._updater, self._find, on_overlap)

    def tell(self, user: Any, facts: Event, *, time: Any = None, session: Any = None) -> Belief:
        """State or correct facts, or give answers, without a time step. Return the new belief.

        They are about the latest session, unless another is named. `time` defaults to now if the
        last event's did, and otherwise to that event's time.
        """
        with self._people.writing:
            live, person = self._find(user)
            values, own_time, own_session = live.reader.facts(facts)
            time = own_time if time is None else time
            session = own_session if session is None else session
            seconds = None if time is None else check_time(seconds_of(time, live.network.log))
            label = person.session if session is None else label_of(session)
            return Belief(
                live, self._updater.tell(live, user_of(user), person, values, seconds, label)
            )

    def adapt(
        self, user: Any, frame: Any = None, *, method: str = "auto", seed: int = 0
    ) -> Network:
        """Tune one person's observation probabilities, as `usermodel.adapt` does, and return them.

        Without a frame, it uses their kept history, with the labels that were observed or told.
        Each call starts again from the tracker's network.
        """
        with self._people.reading:
            personal, history = self._personal, self._history(user)[1] if frame is None else []
        tuned = personal.tune(frame, history, method, seed)
        with self._people.writing:
            self._people[user_of(user)] = replace(self._find(user)[1], tuned=personal.patch(tuned))
        return tuned

    def correct(self, user: Any, label: Any, variable: str | None = None) -> Belief:
        """Take the right label for the latest event, and adapt to the kept history with it."""
        with self._people.reading:
            self._history(user)
        self.tell(user, {self.network.goal(variable): label})
        self.adapt(user)
        return self.belief(user)

    def rename(self, old: Any, new: Any) -> None:
        """Carry a visitor over to another id, as at login. If that is known too, the two merge."""
        with self._people.writing:
            old, new = user_of(old), user_of(new)
            if old != new and self._people.get(old):
                self._updater.rename(self._live, old, new)

    def forget(self, user: Any) -> None:
        """Erase all that is held on a person, down to the bytes in the store's files."""
        with self._people.writing:
            self._people.erase(user_of(user))
        self._people.scrub()
