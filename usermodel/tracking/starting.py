"""Starting a tracker from a whole log, at the speed of replay."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from time import time as wall_clock
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel.compiling import inlined, kernel
from usermodel.engine.evidence import Evidence
from usermodel.engine.impossible import Impossible
from usermodel.engine.inference import infer, visit
from usermodel.engine.passes import Passes, Swept, plan_for
from usermodel.engine.sight import Sight
from usermodel.engine.timeline import by_user
from usermodel.errors import ImpossibleEventError
from usermodel.events.columns import as_text, is_text
from usermodel.events.encoding import encode, usable_numbers
from usermodel.events.event import Values
from usermodel.events.log import Table
from usermodel.events.reader import Reader
from usermodel.events.skipping import on_possible
from usermodel.events.values import LogWarning, text_of
from usermodel.tracking import ids, surprise
from usermodel.tracking.live import Live
from usermodel.tracking.memory import People
from usermodel.tracking.person import NO_HABIT, Person
from usermodel.tracking.updating import Updater, check_time

_noted = inlined(surprise.noted)


class Start:
    """A log that has been read. `write` checks and filters it before it writes anything."""

    def __init__(self, live: Live, log: Table, hide: Any, on_impossible: str) -> None:
        network = self.network = live.network
        self.live, self.reader = live, Reader(network, log, network.named(hide) + network.hindsight)
        self.reader.refuse_unread("user", "time")  # later events must meet what is kept
        if any(variable.lasts == "session" for variable in network.variables.values()):
            self.reader.refuse_unread("session")
        self.hidden, self.on_impossible = network.named(hide), on_impossible
        self._keep(evidence := encode(network, self.reader), np.arange(len(evidence)))
        check_time(self.times.max(initial=0))

    def _keep(self, evidence: Evidence, rows: np.ndarray) -> None:
        """Go on with these rows of the log."""
        self.evidence, self.rows = evidence, rows
        self.times = np.full(len(rows), wall_clock()) if evidence.times is None else evidence.times

    def _texts(self, key: str, events: np.ndarray) -> list[str]:
        if key not in self.reader.key_columns:
            return ["user" if key == "user" else ""] * len(events)
        column = self.reader.log.arrow(self.reader.key_columns[key]).take(self.rows[events])
        if is_text(column) or pa.types.is_integer(column.type):
            return list(as_text(column).fill_null("").to_numpy(zero_copy_only=False).tolist())
        return list(map(text_of, column.to_pylist()))

    def write(
        self, updater: Updater, find: Callable[[str], tuple[Live, Person]], on_overlap: str
    ) -> None:
        """Put each user's beliefs in place.

        A known user's events go one at a time. So do the last ones of the others, if the tracker
        would keep their moments.
        """

        def prepare(evidence: Evidence, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
            self._keep(evidence, rows)
            bulk, singly = self._divide(updater, on_overlap)
            if len(bulk) < len(rows):
                infer(self.network, evidence, "filter", ())
            try:
                return bulk, singly, self._frames(bulk) if len(bulk) else None
            except Impossible as found:
                raise Impossible(bulk[found.rows]) from None

        (bulk, events, filtered), _ = on_possible(
            prepare, self.network, self.reader, self.evidence, self.on_impossible
        )
        if filtered:
            self._write_bulk(updater.people, bulk, *filtered)
        keys = zip(*(self._texts(key, events) for key in ("user", "session", "id")), strict=True)
        for event, values, (user, label, event_id) in zip(
            events, self._values(events), keys, strict=True
        ):
            (live, person), digest = find(user), ids.digest_of(event_id)
            try:
                if not (digest and digest in person.ids):
                    updater.observe(
                        live, user, person, values, float(self.times[event]), label, digest
                    )
            except ImpossibleEventError as error:  # given what the tracker knew before the log
                problem = f"{self.reader.log.place(self.rows[event])}: {error}"
                if self.on_impossible != "skip":
                    raise ImpossibleEventError(problem) from None
                warnings.warn(f"Skipped an impossible event: {problem}", LogWarning, stacklevel=3)

    def _divide(self, updater: Updater, on_overlap: str) -> tuple[np.ndarray, np.ndarray]:
        """The events to take in bulk, and those to take one at a time; both user after user."""
        users = by_user(self.evidence)
        rows, lengths = users.rows, np.diff(users.starts)
        singly = max(updater.history, self.live.keeps_moments or bool(self.evidence.soft))
        people = map(updater.people.get, self._texts("user", rows[users.starts[:-1]]))
        clocks = [person.clock if person else np.nan for person in people]
        fresh = self._fresh(rows, np.repeat(clocks, lengths), on_overlap)
        in_bulk = users.steps() < np.repeat(
            np.where(np.isnan(clocks), lengths - singly, 0), lengths
        )
        return rows[in_bulk], rows[~in_bulk & fresh]

    def _fresh(self, rows: np.ndarray, clocks: np.ndarray, on_overlap: str) -> np.ndarray:
        """Which of these events count, given the time of each one's user's last known event."""
        times = self.times[rows]
        if self.evidence.times is None:
            return np.ones(len(rows), bool)
        if on_overlap == "error" and (earlier := times < clocks).any():
            raise self.reader.log.error(
                self.rows[rows[earlier]],
                "the tracker has a later event of this user, so this one may have counted already. "
                'Use on_overlap="skip" to take only later events, or forget the user first.',
            )
        return ~(times <= clocks) | (on_overlap == "error")

    def _values(self, events: np.ndarray) -> Iterator[Values]:
        reader = self.reader
        columns = {
            name: reader.log.arrow(name).take(self.rows[events]).to_pylist() for name in reader.used
        }
        unseen = {name: None for name in self.hidden if self.network[name].derive}
        for number in range(len(events)):
            row = {name: each[number] for name, each in columns.items()}
            values = (
                self.live.reader.read(row)[0] if any(reader.hard.values()) or reader.soft else {}
            )
            yield {k: v for k, v in values.items() if k in reader.hard or k in reader.soft} | unseen

    def _frames(self, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each event, its frame if it is its session's last, and its log-likelihood."""
        evidence: Evidence = self.evidence[events]
        seen = plan_for(self.network, evidence)
        needs = (v for v, sight in enumerate(self.live.frames.plan.sights) if sight == Sight.ALWAYS)
        narrow = all(seen.sights[v] == Sight.ALWAYS for v in needs)
        frames = self.live.layouts[0 if narrow else -1].frames
        found, log_likelihoods = np.full(len(events), None), np.empty(len(events))

        def take(swept: Swept) -> None:
            block = swept.block
            log_likelihoods[block.rows] = swept.output[:, 0]
            closing = block.schedule.closing()
            closing = closing[~np.repeat(swept.void, block.lengths)[closing]]
            for some, records in block.schedule.records(swept.tape, closing):
                rows, parts = block.rows[some], (block.codes[some], swept.output[some], records)
                found[rows] = frames.many(self.times[events[rows]], block.job.mode, *parts)

        visit(
            Passes(
                self.network,
                evidence,
                "filter",
                replace(frames.plan, soft=seen.soft, biased=seen.biased),
            ),
            self.network,
            take,
        )
        return found, log_likelihoods

    def _write_bulk(
        self, people: People, events: np.ndarray, frames: np.ndarray, log_likelihoods: np.ndarray
    ) -> None:
        """`events` are in order, user after user."""
        starts = np.flatnonzero(np.diff(self.evidence.users[events], prepend=-1, append=-1))
        lasts = starts[1:] - 1
        users, labels = (self._texts(key, events[lasts]) for key in ("user", "session"))
        times = self.times[events[lasts]].tolist()
        habits = zip(*_habits(starts, log_likelihoods).T.tolist(), strict=True)
        kept = self._digests(events, starts), self._sketches(events, starts)
        for user, frame, label, time, habit, digests, sketches in zip(
            users, frames[lasts], labels, times, habits, *kept, strict=True
        ):
            people[user] = Person(frame, None, label, time, False, digests, habit, 0, sketches)
        frames[lasts] = None
        paused = np.flatnonzero(frames)
        runs, gap = np.searchsorted(lasts, paused).tolist(), self.network.session_gap
        for run, left, frame in zip(
            runs, self._texts("session", events[paused]), frames[paused], strict=True
        ):
            if left != labels[run]:  # or else that session went idle, and began again
                people.switch(users[run], left, frame, labels[run], times[run] - gap)

    def _digests(self, events: np.ndarray, starts: np.ndarray) -> list[bytes]:
        """What each user remembers of their latest event ids."""
        if not self.network.log.id:
            return [b""] * (len(starts) - 1)
        texts = self._texts("id", events)
        return [
            b"".join(map(ids.digest_of, texts[max(low, high - ids.REMEMBERED) : high]))
            for low, high in pairwise(starts.tolist())
        ]

    def _sketches(self, events: np.ndarray, starts: np.ndarray) -> list[bytes]:
        calibrator = self.live.calibrator
        read = [cue for cue in calibrator.cues if cue.name in self.reader.hard]
        numbers = {cue.name: usable_numbers(cue, self.reader)[self.rows[events]] for cue in read}
        if not numbers:
            return [b""] * (len(starts) - 1)
        return [
            calibrator.of_numbers({name: each[low:high] for name, each in numbers.items()})
            for low, high in pairwise(starts.tolist())
        ]


@kernel
def _habits(starts: np.ndarray, log_likelihoods: np.ndarray) -> np.ndarray:
    habits = np.empty((len(starts) - 1, len(NO_HABIT)))
    for user in range(len(habits)):
        habit = NO_HABIT
        for event in range(starts[user], starts[user + 1]):
            habit = _noted(habit, -log_likelihoods[event])
        habits[user] = habit
    return habits
