"""Starting a tracker from a whole log, at the speed of replay."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from time import time as wall_clock
from typing import Any

import numpy as np
import pyarrow as pa

from usermodel import engine
from usermodel.engine import Evidence, Impossible, LastBeliefs, by_user
from usermodel.errors import ImpossibleEventError
from usermodel.events.columns.encode import encode
from usermodel.events.columns.identity import OWN_ID, joins_in
from usermodel.events.columns.labels import as_text, is_text
from usermodel.events.columns.parsers import usable_numbers
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Table
from usermodel.events.rows.fields import Values
from usermodel.events.skipped_events import on_possible
from usermodel.events.values import LogWarning, text_of
from usermodel.tracking import bulk_copies, event_ids, identity, sessions, surprise, ties, updates
from usermodel.tracking.copies import Copies
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.ids import digest_of
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import NO_WATCH, NOBODY, UserState
from usermodel.tracking.versions import Versions


class BulkStart:
    """A log that has been read, and its `users`. Events are numbered as the log's rows."""

    def __init__(
        self,
        live: EventFilter,
        log: Table,
        hide: Any,
        on_impossible: str,
        on_overlap: str,
        keeps: int,
    ) -> None:
        self.live, self.network, self.hidden = live, live.network, live.network.named(hide)
        self.on_impossible, self.on_overlap, self.keeps = on_impossible, on_overlap, keeps
        self.reader = Reader(self.network, log, self.hidden + self.network.hindsight)
        self.reader.refuse_unread("user", "time")  # later events must meet what is kept
        if live.has_sessions:
            self.reader.refuse_unread("session")
        self.evidence = evidence = encode(self.network, self.reader)
        self.timed = evidence.times is not None
        self.times = (
            np.full(len(evidence), wall_clock()) if evidence.times is None else evidence.times
        )
        updates.check_time(self.times.max(initial=0))
        self._standing_alone = evidence.without({*live.of_the_past, *(w.name for w in live.waits)})
        self.order, self.starts = by_user(evidence)
        self.users = self._texts("user", self.order[self.starts[:-1]])
        self.joins = joins_in(self.reader.log, self.network.log)
        self.claimed = {*self.users, *(user for _, *both in self.joins for user in both)}

    def _texts(self, key: str, events: np.ndarray) -> list[str]:
        if key == OWN_ID:
            log = self.reader.log
            own = key in log.columns
            return log.arrow(key).take(events).to_pylist() if own else self._texts("user", events)
        if key not in self.reader.key_columns:
            return ["user" if key == "user" else ""] * len(events)
        column = self.reader.log.arrow(self.reader.key_columns[key]).take(events)
        if is_text(column) or pa.types.is_integer(column.type):
            return list(as_text(column).fill_null("").to_numpy(zero_copy_only=False).tolist())
        return list(map(text_of, column.to_pylist()))

    def _marks(self, events: np.ndarray) -> list[bytes]:
        coded = engine.coded_events(self.network, self._standing_alone, events)
        texts = np.array(self._texts("session", events), object)
        for name in filter(self.reader.hard.get, self.live.open_inputs):
            column = self.reader.raw(self.network[name])
            used, places = np.unique(column.numbers[events], return_inverse=True)
            values = column.distinct.take(pa.array(used, mask=used == len(column.distinct)))
            found = [ties.uncoded(self.live, name, value) for value in values.to_pylist()]
            texts += np.array(found, object)[places]
        return [ties.mark_of(*each, text) for each, text in zip(coded, texts, strict=True)]

    def write(self, records: Records, versions: Versions) -> None:
        """Put each user's beliefs in place.

        A known user's events go one at a time. So do the last ones of the others, if the tracker
        would keep their moments.
        """
        staged = Staged(records)
        for row, old, new in self.joins:
            identity.join(staged, versions, old, new, float(self.times[row]), self.keeps)
        accounts = [identity.account_of(staged, user) for user in self.users]
        # The log alone cannot tell whose these accounts' events are.
        joined = {new for old, new in zip(self.users, accounts, strict=True) if old != new}
        for joins in (identity.joins_of(staged, old) for old in {old for _, old, _ in self.joins}):
            joined.update(account for _, account in joins if len(joins) > 1)
        states = [
            None if user not in joined and staged.get(user) in (None, NOBODY) else staged.get(user)
            for user in accounts
        ]
        known = np.repeat([state is not None for state in states], np.diff(self.starts))
        known = known.astype(bool)
        batch = event_ids.BatchIds(staged)
        later = self._not_counted(states)
        if not known.all():
            later = np.append(later, self._write_new_users(staged, batch, self.order[~known]))
        if joined:  # so that several ids' events reach their account in order
            later = later[np.argsort(self.times[later], kind="stable")]
        self._write_singly(staged, batch, later, versions)
        batch.remember()
        staged.flush()

    def _not_counted(self, states: list[UserState | None]) -> np.ndarray:
        """The events of known users that are still to count, user after user."""
        found = [np.empty(0, np.int64)]
        for number, state in enumerate(states):
            if state is None:
                continue
            events = self.order[self.starts[number] : self.starts[number + 1]]
            counted = np.zeros(len(events), bool)
            if self.timed and self.on_overlap != "keep" and self.times[events[0]] <= state.clock:
                counted, tied = self.times[events] < state.clock, self.times[events] == state.clock
                if state.ids or state.id_buckets:  # an event with an id is left to that
                    tied[tied] = [not id for id in self._texts("id", events[tied])]
                counted[tied] = ties.counted_already(state, self._marks(events[tied]))
            counted &= ~self.reader.bare_joins[events]
            if counted.any() and self.on_overlap == "error":
                raise self.reader.log.error(
                    events[counted],
                    "the tracker has a later event of this user, or a like one of the same time, "
                    'so this one may have counted already. Use on_overlap="skip" to pass over '
                    'such events or "keep" to count them, or forget the user first.',
                )
            found.append(events[~(counted | self.reader.bare_joins[events])])
        return np.concatenate(found)

    def _write_new_users(
        self, staged: Staged, batch: event_ids.BatchIds, events: np.ndarray
    ) -> np.ndarray:
        """Write all but each user's last few events, and return those."""
        awaits = any(
            variable.inputs and not self.evidence.present(variable).all()
            for variable in self.network.variables.values()
            if self.network.structure.families[self.network.numbers[variable.name]].leaf
        )
        lacks_keys = any(
            not self.evidence.present(self.network[key]).all() for key in self.live.passing_keys
        )
        has_lists = any(each.several for each in self.evidence.named.values())
        needs_moments = self.live.keeps_moments or awaits or lacks_keys or has_lists
        singly = max(self.keeps, needs_moments or bool(self.evidence.soft))

        def filtered(evidence: Evidence, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
            runs = by_user(evidence)
            lengths = np.diff(runs.starts)
            in_bulk = runs.steps() < np.repeat(lengths - singly, lengths)
            bulk = runs.rows[in_bulk]
            if singly:
                engine.filter(self.network, evidence)  # to find what is impossible
            try:
                found = len(bulk) and engine.last_beliefs(
                    self.live, evidence[bulk], self.times[rows[bulk]]
                )
            except Impossible as error:
                raise Impossible(bulk[error.rows]) from None
            return rows[bulk], rows[runs.rows[~in_bulk]], found

        (bulk, last, found), _ = on_possible(
            filtered, self.network, self.reader, self.evidence, self.on_impossible, np.sort(events)
        )
        if found:
            self._write_bulk(staged, batch, bulk, found)
        return last

    def _write_singly(
        self, staged: Staged, batch: event_ids.BatchIds, events: np.ndarray, versions: Versions
    ) -> None:
        keys = zip(*(self._texts(key, events) for key in (OWN_ID, "session", "id")), strict=True)
        skipped = []
        for event, values, (user, label, id) in zip(
            events, self._values(events), keys, strict=True
        ):
            time = float(self.times[event]) if self.timed else None
            state = staged.get(user := identity.account_of(staged, user, time)) or NOBODY
            live, digest = versions.live_for(state), digest_of(id)
            if digest and (
                batch.has(user, digest) or event_ids.has_counted(staged, user, state, digest)
            ):
                continue
            try:
                updates.observe(staged, live, user, state, values, time, label, b"", self.keeps)
            except ImpossibleEventError as error:
                skipped.append(f"{self.reader.log.place(event)}: {error}")
                if self.on_impossible != "skip":
                    raise ImpossibleEventError(skipped[0]) from None
            else:
                if digest:
                    batch.add(user, digest)
        if skipped:
            count = f"{len(skipped):,} impossible event{'s' * (len(skipped) > 1)}"
            warnings.warn(f"Skipped {count}. The first: {skipped[0]}", LogWarning, stacklevel=2)

    def _values(self, events: np.ndarray) -> Iterator[Values]:
        reader = self.reader
        # A vector is no single cell, so it is taken as it has been read.
        columns = {
            column: [
                None if np.isnan(row).all() else row for row in self.evidence.values[name][events]
            ]
            for name, column in reader.hard.items()
            if column and self.network[name].kind == "vector"
        }
        keys = set(map(reader.hard.get, reader.copy_keys))
        for name in (each for each in reader.used if each not in columns):
            read = reader.log.lists_as_text if name in keys else reader.log.arrow
            columns[name] = read(name).take(events).to_pylist()
        emptied = engine.with_derived(self.network.structure.pasts, self.hidden)
        unseen = {name: None for name in emptied if self.network[name].derive}
        for number in range(len(events)):
            row = {name: each[number] for name, each in columns.items()}
            values = (
                self.live.reader.read(row)[0] if any(reader.hard.values()) or reader.soft else {}
            )
            yield {k: v for k, v in values.items() if k in reader.hard or k in reader.soft} | unseen

    def _write_bulk(
        self, staged: Staged, batch: event_ids.BatchIds, events: np.ndarray, last: LastBeliefs
    ) -> None:
        """`events` are in order, user after user."""
        beliefs = last.sessions
        surprises = engine.surprise(self.network, self.evidence[events], last.log_likelihoods)
        starts = np.flatnonzero(np.diff(self.evidence.users[events], prepend=-1, append=-1))
        lasts, times = starts[1:] - 1, self.times[events]
        users, labels = (self._texts(key, events[lasts]) for key in ("user", "session"))
        tied = times == np.repeat(times[lasts], np.diff(starts))
        counts = np.add.reduceat(tied.astype(np.int64), starts[:-1])
        marks = b"".join(self._marks(events[tied])) if self.timed else b""
        ends = pairwise((4 * np.append(0, np.cumsum(counts))).tolist())
        watches = np.tile(NO_WATCH, (len(users), 1))
        states = list(
            map(
                UserState,
                beliefs[lasts],
                [None] * len(users),
                labels,
                times[lasts].tolist(),
                [not self.timed] * len(users),
                zip(*surprise.watches_after(watches, starts, surprises).T.tolist(), strict=True),
                counts.tolist(),
                (marks[low : min(high, low + ties.MOST_BYTES)] for low, high in ends),
                times[starts[:-1]].tolist(),
            )
        )
        for state, sketches in zip(states, self._sketches(events, starts), strict=False):
            state.sketches = sketches
        for name in sorted(self.live.facts.intersection(self.evidence.values)):
            shown = np.where(self.evidence.values[name][events] >= 0, times, -np.inf)
            latest = np.maximum.reduceat(shown, starts[:-1])
            for run in np.flatnonzero(latest > -np.inf).tolist():
                states[run].told += ((name, float(latest[run])),)

        beliefs[lasts] = None
        paused, parts = np.flatnonzero(beliefs), Parts()
        runs = np.searchsorted(lasts, paused)
        resumable = times[paused] >= times[lasts[runs]] - 2 * self.network.session_gap
        paused, runs = paused[resumable], runs[resumable].tolist()
        kept = dict(zip(enumerate(labels), lasts.tolist(), strict=True))
        for run, label, place in zip(
            runs, self._texts("session", events[paused]), paused.tolist(), strict=True
        ):
            if label != labels[run]:  # or else that session went idle, and began again
                sessions.pause(users[run], states[run], parts, label, beliefs[place])
                kept[run, label] = place
        if last.copies:
            log = bulk_copies.Log(
                self.reader, self.evidence, events, partial(self._texts, "session")
            )
            for run, left in bulk_copies.by_run(self.network, log, last, lasts, [*kept.values()]):
                copies = Copies(staged, self.live, users[run], states[run])
                parts |= bulk_copies.keep(copies, left, lasts[run])
        staged.commit(dict(zip(users, states, strict=True)), parts)
        if "id" in self.reader.key_columns:
            digests = list(map(digest_of, self._texts("id", events)))
            for user, (low, high) in zip(users, pairwise(starts.tolist()), strict=True):
                batch.add(user, *digests[low:high])

    def _sketches(self, events: np.ndarray, starts: np.ndarray) -> list[bytes]:
        """Each user's calibration, or none if the log has nothing to calibrate."""
        calibrator = self.live.calibrator
        read = [cue for cue in calibrator.cues if cue.name in self.reader.hard]
        numbers = {cue.name: usable_numbers(cue, self.reader)[events] for cue in read}
        return [
            calibrator.of_numbers({name: each[low:high] for name, each in numbers.items()})
            for low, high in (pairwise(starts.tolist()) if numbers else ())
        ]
