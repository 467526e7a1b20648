"""The live tracker that a host application embeds."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from threading import RLock
from time import time as wall_clock
from typing import Any

from usermodel.engine.frames import time_of
from usermodel.errors import LogError, UserModelError, check_count, quote, suggest
from usermodel.events.clock import seconds_of
from usermodel.events.values import is_empty, text_of
from usermodel.model.network import Network, check_network
from usermodel.results.belief import Belief
from usermodel.tracking import foresight, hindsight, surprise
from usermodel.tracking.exporting import held_on
from usermodel.tracking.ids import digest_of, user_of
from usermodel.tracking.live import Live
from usermodel.tracking.memory import Memory, People
from usermodel.tracking.person import Moment, Person
from usermodel.tracking.store import Store
from usermodel.tracking.succession import Succession
from usermodel.tracking.updating import NOBODY, Updater, check_time

Event = Mapping[str, Any]


class Tracker:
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
        self._lock = RLock()
        self._people: People = Memory(self._lock) if store is None else Store(store, self._lock)
        self._succession, self._updater = Succession(self._people), Updater(self._people, history)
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

    @property
    def network(self) -> Network:
        return self._live.network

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
            self._live = live

    # Changes

    def observe(
        self, user: Any, event: Event, *, time: Any = None, session: Any = None, id: Any = None
    ) -> Belief:
        """Take one event, and return the belief after it. A refused event changes nothing.

        The event holds what a log's row does, with a mapping for soft evidence. `time` defaults to
        now. An `id` that this user had lately is not counted again.
        """
        with self._people.writing:
            live = self._live
            time_key, session_key, id_key = live.reader.keys
            user = user if type(user) is str and user.strip() else user_of(user)
            values = live.reader.values(event)
            time = event.get(time_key) if time is None else time
            session = event.get(session_key) if session is None else session
            id = event.get(id_key) if id is None else id
            person, digest = self._people.get(user) or NOBODY, b"" if id is None else digest_of(id)
            if digest and digest in person.ids:
                return self.belief(user)
            seconds = None if time is None else check_time(seconds_of(time, live.network.log))
            label = "" if session is None else text_of(session)
            return Belief(
                live, self._updater.observe(live, user, person, values, seconds, label, digest)
            )

    def observe_many(self, events: Iterable[Event | tuple[Any, Event]]) -> list[Belief]:
        """Take events in order: rows that name their user, or (user, event) pairs.

        With a store they are written together. If one is refused, those before it are kept.
        """
        beliefs, refusal = list[Belief](), None
        rows = list(events)
        with self._people.writing:
            for row in rows:
                try:
                    named = isinstance(row, Mapping)
                    user, event = (row.get(self.network.log.user), row) if named else row  # type: ignore[union-attr]
                    beliefs.append(self.observe(user, event))  # type: ignore[arg-type]
                except LogError as error:
                    refusal = error
                    break
        if refusal:
            raise type(refusal)(
                f"event {len(beliefs)} (counting from 0; the earlier ones were kept): {refusal}"
            )
        return beliefs

    def start_from(self, log: Any, *, hide: Any = None, on_impossible: str = "error") -> None:
        """Take a whole log, as if each event had been observed. Arguments are as in `replay`."""
        from usermodel.tracking.starting import Start

        live, updater, people = self._live, self._updater, self._people
        start = Start(live, log, hide, on_impossible, wall_clock())
        check_time(start.times.max(initial=0))

        def observe(event: tuple[str, dict[str, Any], float, str, Any]) -> None:
            user, values, time, label, id = event
            person, digest = people.get(user) or NOBODY, digest_of(id)
            if not (digest and digest in person.ids):
                updater.observe(live, user, person, values, time, label, digest)

        with people.writing:
            start.write(
                people,
                max(updater.history, live.keeps_moments or bool(start.evidence.soft)),
                observe,
            )

    def tell(self, user: Any, facts: Event, *, time: Any = None, session: Any = None) -> Belief:
        """State or correct facts, or give answers, without a time step. Return the new belief.

        They are about the latest session, unless another is named. `time` defaults to now if the
        last event's did, and otherwise to that event's time.
        """
        with self._people.writing:
            live, user = self._live, user_of(user)
            values = {k: v for k, v in live.reader.values(facts).items() if not is_empty(v)}
            if not values:
                raise LogError("there is no fact to tell. Give a value.")
            person = self._people.get(user) or NOBODY
            seconds = None if time is None else check_time(seconds_of(time, live.network.log))
            label = person.session if session is None else text_of(session)
            return Belief(live, self._updater.tell(live, user, person, values, seconds, label))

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

    # Questions

    def users(self) -> list[str]:
        with self._people.reading:
            return list(self._people.users())

    def __contains__(self, user: Any) -> bool:
        with self._people.reading:
            return self._people.get(text_of(user)) is not None

    def _view(self, user: Any, session: Any = None) -> tuple[Live, Person]:
        """A person whose frame the network can read; the prior for one who is unknown."""
        live, user = self._live, user_of(user)
        person = self._people.get(user) or NOBODY
        if not person.frame:
            return live, person
        if session is None or text_of(session) == person.session:
            frame = live.own(person.frame)
            return live, person if frame is person.frame else replace(
                person, frame=frame, moment=None
            )
        time = max(person.clock, 0.0)
        sources = self._updater.sources(live, user, person, text_of(session), time)
        moment = Moment({}, time, *sources, told=True)
        return live, replace(
            person, frame=live.run(moment), moment=moment, session=text_of(session)
        )

    def belief(self, user: Any, *, at: Any = None, session: Any = None) -> Belief:
        """The belief at the last event, or at a later time `at`, as the half-lives have faded it.

        It is about the latest session, unless another is named. An unknown user has the prior.
        """
        with self._people.reading:
            live, person = self._view(user, session)
            if (
                at is not None
                and person.frame
                and (time := seconds_of(at, live.network.log)) > time_of(person.frame)
            ):
                person = foresight.faded(live, person, time)
            return Belief(live, person)

    def predict(
        self, user: Any, variable: str | None = None, steps: int = 1, *, at: Any = None
    ) -> dict[str, float]:
        """A variable, by default the action, `steps` events ahead in the latest session.

        Those events come at once, or at the time `at`. A number gives its `mean` and `sd`.
        """
        check_count("steps", steps)
        with self._people.reading:
            live, person = self._live, self._people.get(user_of(user)) or NOBODY
            actions = [
                name for name, each in live.network.variables.items() if each.role == "action"
            ]
            if variable is None and len(actions) != 1:
                raise UserModelError("The network has no single action. Name the variable.")
            time = max(person.clock, -1e11 if at is None else seconds_of(at, live.network.log))
            moment = Moment({}, time, person.frame, person.frame)
            return foresight.predicted(live, moment, variable or actions[0], steps)

    def surprise(self, user: Any) -> float:
        """How unusual the user's latest events are, in standard errors. Over 4 marks a change."""
        with self._people.reading:
            return surprise.shift((self._people.get(user_of(user)) or NOBODY).habit)

    def what_to_ask(
        self, user: Any, about: str | None = None, *, among: Iterable[str] | None = None
    ) -> list[foresight.Question]:
        """The unobserved variables, best first by what an answer would tell about the goal."""
        with self._people.reading:
            live, person = self._view(user)
            return foresight.questions(live, person, live.network.goal(about), among)

    def _history(self, user: Any) -> list[Moment]:
        if not self._updater.history:
            raise UserModelError("No events are kept. Make the tracker with history=20, say.")
        known = self.network.variables
        return [
            moment._replace(values={k: v for k, v in moment.values.items() if k in known})
            for moment in self._people.history(user_of(user))[-self._updater.history :]
        ]

    def why(
        self, user: Any, variable: str | None = None, state: str | None = None
    ) -> list[hindsight.Reason]:
        """The kept evidence, by how far each piece moved a state: by default the goal's best."""
        with self._people.reading:
            live, name = self._live, self.network.goal(variable)
            state = self.belief(user).best(name) if state is None else state
            if (number := live.network[name].names.find(state)) is None:
                hint = suggest(state, live.network.states(name))
                raise UserModelError(f"{quote(state)} is not a state of {quote(name)}. {hint}")
            return hindsight.reasons(live, self._history(user), name, number)

    def hindsight(self, user: Any, event: int = 0) -> Belief:
        """The belief about a kept event, given all since. 0 is the oldest, -1 the latest."""
        with self._people.reading:
            history = self._history(user)
            if not -len(history) <= event < len(history):
                raise UserModelError(
                    f"There is no event {event}: {len(history)} are kept for this user."
                )
            return Belief(hindsight.Hindsight(self._live), history[event:])

    def export(self, user: Any) -> dict[str, Any]:
        """All that is held on a person, ready for JSON. It is empty if nothing is."""
        with self._people.reading:
            user = user_of(user)
            if (person := self._people.get(user)) is None:
                return {}
            return {"user": user, "belief": self.belief(user).to_dict()} | held_on(
                self._people, user, person
            )
