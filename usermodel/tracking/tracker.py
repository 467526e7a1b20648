"""The live tracker that a host application embeds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress, repeat
from operator import is_
from threading import RLock
from time import time as wall_clock
from typing import Any

from usermodel.argument_types import (
    AdaptationMethod,
    Event,
    Id,
    OnImpossible,
    OnOverlap,
    TableSource,
    Time,
)
from usermodel.engine import Migrations, time_of
from usermodel.errors import LogError, UnavailableError, UserModelError, check_choice, check_count
from usermodel.events.values import is_empty
from usermodel.model.network import Network, check_network
from usermodel.results.belief import Belief
from usermodel.tracking import event_ids, forks, identity, layouts, merging, updates, usual
from usermodel.tracking.arrivals import Arrival, Outcome, Read, arrivals_of, embed_ahead
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.ids import digest_of, label_of, user_of
from usermodel.tracking.stores.memory import Memory
from usermodel.tracking.stores.opening import StoreSource, open_database
from usermodel.tracking.stores.protocol import SHARED
from usermodel.tracking.stores.records import Records, Staged
from usermodel.tracking.upkeep import Upkeep
from usermodel.tracking.user_state import NOBODY
from usermodel.tracking.usual_batch import UsualBatch
from usermodel.tracking.versions import Unregistered, Versions


class Tracker(Upkeep):
    """Keeps a belief about each user up to date, at a constant cost an event.

    Any thread may call any method. With a store, any of them may raise `StoreError`.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    store
        Where beliefs outlive the process, and are shared with others: an SQLite file, a
        postgresql:// URL, or a store of your own. Without it, they are in memory.
    history
        The events kept for each user, for `why`, `hindsight`, `adapt` and `correct`.
    drop_changed
        Whether beliefs about a variable whose meaning has changed start afresh. Otherwise such a
        network is refused.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    StoreError
        If the store cannot be opened, or its beliefs do not suit the network.

    Examples
    --------
    >>> tracker = um.Tracker(um.load("assistant"), store="beliefs.db")
    >>> tracker.observe("ann", {"action": "preview"}).best("goal")
    'print'
    >>> tracker.close()
    """

    def __init__(
        self,
        network: Network,
        store: StoreSource | None = None,
        *,
        history: int = 0,
        drop_changed: bool = False,
    ) -> None:
        check_network(network).check_fitted()
        check_count("history", history, least=0)
        self._lock, self._keeps = RLock(), int(history)
        self._fork_guard = forks.Guard(self._lock)
        self._database = database = open_database(store, self._lock)
        self._memory = database if isinstance(database, Memory) else None
        self._migrations = Migrations(layouts.Layouts(self._database))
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
        """Close the store. Nothing is lost without this.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"), store="beliefs.db")
        >>> tracker.close()
        """
        with self._lock:
            self._database.close()

    def swap(self, network: Network, *, drop_changed: bool = False) -> None:
        """Go on with another network, such as a refitted one, which takes the beliefs over.

        Those about a variable that it lacks are kept until `purge`.

        Parameters
        ----------
        network
            The new network.
        drop_changed
            Whether beliefs about a variable whose meaning has changed start afresh. Otherwise such
            a network is refused.

        Raises
        ------
        NetworkError
            If the network has not been fitted.
        StoreError
            If a variable's meaning has changed, without `drop_changed`.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> log = um.simulate(tracker.network, users=10, events=20)
        >>> tracker.swap(um.fit(tracker.network, log, iterations=2))
        >>> tracker.network.training.events
        200
        """
        check_network(network).check_fitted()
        live = EventFilter(network, self._lock, self._migrations)
        has_users = any(True for _ in self._database.users())
        self._write([SHARED], layouts.adopt, live, drop_changed, has_users)
        versions = Versions(live, self._database)
        with self._lock:
            self._live, self._versions = live, versions
            self._usual = usual.Usual(live) if usual.suits(live, self._keeps) else None

    def observe(
        self,
        user: Id,
        event: Event,
        *,
        time: Time | None = None,
        session: Id | None = None,
        id: Id | None = None,
    ) -> Belief:
        """Take one event, and return the belief after it. A refused event changes nothing.

        Parameters
        ----------
        user
            The person's id.
        event
            What a log's row holds, by column or variable. A mapping of states to likelihoods is
            soft evidence.
        time
            A datetime, text or Unix time. By default it is the event's own, or else now.
        session
            The session's id. By default it is the event's own, if it has one.
        id
            The event's id, by default its own. One that this user had lately is not counted again.

        Returns
        -------
        Belief
            The belief given this event and the user's earlier ones.

        Raises
        ------
        LogError
            If a value, the id or the time is not valid, or the evidence is impossible.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.observe("ann", {"action": "preview"}, session="tab-1", id="e1").best()
        'print'
        """
        if not (type(user) is str and user.isalnum() and len(user) < 1000):
            user = user_of(user)
        if (memory := self._memory) is not None:
            try:
                with self._lock:
                    return self._observe(memory, user, event, time, session, id)
            except Unregistered:
                pass
        return self._write((user,), self._observe, user, event, time, session, id)

    def _observe(
        self, records: Records, user: str, event: Event, time: Any, session: Any, id: Any
    ) -> Belief:
        if (
            (shortcut := self._usual)
            and id is None
            and type(event) is dict
            and (time is None or type(time) is float)
            and (state := records.get(user))
            and (
                new := shortcut.observe(
                    state, event, time, "" if session is None else label_of(session)
                )
            )
        ):
            records[user] = new
            return Belief(shortcut.live, new)
        if (
            self._live.reader.reads_messages
            and (joins := self._live.reader.joins(event)) is not None
        ):
            staged = Staged(records)
            belief = self._take(staged, Arrival(user, event, time, session, id, label_of(joins)))[1]
            staged.flush()
            return belief
        return self._count(records, user, event, time, session, id)[1]

    def _take(
        self, staged: Staged, arrival: Arrival, batch: event_ids.BatchIds | None = None
    ) -> tuple[str, Belief, bool]:
        """As `_count`, after any join. A message that joins is an event only if it has values."""
        user, event, time, session, id, joins = arrival
        if joins is None:
            return self._count(staged, user, event, time, session, id, batch)
        values, own_time, _, _ = self._live.reader.read(event, may_be_empty=True)
        if (seconds := self._seconds(own_time if time is None else time)) is not None:
            updates.check_time(seconds)
        if joins:
            if batch:
                batch.remember(joins)
            since = wall_clock() if seconds is None else seconds
            identity.join(staged, self._versions, joins, user, since, self._keeps)
        if all(map(is_empty, values.values())):
            user = identity.account_of(staged, user)
            return user, self._belief(staged, user), False
        return self._count(staged, user, event, time, session, id, batch)

    def _count(
        self,
        records: Records,
        user: str,
        event: Event,
        time: Any,
        session: Any,
        id: Any,
        batch: event_ids.BatchIds | None = None,
    ) -> tuple[str, Belief, bool]:
        """The event's account, the belief after it, and whether it counted or was a repeat."""
        values, own_time, own_session, own_id = self._live.reader.read(event)
        time = own_time if time is None else time
        session = own_session if session is None else session
        id = own_id if id is None else id
        label = "" if session is None else label_of(session)
        digest = b"" if id is None else digest_of(id)
        if time is not None:
            time = self._seconds(time)
        if (state := records.get(user)) is None:
            state = records.get(user := identity.account_of(records, user, time)) or NOBODY
        live = self._versions.live_for(state)
        if digest and (
            event_ids.has_counted(records, user, state, digest)
            or (batch and batch.has(user, digest))
        ):
            return user, self._belief(records, user, label), False
        if time is not None:
            updates.check_time(time)
        remembered = b"" if batch else digest
        after = updates.observe(
            records, live, user, state, values, time, label, remembered, self._keeps
        )
        if batch and digest:
            batch.add(user, digest)
        if live.has_links:
            return user, self._answer(records, live, user, after), True
        return user, Belief(live, after), True

    def observe_many(self, events: Iterable[Event | tuple[Id, Event]]) -> list[Belief]:
        """Take events in order, and write them together.

        Parameters
        ----------
        events
            Rows that name their user, or (user, event) pairs.

        Returns
        -------
        list of Belief
            The belief after each event.

        Raises
        ------
        LogError
            If an event is refused. Those before it are kept.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> events = [("ann", {"action": "preview"}), {"user": "bob", "action": "type"}]
        >>> [belief.best() for belief in tracker.observe_many(events)]
        ['print', 'write']
        """
        if isinstance(events, str | Mapping) or not isinstance(events, Iterable):
            raise LogError(f"expected a list of events, not {type(events).__name__}.")
        beliefs, others = self._receive(list(events), arrivals_of, stops=True)
        for number, outcome in others.items():
            if isinstance(outcome, UserModelError):
                place = f"event {number} (counting from 0; the earlier ones were kept)"
                raise type(outcome)(f"{place}: {outcome}")
            beliefs[number] = outcome[1]
        return beliefs

    def _receive(
        self, rows: list[Any], read: Read, stops: bool, plain: bool = True
    ) -> tuple[list[Any], dict[int, Outcome]]:
        """Take rows in one transaction; or if it `stops`, those before the first refusal.

        It gives a belief for each usual row, and what came of each other. Unless the rows are
        `plain`, only `read` can make sense of them.
        """
        shortcut, reader = self._usual, self._live.reader
        if self._live.coder.encoders:
            embed_ahead(self._live, read(reader, rows))
        batch = UsualBatch.of(shortcut.live, rows) if plain and shortcut else None
        arrivals = {} if batch else dict(enumerate(read(reader, rows)))

        def work(records: Records, count: int) -> tuple[list[Any], dict[int, Outcome]]:
            staged, outcomes = Staged(records), dict[int, Outcome]()
            ids, beliefs = event_ids.BatchIds(staged), list[Belief | None]([None]) * count
            quick = batch is not None and batch.live is self._live and count == len(rows)
            if batch and quick:
                beliefs = batch.take(staged, ids)
            for number in compress(range(count), map(is_, beliefs, repeat(None))):
                try:
                    arrival = arrivals.get(number) or read(reader, [rows[number]])[0]
                    if isinstance(arrival, UserModelError):
                        raise arrival
                    outcomes[number] = self._take(staged, arrival, ids)
                except UnavailableError:
                    raise
                except UserModelError as error:
                    if stops and quick:  # later rows have counted, so start again
                        beliefs, outcomes = work(records, number)
                        return beliefs, outcomes | {number: error}
                    outcomes[number] = error
                    if stops:
                        break
            ids.remember()
            staged.flush()
            return beliefs, outcomes

        valid = [each for each in arrivals.values() if isinstance(each, Arrival)]
        users = {each.user for each in valid} | {each.joins for each in valid if each.joins}
        return self._write(batch.names if batch else users, work, len(rows))

    def suppose(
        self, user: Id, event: Event, *, time: Time | None = None, session: Id | None = None
    ) -> Belief:
        """The belief that `observe` would return. Nothing changes.

        Parameters
        ----------
        user
            The person's id.
        event
            What a log's row holds, by column or variable. A mapping of states to likelihoods is
            soft evidence.
        time
            By default it is the event's own, or else the event comes at once.
        session
            By default it is the event's own, or else the user's latest.

        Returns
        -------
        Belief
            The belief if the event happened.

        Raises
        ------
        LogError
            If a value, the id or the time is not valid, or the evidence is impossible.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.suppose("ann", {"action": "preview"}).best(), tracker.users()
        ('print', [])
        """

        def work(records: Records, user: str) -> Belief:
            live, state = self._find(records, user)
            values, own_time, own_session, id = live.reader.read(event)
            at_once = time_of(state.belief) if state.belief else None
            when = next((each for each in (time, own_time) if each is not None), None)
            label = next(each for each in (session, own_session, state.session) if each is not None)
            if (digest := digest_of(id)) and event_ids.has_counted(records, user, state, digest):
                return self._belief(records, user, label)
            seconds = at_once if when is None else self._seconds(when)
            scratch = Staged(records)
            event_as = values, seconds, label_of(label), b"", 0
            after = updates.observe(scratch, live, user, state, *event_as)
            return self._answer(scratch, live, user, after, supposed=scratch)

        return self._ask(work, user)

    def start_from(
        self,
        log: TableSource,
        *,
        hide: str | Iterable[str] | None = None,
        on_impossible: OnImpossible = "error",
        on_overlap: OnOverlap = "error",
    ) -> None:
        """Take a whole log, as if each event had been observed. A failure changes nothing.

        Parameters
        ----------
        log
            The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for
            standard input.
        hide
            Variables whose columns are not read.
        on_impossible
            An event of probability zero is an "error", or with "skip" is passed over with a
            warning.
        on_overlap
            Events that may have counted already are an "error". With "skip" they are passed over,
            and with "keep" they count as late events.

        Raises
        ------
        LogError
            If the log cannot be read, or does not suit the network.
        ImpossibleEventError
            If an event has probability zero, and is not to be skipped.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.start_from(um.simulate(tracker.network, users=3, events=5))
        >>> len(tracker.users())
        3
        """
        from usermodel.tracking.bulk_start import BulkStart

        check_choice("on_overlap", on_overlap, ("error", "skip", "keep"))
        start = BulkStart(self._live, log, hide, on_impossible, on_overlap, self._keeps)
        self._write(start.claimed, start.write, self._versions)

    def tell(
        self, user: Id, facts: Event, *, time: Time | None = None, session: Id | None = None
    ) -> Belief:
        """State or correct facts, or give answers, without a time step.

        Parameters
        ----------
        user
            The person's id.
        facts
            A value, or soft evidence, for each of some variables. One that has copies is told of
            the copy that its key names beside it, or else of the one that was named last.
        time
            By default it is now if the last event's was, and otherwise that event's time.
        session
            The session's id. By default it is the user's latest.

        Returns
        -------
        Belief
            The new belief.

        Raises
        ------
        LogError
            If a value, the id or the time is not valid, or the evidence is impossible.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.tell("ann", {"expertise": "expert"}).best("expertise")
        'expert'
        """
        return self._write([user := user_of(user)], self._tell, user, facts, time, session)

    def _tell(self, records: Records, user: str, facts: Event, time: Any, session: Any) -> Belief:
        live, state = self._find(records, user := identity.account_of(records, user))
        values, own_time, own_session = live.reader.facts(facts)
        session = own_session if session is None else session
        label = state.session if session is None else label_of(session)
        if (time := self._seconds(own_time if time is None else time)) is not None:
            updates.check_time(time)
        if time is None or not merging.are_old(live, state, values, time):
            after = updates.tell(records, live, user, state, values, time, label, self._keeps)
            return self._answer(records, live, user, after)
        values = updates.with_keys(live, state, values)
        merging.tell_old(staged := Staged(records), live, user, values, time, label, self._keeps)
        staged.flush()
        return self._belief(staged, user)

    def adapt(
        self,
        user: Id,
        frame: TableSource | None = None,
        *,
        method: AdaptationMethod = "auto",
        seed: int = 0,
    ) -> Network:
        """Tune one person's observation probabilities, as `usermodel.adapt` does.

        Each call starts again from the tracker's network.

        Parameters
        ----------
        user
            The person's id.
        frame
            A log of this person. By default it is their kept history, with the labels that were
            observed or told.
        method
            "auto" keeps the candidate that does best on held-out labels. The others are published
            methods.
        seed
            The seed of every random choice.

        Returns
        -------
        Network
            The network that this person's events now go through.

        Raises
        ------
        UserModelError
            If there is no history or nothing to adapt, or an argument is not valid.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> log = um.simulate(tracker.network, users=1, events=30, hidden=True)
        >>> tracker.adapt("ann", log, method="map").adaptation.method
        'map'
        """
        personal, user = self._versions.own, self.account(user)
        moments = self._read(self._history, user)[2] if frame is None else []
        tuned = personal.tune(frame, moments, method, seed)

        def work(records: Records) -> None:
            records[user] = replace(records.get(user) or NOBODY, tuned=personal.patch(tuned))

        self._write([user], work)
        return tuned

    def correct(self, user: Id, label: str | int, variable: str | None = None) -> Belief:
        """Take the right label for the latest event, and adapt to the kept history with it.

        Parameters
        ----------
        user
            The person's id.
        label
            The true state.
        variable
            A discrete variable. By default it is the one goal.

        Returns
        -------
        Belief
            The belief with the label.

        Raises
        ------
        UserModelError
            If there is no history or nothing to adapt, or an argument is not valid.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"), history=20)
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.correct("ann", "format").best()
        'format'
        """
        personal, facts = self._versions.own, {self.network.goal(variable): label}
        user = self.account(user)

        def with_label(records: Records) -> Staged:
            self._tell(staged := Staged(records), user, facts, None, None)
            return staged

        moments = self._read(lambda records: self._history(with_label(records), user))[2]
        patch = personal.patch(personal.tune(None, moments, "auto", 0))

        def work(records: Records) -> Belief:
            staged = with_label(records)
            staged[user] = replace(staged.states[user], tuned=patch)
            staged.flush()
            return self._belief(staged, user)

        return self._write([user], work)

    def rename(self, old: Id, new: Id) -> None:
        """Carry a visitor over to another id, as at login. If that is known too, the two merge.

        From then on the old id stands for the new one, until either is forgotten.

        Parameters
        ----------
        old
            The id so far. If it is unknown, nothing happens.
        new
            The id from now on.

        Raises
        ------
        LogError
            If an id is empty or not valid.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.rename("ann", "ann@example.org")
        >>> tracker.users()
        ['ann@example.org']
        """
        old, new = user_of(old), user_of(new)

        def work(records: Records) -> None:
            if records.get(old) or identity.joins_of(records, old):
                staged = Staged(records)
                identity.join(staged, self._versions, old, new, None, self._keeps)
                staged.flush()

        self._write([old, new], work)
