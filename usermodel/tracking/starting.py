"""Starting a tracker from a whole log, at the speed of replay."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.compiling import inlined, kernel
from usermodel.engine.evidence import Evidence
from usermodel.engine.inference import infer, visit
from usermodel.engine.passes import Passes, Swept, plan_for
from usermodel.engine.sight import Sight
from usermodel.engine.timeline import Timeline, by_user
from usermodel.events.encoding import encode
from usermodel.events.log import Table
from usermodel.events.reader import Reader
from usermodel.events.skipping import on_possible
from usermodel.events.values import text_of
from usermodel.tracking import ids, surprise
from usermodel.tracking.live import Live
from usermodel.tracking.memory import People
from usermodel.tracking.person import NO_HABIT, Person

Event = tuple[str, dict[str, Any], float, str, Any]  # user, values, time, session and id
_noted = inlined(surprise.noted)


class Start:
    """A log, checked and filtered. Nothing is written until `write`."""

    def __init__(self, live: Live, log: Table, hide: Any, on_impossible: str, now: float) -> None:
        network = self.network = live.network
        self.live, self.reader = live, Reader(network, log, network.named(hide) + network.hindsight)
        evidence = encode(network, self.reader)
        _, rows = on_possible(
            lambda counted, _: infer(network, counted, "filter", ()),
            network,
            self.reader,
            evidence,
            on_impossible,
        )
        self.evidence, self.rows = evidence[rows], rows
        self.times = np.full(len(rows), now) if evidence.times is None else evidence.times[rows]
        self.users = by_user(self.evidence)

    def _texts(self, key: str, events: np.ndarray) -> list[str]:
        if key not in self.reader.key_columns:
            return ["user" if key == "user" else ""] * len(events)
        column = self.reader.log.arrow(self.reader.key_columns[key])
        return list(map(text_of, column.take(self.rows[events]).to_pylist()))

    def write(self, people: People, singly: int, observe: Callable[[Event], object]) -> None:
        """Put each user's beliefs in place. Their last `singly` events go through `observe`.

        So do all the events of a user who is already known.
        """
        rows, starts = self.users
        lengths = np.diff(starts)
        known = np.array(
            [people.get(user) is not None for user in self._texts("user", rows[starts[:-1]])]
        )
        in_bulk = self.users.steps() < np.repeat(np.where(known, 0, lengths - singly), lengths)
        if in_bulk.any():
            self._write_bulk(people, rows[in_bulk])
        for event in self._events(rows[~in_bulk]):
            observe(event)

    def _events(self, events: np.ndarray) -> Iterator[Event]:
        keys = zip(*(self._texts(key, events) for key in ("user", "session", "id")), strict=True)
        columns = {
            name: self.reader.log.arrow(name).take(self.rows[events]).to_pylist()
            for name in self.reader.used
        }
        for number, (user, session, event_id) in enumerate(keys):
            values = self.live.reader.values({name: each[number] for name, each in columns.items()})
            values = {
                k: v for k, v in values.items() if k in self.reader.hard or k in self.reader.soft
            }
            yield user, values, float(self.times[events[number]]), session, event_id

    def _frames(self, events: np.ndarray) -> tuple[dict[int, bytes], np.ndarray]:
        """The frame of each session's last event, by position in `events`; and log-likelihoods."""
        evidence: Evidence = self.evidence[events]
        seen = plan_for(self.network, evidence)
        needs = (v for v, sight in enumerate(self.live.frames.plan.sights) if sight == Sight.ALWAYS)
        narrow = all(seen.sights[v] == Sight.ALWAYS for v in needs)
        frames = self.live.layouts[0 if narrow else -1].frames
        found, log_likelihoods = {}, np.empty(len(events))

        def take(swept: Swept) -> None:
            block = swept.block
            log_likelihoods[block.rows] = swept.output[:, 0]
            closing = block.closing()
            for event in closing[~np.repeat(swept.void, block.lengths)[closing]].tolist():
                row, size = int(block.rows[event]), block.record_size(event)
                frame = frames.blank(
                    self.times[events[row]], block.job.mode, block.codes[event], size
                )
                frames.output(frame)[:] = swept.output[event]
                frames.record(frame)[:] = swept.tape[
                    block.record_places[event] // 8 :: block.lanes
                ][:size]
                found[row] = bytes(frame)

        visit(
            Passes(self.network, evidence, "filter", replace(frames.plan, soft=seen.soft)),
            self.network,
            take,
        )
        return found, log_likelihoods

    def _write_bulk(self, people: People, events: np.ndarray) -> None:
        """`events` are in order, user after user."""
        frames, log_likelihoods = self._frames(events)
        runs = Timeline(
            events, np.flatnonzero(np.diff(self.evidence.users[events], prepend=-1, append=-1))
        )
        habits, ends = _habits(runs.starts, log_likelihoods).tolist(), runs.starts[1:].tolist()
        event_ids = self._texts("id", events) if self.network.log.id else []
        closing, run = np.array(sorted(frames)), 0
        keys = (self._texts(key, events[closing]) for key in ("user", "session"))
        paused: dict[str, bytes] = {}
        for position, user, label in zip(closing.tolist(), *keys, strict=True):
            paused.pop(label, None)
            paused[label] = frames[position]
            if position + 1 == ends[run]:
                time, latest = (
                    float(self.times[events[position]]),
                    event_ids[runs.starts[run] : ends[run]],
                )
                digests = b"".join(map(ids.digest_of, latest[-ids.REMEMBERED :]))
                people[user] = Person(
                    paused.pop(label), None, label, time, False, digests, tuple(habits[run])
                )
                for left, frame in paused.items():
                    people.switch(user, left, frame, label, time - self.network.session_gap)
                paused, run = {}, run + 1


@kernel
def _habits(starts: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    habits = np.empty((len(starts) - 1, len(NO_HABIT)))
    for user in range(len(habits)):
        habit = NO_HABIT
        for event in range(starts[user], starts[user + 1]):
            habit = _noted(habit, -log_likelihoods[event])
        habits[user] = habit
    return habits
