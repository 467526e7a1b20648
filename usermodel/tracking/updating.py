"""Changing what is held on a person: by an event, by a fact, or by a new name."""

from dataclasses import replace
from time import time as wall_clock

from usermodel.engine.frames import float_at, time_of
from usermodel.errors import LogError
from usermodel.events.event import Values
from usermodel.tracking import merging
from usermodel.tracking.ids import with_id
from usermodel.tracking.live import Live
from usermodel.tracking.memory import People
from usermodel.tracking.packing import plain
from usermodel.tracking.person import Moment, Person
from usermodel.tracking.surprise import noted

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
            values = (
                live.reader.derive(now, now - person.clock if person.habit[0] else None) | values
            )
        sketches = (
            live.calibrator.apply(values, person.sketches)
            if live.calibrator.cues
            else person.sketches
        )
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
        kept = person.kept + 1 if self.history else 0
        new = Person(frame, moment, label, now, stamped, ids, habit, kept, sketches, person.tuned)
        if label != person.session:
            self._pause(live, user, person, label)
        self.people[user] = new
        return new

    def _pause(self, live: Live, user: str, person: Person, entered: str) -> None:
        if person.frame and (live.frames.apart or live.frames.layered):
            oldest = person.clock - live.network.session_gap
            self.people.switch(user, person.session, person.frame, entered, oldest)

    def tell(
        self, live: Live, user: str, person: Person, facts: Values, time: float | None, label: str
    ) -> Person:
        """Facts join the latest event if they are of its time, and otherwise have a held moment.

        Facts that the belief rules out override it.
        """
        since = max(person.clock, time_of(person.frame)) if person.habit[0] else person.clock
        if time is None:
            time = wall_clock() if person.stamped else time_of(person.frame)
        now, sketches = max(time, since), live.calibrator.apply(facts, person.sketches)
        live.coder.code(facts)
        facts = plain(facts)
        held = Moment(facts, now, *self.sources(live, user, person, label, now), True, label)
        joined = _joined(live, person, held)
        tries = [each for each in (joined, held, held._replace(overrides=True)) if each]
        moment = next((each for each in tries if live.attempt(each)), held)
        frame, amends = live.run(moment), moment is joined and person.kept > 0
        if self.history:
            self.people.remember(user, moment, self.history, amends)
        if label != person.session:
            self._pause(live, user, person, label)
        new = self.people[user] = replace(
            person,
            frame=frame,
            moment=moment if live.needs_moment(frame) else None,
            session=label,
            kept=person.kept + (not amends) if self.history else 0,
            sketches=sketches,
        )
        return new

    def rename(self, live: Live, old: str, new: str) -> None:
        people = self.people
        found = [(user, person) for user in (new, old) if (person := people.get(user))]
        tuned = next((person.tuned for _, person in found if person.tuned), b"")
        found = [pair for pair in found if pair[1].frame] or found[:1]
        found.sort(key=lambda pair: pair[1].clock)
        user, person = found[-1]
        sessions, history = people.all_paused(user), people.history(user)
        if len(found) == 2:
            user, older = found[0]
            person, history = merging.merged(live, person, older), []
            theirs = people.all_paused(user) | {older.session: older.frame}
            counts = merging.corrections(live, person.frame)
            sessions = {
                k: f for k, f in theirs.items() if merging.corrections(live, f) == counts
            } | sessions
        people.erase(old)
        people.erase(new)
        people[new] = replace(person, tuned=tuned)
        for label, frame in sessions.items():
            people.switch(
                new, label, frame, person.session, person.clock - live.network.session_gap
            )
        for moment in history:
            people.remember(new, moment, max(self.history, len(history)))


def _joined(live: Live, person: Person, told: Moment) -> Moment | None:
    """The latest event with the facts in it, if only that keeps its one-event variables."""
    last, network = person.moment, live.network
    if not (last and live.keeps_moments and told.label == person.session):
        return None
    structure = network.structure
    passing = {structure.families[v].name for v in structure.inner - structure.carried}
    repeated = [name for name in told.values if last.values.get(name) is not None]
    if any(name not in passing or isinstance(told.values[name], dict) for name in repeated):
        return None  # more evidence, which must not replace the event's own
    if passing.isdisjoint(told.values) and live.fades(told.time - last.time):
        return None
    return last._replace(values=live.readable(last).values | told.values)
