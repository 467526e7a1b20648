"""The questions that a tracker answers. None changes what it holds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from usermodel.engine.frames import time_of
from usermodel.errors import UserModelError, quote, suggest
from usermodel.events.clock import seconds_of
from usermodel.events.values import text_of
from usermodel.model.network import Network
from usermodel.results.belief import Belief
from usermodel.tracking import foresight, hindsight, surprise
from usermodel.tracking.exporting import held_on
from usermodel.tracking.ids import label_of, user_of
from usermodel.tracking.live import Live
from usermodel.tracking.memory import Memory, People
from usermodel.tracking.person import NOBODY, Moment, Person
from usermodel.tracking.personal import Personal
from usermodel.tracking.updating import Updater


class Questions:
    _people: People
    _updater: Updater
    _live: Live
    _personal: Personal

    @property
    def network(self) -> Network:
        return self._live.network

    def network_for(self, user: Any) -> Network:
        """The network with whatever `adapt` has tuned to this person."""
        with self._people.reading:
            return self._find(user)[0].network

    def users(self) -> list[str]:
        with self._people.reading:
            return list(self._people.users())

    def __contains__(self, user: Any) -> bool:
        with self._people.reading:
            return self._people.get(text_of(user)) is not None

    def _find(self, user: Any) -> tuple[Live, Person]:
        person = self._people.get(user_of(user)) or NOBODY
        return self._personal.live(person.tuned) if person.tuned else self._live, person

    def _view(self, user: Any, session: Any = None) -> tuple[Live, Person]:
        """A person whose frame the network can read, in one of their sessions."""
        live, person = self._find(user)
        if not person.frame:
            return live, person
        if session is None or label_of(session) == person.session:
            moment = person.moment and live.readable(person.moment)
            return live, replace(person, frame=live.own(person.frame), moment=moment)
        time, label = time_of(person.frame), label_of(session)
        moment = Moment(
            {}, time, *self._updater.sources(live, user_of(user), person, label, time), True
        )
        return live, replace(person, frame=live.run(moment), moment=moment, session=label)

    def belief(self, user: Any, *, at: Any = None, session: Any = None) -> Belief:
        """The belief at the last event, or at a later time `at`, as the half-lives have faded it.

        It is about the latest session, unless another is named. An unknown user has the prior.
        """
        with self._people.reading:
            live, person = self._view(user, session)
        if at is None or not person.frame:
            return Belief(live, person)
        return Belief(
            foresight.Faded(live, seconds_of(at, live.network.log) - time_of(person.frame)), person
        )

    def predict(
        self, user: Any, variable: str | None = None, steps: int = 1, *, at: Any = None
    ) -> dict[str, float]:
        """A variable, by default the action, `steps` events ahead in the latest session.

        Those events come at once, or at the time `at`. A number gives its `mean` and `sd`.
        """
        with self._people.reading:
            live, person = self._find(user)
            time = None if at is None else seconds_of(at, live.network.log)
            return foresight.predicted(live, person, variable, steps, time)

    def suppose(self, user: Any, event: Mapping[str, Any], *, time: Any = None) -> Belief:
        """The belief if the latest session's next event were this one, by default at once."""
        with self._people.reading:
            live, person = self._find(user)
            scratch = Updater(Memory(live.lock), history=0)
            values, own_time, *_ = live.reader.read(event)
            time = own_time if time is None else time
            seconds = max(person.clock, 0.0) if time is None else seconds_of(time, live.network.log)
            return Belief(
                live, scratch.observe(live, "", person, values, seconds, person.session, b"")
            )

    def surprise(self, user: Any) -> float:
        """How unusual the user's latest events are, in standard errors. Over 4 marks a change."""
        with self._people.reading:
            return surprise.shift(self._find(user)[1].habit)

    def what_to_ask(
        self, user: Any, about: str | None = None, *, among: Iterable[str] | None = None
    ) -> list[foresight.Question]:
        """The unknown variables, best first by what an answer would tell about the goal."""
        with self._people.reading:
            live, person = self._view(user)
            return foresight.questions(live, person, live.network.goal(about), among)

    def _history(self, user: Any) -> tuple[Live, list[Moment]]:
        if not self._updater.history:
            raise UserModelError("No events are kept. Make the tracker with history=20, say.")
        live, person = self._find(user)
        kept = min(person.kept, self._updater.history)
        return live, [
            live.readable(each) for each in self._people.history(user_of(user))[-kept:] if kept
        ]

    def why(
        self, user: Any, variable: str | None = None, state: str | None = None
    ) -> list[hindsight.Reason]:
        """The kept evidence, by how far each piece moved a state: by default the goal's best."""
        with self._people.reading:
            (live, history), name = self._history(user), self.network.goal(variable)
            state = self.belief(user).best(name) if state is None else state
            if (number := live.network[name].names.find(state)) is None:
                hint = suggest(state, live.network.states(name))
                raise UserModelError(f"{quote(state)} is not a state of {quote(name)}. {hint}")
            return hindsight.reasons(live, history, name, number)

    def hindsight(self, user: Any, event: int = 0) -> Belief:
        """The belief about a kept event, given all since. 0 is the oldest, -1 the latest."""
        with self._people.reading:
            live, history = self._history(user)
        if not (hasattr(event, "__index__") and -len(history) <= event < len(history)):
            raise UserModelError(
                f"There is no event {event!r}: {len(history)} are kept for this user."
            )
        return Belief(hindsight.Hindsight(live), history[event:])

    def export(self, user: Any) -> dict[str, Any]:
        """All that is held on a person, ready for JSON. It is empty if nothing is."""
        with self._people.reading:
            if (person := self._people.get(user := user_of(user))) is None:
                return {}
            held = held_on(self._people, user, person)
            return {"user": user, "belief": self.belief(user).to_dict()} | held
