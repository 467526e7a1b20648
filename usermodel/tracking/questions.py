"""The questions that a tracker answers. None changes what it holds."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from threading import RLock
from typing import Any

from usermodel.argument_types import (
    Id,
    Time,
)
from usermodel.engine import Moment, time_of
from usermodel.errors import LogError, UserModelError, quote, suggest
from usermodel.events.rows.time import seconds_of
from usermodel.events.values import check_size
from usermodel.model.network import Network
from usermodel.results.belief import Belief, believed_states
from usermodel.tracking import hindsight, history, prediction, reading, revisions, surprise, waits
from usermodel.tracking.copies import Copies
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.export import held_on
from usermodel.tracking.fading import Faded
from usermodel.tracking.identity import account_of
from usermodel.tracking.ids import label_of, user_of
from usermodel.tracking.reasons import Reason, reasons
from usermodel.tracking.stores.protocol import Result
from usermodel.tracking.stores.records import Database, Records, Staged
from usermodel.tracking.user_state import NOBODY, UserState
from usermodel.tracking.versions import Unregistered, Versions


class Questions:
    _lock: RLock
    _database: Database
    _keeps: int
    _live: EventFilter
    _versions: Versions

    @property
    def network(self) -> Network:
        """The network that the tracker runs now."""
        return self._live.network

    def _read(self, work: Callable[..., Result], *given: Any) -> Result:
        return self._write((), work, *given)

    def _write(self, users: Collection[str], work: Callable[..., Result], *given: Any) -> Result:
        while True:
            try:
                return self._database.transact(users, work, *given)
            except Unregistered as needed:
                versions, tags = needed.args
            versions.register(tags)

    def _ask(self, work: Callable[..., Result], user: Any, *given: Any) -> Result:
        """`work(records, account, *given)`, for the account that an id stands for."""
        name = user_of(user)
        return self._read(lambda records: work(records, account_of(records, name), *given))

    def _seconds(self, time: Any) -> float | None:
        if time is None:
            return None
        if type(time) is not float:
            check_size(time, "a time")
        return seconds_of(time, self._live.network.log)

    def _find(self, records: Records, user: Any) -> tuple[EventFilter, UserState]:
        state = records.get(user_of(user)) or NOBODY
        return self._versions.live_for(state), state

    def _view(
        self, records: Records, user: Any, session: Any = None
    ) -> tuple[EventFilter, UserState]:
        """A state whose belief the network can read, in one of the user's sessions."""
        live, state = self._find(records, user)
        label = state.session if session is None else label_of(session)
        if not state.belief:
            return live, state
        if label == state.session and not (state.detached or state.named.paused):
            moment = state.moment and live.readable(state.moment)
            return live, replace(state, belief=live.own(state.belief), moment=moment)
        time, copies = time_of(state.belief), Copies(records, live, user_of(user), state)
        moment = Moment({}, time, *copies.sources(label, time), told=True, label=label)
        return live, reading.resumed(copies, moment)

    def _belief(
        self, records: Records, user: Any, session: Any = None, time: float | None = None
    ) -> Belief:
        live, shown = self._view(records, user, session)
        time = time if shown.belief else None
        if live.has_links:
            state = records.get(user := user_of(user)) or NOBODY
            origin = reading.origin_of(self._read, records, live, user, state, shown.session)
            return Belief(reading.Reading(live, origin, time), shown)
        return Belief(live if time is None else Faded(live, shown, time), shown)

    def _answer(
        self,
        records: Records,
        live: EventFilter,
        user: str,
        after: UserState,
        supposed: Staged | None = None,
    ) -> Belief:
        """The belief that an update has returned, whose changes may be only `supposed`."""
        if not live.has_links:
            return Belief(live, after)
        state = after if after.events else records.get(user) or NOBODY  # a late event has its own
        origin = reading.origin_of(self._read, records, live, user, state, after.session)
        if supposed:
            stored = (supposed.base.get(user) or NOBODY).named.revision
            origin = origin._replace(
                pin=revisions.pin(stored), parts=supposed.changed | origin.parts
            )
        return Belief(reading.Reading(live, origin, None), after)

    def network_for(self, user: Id) -> Network:
        """The network with whatever `adapt` has tuned to this person.

        Parameters
        ----------
        user
            The person's id.

        Returns
        -------
        Network
            The person's own network, or else the tracker's.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.network_for("ann") == tracker.network
        True
        """
        tuned = self._ask(self._find, user)[1].tuned
        return self._versions.own.live(tuned).network if tuned else self.network

    def account(self, user: Id) -> str:
        """The account that an id has joined, by `rename`, `identify` or `alias`; or else the id.

        Parameters
        ----------
        user
            Any id.

        Returns
        -------
        str
            The id under which that person's beliefs are held.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("visitor", {"action": "preview"})
        >>> tracker.rename("visitor", "ann")
        >>> tracker.account("visitor")
        'ann'
        """
        return self._ask(lambda _, account: account, user)

    def users(self) -> list[str]:
        """Everyone on whom something is held.

        Returns
        -------
        list of str
            Their ids, as text.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.users()
        ['ann']
        """
        return list(self._database.users())

    def __contains__(self, user: Any) -> bool:
        try:
            name = user_of(user)
        except LogError:
            return False
        return self._read(lambda records: records.get(name) is not None)

    def belief(self, user: Id, *, at: Time | None = None, session: Id | None = None) -> Belief:
        """What is believed about a person. An unknown user has the prior.

        Parameters
        ----------
        user
            The person's id.
        at
            A time after the last event, up to which the half-lives apply and the user is silent.
        session
            The session's id. By default it is the user's latest.

        Returns
        -------
        Belief
            The belief at the last event, or as the passing time has left it.

        Raises
        ------
        LogError
            If an id or a time is not valid.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.belief("ann").best()
        'print'
        """
        return self._ask(self._belief, user, session, self._seconds(at))

    def predict(
        self,
        user: Id,
        variable: str | None = None,
        steps: int = 1,
        *,
        at: Time | None = None,
        session: Id | None = None,
        given: Mapping[str, Any] | None = None,
        top: int | None = None,
    ) -> dict[str, float]:
        """A variable some events ahead, from the user's earlier events and that event's inputs.

        Parameters
        ----------
        user
            The person's id.
        variable
            The variable, by default the action.
        steps
            How many events ahead; 1 is the next.
        at
            The time of those events. By default they come at once.
        session
            The session's id. By default it is the user's latest.
        given
            The inputs of the predicted event, by column or variable. One that is left out is empty.
        top
            How many of the most probable states to give, highest first. By default all are given,
            in their own order.

        Returns
        -------
        dict
            The probability of each state; or for a number, its `mean` and `sd`.

        Raises
        ------
        UserModelError
            If the variable cannot be predicted exactly so far ahead, or an argument is not valid.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> list(tracker.predict("ann", "dwell", steps=2))
        ['mean', 'sd']
        >>> len(tracker.predict("ann", top=2))
        2
        """

        def work(records: Records, user: str) -> dict[str, float]:
            live, state = self._find(records, user)
            label = state.session if session is None else label_of(session)

            copies = Copies(records, live, user, state)

            def sources(time: float) -> tuple[bytes, bytes]:
                if at is not None:
                    waits.close(copies, waits.ended(live, state, time))
                return copies.sources(label, time)

            def linked(moment: Moment) -> Moment:
                return copies.linked(moment._replace(label=label)) if live.keys else moment

            asked = variable, steps, self._seconds(at), given, top
            return prediction.predicted(live, state, sources, linked, *asked)

        return self._ask(work, user)

    def surprise(self, user: Id) -> float:
        """The evidence that the user's latest events no longer fit them. Over 4 marks a change.

        It gathers each event's `Belief.surprise`. For a person whom the network describes, the
        chance that it passes 4 within n events is at most n / 10,000; each unit more divides that
        by ten.

        Parameters
        ----------
        user
            The person's id.

        Returns
        -------
        float
            The odds of a change as a power of ten, from 0 to 8.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.surprise("ann")
        0.0
        """
        return surprise.alarm(self._ask(self._find, user)[1].watch)

    def what_to_ask(
        self, user: Id, about: str | None = None, *, among: Iterable[str] | None = None
    ) -> list[prediction.Question]:
        """The unknown variables, best first by what an answer would tell about the goal.

        Parameters
        ----------
        user
            The person's id.
        about
            A discrete variable. By default it is the one goal.
        among
            The variables that may be asked. By default they are all that a person could tell.

        Returns
        -------
        list of Question
            Each `variable`, with the `bits` of its mutual information with `about`.

        Raises
        ------
        UserModelError
            If a name is not that of a discrete variable.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> tracker.what_to_ask("ann", among=["mood", "place"])[0].variable
        'place'
        """
        (live, state), belief = self._ask(
            lambda records, user: (self._view(records, user), self._belief(records, user)), user
        )
        return prediction.questions(live, state, belief, live.network.goal(about), among)

    def _history(self, records: Records, user: Any) -> tuple[EventFilter, UserState, list[Moment]]:
        if not self._keeps:
            raise UserModelError("No events are kept. Make the tracker with history=20, say.")
        live, state = self._find(records, user)
        moments = history.moments_of(records, user_of(user), state)[-self._keeps :]
        return live, state, list(map(live.readable, moments))

    def why(self, user: Id, variable: str | None = None, state: str | None = None) -> list[Reason]:
        """The kept evidence and terms, by how far each moved a state: by default the goal's best.

        Parameters
        ----------
        user
            The person's id.
        variable
            A discrete variable. By default it is the one goal.
        state
            The state to explain, by default the most probable.

        Returns
        -------
        list of Reason
            Each piece, with the state's probability `before` and `after` it, largest `shift` first.
            One that is a term of some variable's effects has that `term`, and its `inputs`.

        Raises
        ------
        UserModelError
            If the tracker keeps no history, or the variable or state is unknown.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"), history=20)
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.why("ann")[0].shift > 0
        True
        """

        def work(records: Records, user: str, state: str | None) -> list[Reason]:
            live, _, moments = self._history(records, user)
            believed_states(self.network, name := self.network.goal(variable))
            state = self._belief(records, user).best(name) if state is None else state
            check_size(state, "a state")
            if (number := live.network[name].names.find(state)) is None:
                hint = suggest(state, live.network.states(name))
                raise UserModelError(f"{quote(state)} is not a state of {quote(name)}. {hint}")
            return reasons(live, moments, name, number)

        return self._ask(work, user, state)

    def hindsight(self, user: Id, event: int = 0) -> Belief:
        """The belief about a kept event, given all since.

        Parameters
        ----------
        user
            The person's id.
        event
            Its place among the kept events: 0 is the oldest, and -1 the latest.

        Returns
        -------
        Belief
            The smoothed belief at that event.

        Raises
        ------
        UserModelError
            If the tracker keeps no history, or no such event.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"), history=20)
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.hindsight("ann", -1).best()
        'print'
        """
        live, state, moments = self._ask(self._history, user)
        if not (hasattr(event, "__index__") and -len(moments) <= event < len(moments)):
            raise UserModelError(
                f"There is no event {quote(event)}: {len(moments)} are kept for this user."
            )
        return Belief(hindsight.Hindsight(live, state.belief, event % len(moments)), moments)

    def export(self, user: Id) -> dict[str, Any]:
        """All that is held on a person, ready for JSON. It is empty if nothing is.

        Parameters
        ----------
        user
            The person's id.

        Returns
        -------
        dict
            The `user`, their `belief`, their count of `events`, and whatever else is kept.

        Examples
        --------
        >>> tracker = um.Tracker(um.load("assistant"))
        >>> belief = tracker.observe("ann", {"action": "preview"})
        >>> tracker.export("ann")["events"], tracker.export("bob")
        (1, {})
        """

        def work(records: Records, user: str) -> dict[str, Any]:
            if (state := records.get(user)) is None:
                return {}
            belief = self._belief(records, user).to_dict()
            return {"user": user, "belief": belief} | held_on(records, self._live, user, state)

        return self._read(work, user_of(user))
