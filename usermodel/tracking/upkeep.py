"""A tracker's calls for looking after what it holds over the years."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from itertools import islice
from math import inf
from time import time as wall_clock
from typing import Any

from usermodel.argument_types import Id, Time
from usermodel.errors import LogError
from usermodel.model.duration import read_duration
from usermodel.tracking import archive, expiry, identity, layouts, purging, updates
from usermodel.tracking.expiry import Expired
from usermodel.tracking.ids import user_of
from usermodel.tracking.questions import Questions
from usermodel.tracking.stores.protocol import SHARED
from usermodel.tracking.stores.records import Records, Staged

_CHUNK = 200  # users in a transaction, so that none waits long


class Upkeep(Questions):
    def _in_chunks(self) -> Iterator[list[str]]:
        everyone = self._database.users()
        while users := list(islice(everyone, _CHUNK)):
            yield users

    def forget(self, user: Id) -> None:
        """Erase all that is held on a person, with the ids that stand for them.

        An id that has joined an account only stops standing for it. In an SQLite file, the bytes
        are overwritten.

        Parameters
        ----------
        user
            The person's id.

        Raises
        ------
        StoreError
            If a reader keeps the journal from being emptied. The user is gone; call again later to
            empty it.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.forget("ann")
        >>> "ann" in tracker
        False
        """

        def work(records: Records, user: str) -> None:
            identity.erase(staged := Staged(records), user)
            staged.flush()

        self._write([user := user_of(user)], work, user)
        self._database.scrub()

    def expire(
        self, idle: str | float | timedelta | None = None, *, now: Time | None = None
    ) -> Expired:
        """Remove the sessions that have ended, and forget the users who have long been idle.

        Others may use the store meanwhile.

        Parameters
        ----------
        idle
            The age, such as "90d", of the last event or fact past which a user or a paused session
            is removed. Without it no user is, and only `session_gap` ends a session.
        now
            The time that ages count back from. By default it is the clock's.

        Returns
        -------
        Expired
            How many `users` were removed, and how many `sessions` of the others.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"}, time="2020-01-01")
        >>> tracker.expire("90d")
        Expired(users=1, sessions=0)
        """
        age = inf if idle is None else read_duration(idle)
        until = wall_clock() if (given := self._seconds(now)) is None else given
        if until > wall_clock() + updates.MOST_AHEAD:
            raise LogError("now is over a day in the future. Check its unit.")
        found = [
            self._write(users, expiry.expire, self._live, users, until, age)
            for users in self._in_chunks()
        ]
        expired = Expired(*map(sum, zip(*found, strict=True)))
        if any(expired):
            self._database.scrub()
        return expired

    def purge(self) -> int:
        """Drop every belief about a variable that this network does not have.

        Until then those are kept, for any other version of the network that shares the store.

        Returns
        -------
        int
            How many users had such beliefs.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.swap(um.load("driver"))
        >>> tracker.purge()
        1
        """
        live = self._live
        count = sum(self._write(users, purging.purge, live, users) for users in self._in_chunks())
        if count:
            self._database.scrub()
        return count

    def restore(self, exported: Mapping[str, Any], *, overwrite: bool = False) -> None:
        """Put a person back exactly as `export` gave them, from this tracker or another.

        Parameters
        ----------
        exported
            What `export` returned, also after a trip through JSON.
        overwrite
            Whether a user who is already held is replaced. Otherwise that is an error.

        Raises
        ------
        StoreError
            If the user is already held, or their beliefs do not suit the network.
        UserModelError
            If the export is damaged.

        Examples
        --------
        >>> one, other = um.Tracker(um.load("assistant")), um.Tracker(um.load("assistant"))
        >>> belief = one.observe("ann", {"action": "preview"})
        >>> other.restore(one.export("ann"))
        >>> other.belief("ann") == belief
        True
        """
        found = archive.read(exported)
        self._write([SHARED], layouts.add, found.layouts)

        def work(records: Records) -> None:
            if found.state.belief:
                self._versions.live_for(found.state).own(found.state.belief)  # or it is refused
            archive.restore(records, found, overwrite)

        self._write([found.user], work)
