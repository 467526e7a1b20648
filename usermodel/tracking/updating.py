"""Changing what is held on a person: by an event, by a fact, or by a new name."""

from dataclasses import replace
from time import time as wall_clock

from usermodel.engine.frames import float_at
from usermodel.errors import LogError
from usermodel.events.event import Values
from usermodel.tracking import merging
from usermodel.tracking.ids import with_id
from usermodel.tracking.live import Live
from usermodel.tracking.memory import People
from usermodel.tracking.packing import plain
from usermodel.tracking.person import Moment, Person
from usermodel.tracking.surprise import noted

NOBODY = Person()
MOST_AHEAD = 86_400.0  # seconds that a time may lie in the future


def check_time(time: float) -> float:
    if time > wall_clock() + MOST_AHEAD:
        raise LogError(
            f"the time {time:.0f} is over a day in the future, and would stop this user's clock. "
            "Check its unit, and the clock that gave it."
        )
    return time


class Updater:
    """Each method works out the whole change before it writes any of it."""

    def __init__(self, people: People, history: int) -> None:
        self.people, self.history = people, history

    def sources(
        self, live: Live, user: str, person: Person, label: str, time: float
    ) -> tuple[bytes, bytes]:
        """The frames that an event of this session would follow."""
        frames = live.frames
        session = person.frame
        if label != person.session and (frames.apart or frames.layered):
            session = self.people.paused(user, label)
        return frames.sources(person.frame, session, time, live.network.session_gap)

    def observe(
        self,
        live: Live,
        user: str,
        person: Person,
        values: Values,
        time: float | None,
        label: str,
        digest: bytes,
    ) -> Person:
        stamped = time is None
        now = wall_clock() if time is None else time
        if now < person.clock:
            now = person.clock
        if live.reader.derived:
            values |= live.reader.derive(now, now - person.clock if person.habit[0] else None)
        earlier, session = self.sources(live, user, person, label, now)
        frame, moment = live.try_usual(values, now, earlier, session), None
        if not frame or self.history or live.keeps_moments:
            moment = Moment(values, now, earlier, session, False, label)
            frame = frame or live.run(moment)
            moment = moment._replace(values=plain(values))
            if self.history:
                self.people.remember(user, moment, self.history)
            moment = moment if live.needs_moment(frame) else None
        habit = noted(person.habit, -float_at(frame, live.frames.output_start)[0])
        ids = with_id(person.ids, digest) if digest else person.ids
        return self._put(
            live,
            user,
            person,
            Person(frame, moment, label, now, stamped, ids, habit, person.personal),
        )

    def _put(self, live: Live, user: str, old: Person, new: Person) -> Person:
        if new.session != old.session and old.frame and (live.frames.apart or live.frames.layered):
            self.people.switch(
                user, old.session, old.frame, new.session, new.clock - live.network.session_gap
            )
        self.people[user] = new
        return new

    def tell(
        self, live: Live, user: str, person: Person, facts: Values, time: float | None, label: str
    ) -> Person:
        """Facts join the latest event if they are of its time, and otherwise have a held moment.

        Facts that the belief rules out override it.
        """
        now = max(
            person.clock,
            time if time is not None else wall_clock() if person.stamped else person.clock,
        )
        live.coder.code(facts)
        facts, last = plain(facts), person.moment
        held = Moment(facts, now, *self.sources(live, user, person, label, now), True, label)
        tries = [held, held._replace(overrides=True)]
        if (
            last
            and live.keeps_moments
            and label == person.session
            and not live.fades(now - last.time)
        ):
            tries.insert(0, last._replace(values=last.values | facts))
        moment = next((each for each in tries if live.attempt(each)), held)
        frame, joins = live.run(moment), moment is tries[0] and len(tries) == 3
        if self.history:
            self.people.remember(user, moment, self.history, amends=joins)
        clock = now if person.frame or time is not None else person.clock
        kept = moment if live.needs_moment(frame) else None
        return self._put(
            live,
            user,
            person,
            replace(person, frame=frame, moment=kept, session=label, clock=clock),
        )

    def rename(self, live: Live, old: str, new: str) -> None:
        people = self.people
        found = [(user, person) for user in (new, old) if (person := people.get(user))]
        found.sort(key=lambda pair: pair[1].clock)
        user, person = found[-1]
        sessions, history = people.all_paused(user), people.history(user)
        if len(found) == 2:
            user, older = found[0]
            person, history = (
                merging.merged(live, person, older),
                [],
            )  # the old moments led elsewhere
            theirs = people.all_paused(user) | {older.session: older.frame}
            counts = merging.corrections(live, person.frame)
            sessions = {
                k: f for k, f in theirs.items() if merging.corrections(live, f) == counts
            } | sessions
        people.erase(old)
        people.erase(new)
        people[new] = person
        for label, frame in sessions.items():
            people.switch(
                new, label, frame, person.session, person.clock - live.network.session_gap
            )
        for moment in history:
            people.remember(new, moment, max(self.history, len(history)))
