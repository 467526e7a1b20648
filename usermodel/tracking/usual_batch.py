"""A batch's usual events in one call of a kernel. A user with any other is left out whole."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, compress, count, repeat
from operator import attrgetter, itemgetter
from time import time as wall_clock
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import ABSENT, by_label
from usermodel.errors import UserModelError
from usermodel.events.rows.batch import Batch, column_of, converted, read_batch
from usermodel.events.rows.time import seconds_of
from usermodel.results.belief import Belief
from usermodel.tracking import event_ids, identity, ties, usual
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.ids import digest_of, label_of, user_of
from usermodel.tracking.stores.records import Staged
from usermodel.tracking.surprise import watches_after
from usermodel.tracking.user_state import NOBODY, UserState

_FEWEST = 24  # events, below which arrays cost more than they save
_MOST_STANDING_IN = 2000  # events that Python takes sooner than the kernels compile
_LARGEST = 2**13  # bytes of a belief, above which its step is all the cost


@contextmanager
def _uncollected() -> Iterator[None]:
    """Thousands of new objects, none in a cycle, would set off searches of the whole heap."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


class _Bare:
    """Reads snapshots that are a belief and its event's surprise, as no moment goes with them."""

    def __init__(self, live: EventFilter) -> None:
        self._live, self.network = live, live.network

    def joint(self, bare: tuple[bytes, float], names: tuple[str, ...]) -> np.ndarray:
        return self._live.joint(_Snapshot(bare[0]), names)

    def marginal(self, bare: tuple[bytes, float], name: str) -> Sequence[float]:
        return self._live.marginal(_Snapshot(bare[0]), name)

    def log_likelihood(self, bare: tuple[bytes, float]) -> float:
        return self._live.log_likelihood_of(bare[0])

    def surprise(self, bare: tuple[bytes, float]) -> float:
        return bare[1]


class _Snapshot:
    __slots__ = ("belief",)
    moment = None

    def __init__(self, belief: bytes) -> None:
        self.belief = belief


class UsualBatch(NamedTuple):
    """Rows as arrays. `order` lists them user after user, and each user `starts` in it."""

    live: EventFilter
    users: list[str]  # by row
    names: list[str]  # by user
    order: np.ndarray
    starts: np.ndarray
    batch: Batch
    times: np.ndarray | None
    labels: list[str]
    digests: list[bytes]

    @classmethod
    def of(cls, live: EventFilter, rows: list[Any]) -> "UsualBatch | None":
        """None unless all the rows name a user in one plain way."""
        if len(rows) < _FEWEST or live.form.most_bytes > _LARGEST:
            return None
        if len(rows) <= _MOST_STANDING_IN and live.stands_in:
            return None
        try:
            given, events, keys = _users_and_events(live, rows)
        except UserModelError:
            return None
        if not given or (batch := read_batch(live.reader, live.coder, events, keys)) is None:
            return None
        users = converted(given, user_of, "")
        numbers = dict(zip(dict.fromkeys(users), count()))
        if "" in numbers:
            return None
        rare = [n for name, n in live.network.numbers.items() if not live.is_usual([name])]
        odd, (times, sessions, ids) = batch.odd, batch.keys
        odd |= (batch.codes[:, rare] != ABSENT).any(axis=1)
        labels, digests = converted(sessions, label_of, None), converted(ids, digest_of, None)
        for column in filter(None, (labels, digests)):
            odd |= np.array([each is None for each in column])
        seconds = _seconds(live, times) if times else None
        owners = np.fromiter(map(numbers.__getitem__, users), np.int32, len(users))
        order, starts = by_label(owners, len(numbers))
        return cls(live, users, list(numbers), order, starts, batch, seconds, labels, digests)

    @_uncollected()
    def take(self, staged: Staged, ids: event_ids.BatchIds) -> list[Belief | None]:
        """Count the events of the users who have only usual ones, and give each a belief."""
        live, order, starts, now = self.live, self.order, self.starts, wall_clock()
        firsts, lasts, lengths = order[starts[:-1]], order[starts[1:] - 1], np.diff(starts)
        states = [staged.get(user) or NOBODY for user in self.names]
        clocks = np.array(list(map(attrgetter("clock"), states)))
        owners = np.empty(len(order), np.int64)
        owners[order] = np.repeat(np.arange(len(states)), lengths)
        times = np.maximum(clocks, now)[owners] if self.times is None else self.times
        before = np.empty(len(order))
        before[order[1:]], before[firsts] = times[order[:-1]], clocks
        odd = self.batch.odd | ~((before <= times) & (times <= np.maximum(before, now)))
        sound = ~np.logical_or.reduceat(odd[order], starts[:-1])
        sound &= self._go_on(staged, states, times[lasts].tolist())

        follows = np.empty(len(order), np.int64)
        follows[order[1:]] = len(states) + order[:-1]
        held = list(map(attrgetter("belief"), states))
        follows[firsts] = np.where(np.array(list(map(bool, held))), np.arange(len(states)), -1)
        times = np.where(sound[owners], times, 0.0)
        beliefs, log_likelihoods = live.steps(
            self.batch.codes, self.batch.numbers, times, follows, held
        )
        latest = list(map(beliefs.__getitem__, lasts.tolist()))
        sound &= np.array(list(map(bool, latest)))

        watches = np.fromiter(chain.from_iterable(map(attrgetter("watch"), states)), float)
        surprises, taken = np.zeros(len(order)), np.flatnonzero(sound[owners])
        numbers = {number: each[taken] for number, each in self.batch.numbers.items()}
        expected = live.stranger.log_likelihoods(self.batch.codes[taken], numbers)
        surprises[taken] = expected - log_likelihoods[taken]
        watches = watches_after(watches.reshape(len(states), -1), starts, surprises[order])
        tied = np.add.reduceat((times == times[lasts][owners])[order], starts[:-1], dtype=np.int64)
        marks = self._marks(states, tied, sound, times[lasts] == clocks)
        tied += np.where(times[lasts] == clocks, list(map(attrgetter("tied"), states)), 0)
        after = map(
            UserState.after,
            states,
            latest,
            times[lasts].tolist(),
            repeat(self.times is None),
            zip(*watches.T.tolist(), strict=True),
            tied.tolist(),
            marks,
            times[firsts].tolist(),
        )
        new = dict(compress(zip(self.names, after, strict=True), sound.tolist()))
        for user, label in zip(self.users, self.labels, strict=False):
            if user in new:
                new[user].session = label
        staged.commit(new, {})
        for user, digest in zip(self.users, self.digests, strict=False):
            if digest and user in new:
                ids.add(user, digest)
        snapshots = zip(beliefs, surprises.tolist(), strict=True)
        found: list[Belief | None] = list(map(Belief, repeat(_Bare(live)), snapshots))
        for row in np.flatnonzero(~sound[owners]).tolist():
            found[row] = None
        return found

    def _go_on(self, staged: Staged, states: list[UserState], ends: list[float]) -> np.ndarray:
        """Which users stay in their latest session, bring no repeat, and stand for no account."""
        gap, timed, unsound = self.live.network.session_gap, self.times is not None, set[str]()
        labels = dict(zip(self.users, self.labels, strict=False))
        unsound.update(
            u for u, label in zip(self.users, self.labels, strict=False) if label != labels[u]
        )
        for user, state, end in zip(self.names, states, ends, strict=True):
            if state is NOBODY:
                if joins := identity.joins_of(staged, user):
                    unsound.update([user, *(account for _, account in joins)])
            elif not usual.goes_on(state, labels.get(user, ""), end, gap) or (timed and state.told):
                unsound.add(user)
        seen, by_user = set[tuple[str, bytes]](), dict(zip(self.names, states, strict=True))
        for user, digest in zip(self.users, self.digests, strict=False):
            if digest:
                if (user, digest) in seen or event_ids.has_counted(
                    staged, user, by_user[user], digest
                ):
                    unsound.add(user)
                seen.add((user, digest))
        return np.array([user not in unsound for user in self.names])

    def _marks(
        self, states: list[UserState], tied: np.ndarray, sound: np.ndarray, goes_on: np.ndarray
    ) -> list[bytes]:
        """Of the events at each user's last time. Only events that state their time have one."""
        marks = [
            state.marks if same else b""
            for state, same in zip(states, goes_on.tolist(), strict=True)
        ]
        codes, numbers = self.batch.codes, self.batch.numbers
        for user in np.flatnonzero(sound).tolist() if self.times is not None else ():
            end = self.starts[user + 1]
            for row in self.order[end - tied[user] : end][: ties.MOST_BYTES // 4].tolist():
                own = {v: each.item(row) for v, each in numbers.items() if codes[row, v] >= 0}
                marks[user] += ties.mark_of(
                    codes[row], own, self.labels[row] if self.labels else ""
                )
            marks[user] = marks[user][: ties.MOST_BYTES]
        return marks


def _users_and_events(live: EventFilter, rows: list[Any]) -> tuple[list[Any], list[Any], set[Any]]:
    """And every key that an event has. There are no users if the rows are not all of one form."""
    kinds, users, events = set(map(type, rows)), list[Any](), rows
    if kinds == {tuple} and set(map(len, rows)) == {2}:
        users, events = (list(map(itemgetter(place), rows)) for place in (0, 1))
        kinds = set(map(type, events))
    if kinds != {dict}:
        return [], [], set()
    keys: set[Any] = set().union(*events)
    if events is rows and (key := live.network.log.users[0]) in keys:
        for form in (
            {tuple(row): row for row in rows}.values()
            if len(keys) > min(map(len, rows))
            else rows[:1]
        ):
            live.reader.user_of_row(form)  # which refuses a key that only looks like one
        users = column_of(rows, key)
    return users, events, keys


def _seconds(live: EventFilter, times: list[Any]) -> np.ndarray:
    """With NaN for one that is absent or not valid."""
    keys = live.network.log
    if set(map(type, times)) == {float} and not keys.unit:
        found = np.array(times)
        if ((found > usual.EARLIEST) & (found < 1e11)).all():
            return found
    return np.array(
        converted(times, lambda t: np.nan if t is None else seconds_of(t, keys), np.nan)
    )
