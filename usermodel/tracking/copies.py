"""A user's copies, which pause and resume as sessions do.

The state holds the copies that the latest event named, and the others are in records. A record has
every copy whose name is a loose spelling of one text, since a later network may take them all for
one of its states.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter

from usermodel.engine import Copy, Moment, Side, apart, as_left, time_of
from usermodel.errors import TooLargeError
from usermodel.events.rows.encode import value_naming
from usermodel.events.rows.fields import Values
from usermodel.model.names import FLAGS, loosen
from usermodel.tracking import revisions, sessions
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.revisions import Address
from usermodel.tracking.stores.protocol import COPY, SESSION, SESSION_COPY
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.user_state import Branch, Named, UserState

Spellings = Mapping[str, bytes]  # a record: bare beliefs, by their copies' names
_SAME_FLAG = dict(zip(*FLAGS, strict=True))
_name_of = attrgetter("name")


@lru_cache(2**14)
def _address(copy: Copy) -> Address:
    key, session, name = copy
    loose = _SAME_FLAG.get(loose := loosen(name), loose)
    if session is None:
        return COPY, f"{key}:{loose}"
    return SESSION_COPY, f"{key}:{len(session)}:{session}{loose}"


def _key_and_session(kind: str, name: str) -> tuple[str, str | None]:
    key, rest = name.split(":", 1)
    if kind == COPY:
        return key, None
    length, rest = rest.split(":", 1)
    return key, rest[: int(length)]


def branches_of(state: UserState) -> tuple[Branch, ...]:
    """The latest event's branches. The main one is last."""
    return *state.named.sides, Branch(state.named.copies, state.belief)


def left_by(branches: Collection[Branch]) -> dict[Copy, bytes]:
    """The belief that each copy is left with: its own side branch's, or else the main one's."""
    return {copy: belief for copies, belief in branches for copy in copies}


def held_copies(records: Records, user: str, state: UserState) -> dict[Copy, bytes]:
    """All of a user's copies, under the names that they were left with."""
    found = {
        Copy(*_key_and_session(kind, address), name): belief
        for kind in (COPY, SESSION_COPY)
        for address, record in sorted(records.parts(user, kind).items())
        for name, belief in record.items()
    }
    return found if state.named.paused else found | left_by(branches_of(state))


def named_by(moment: Moment, beliefs: list[bytes], revision: bytes = b"") -> Named:
    """What a state holds of a moment's copies, given the beliefs after its branches."""
    sides: tuple[Branch, ...] = ()
    for turn, side in enumerate(moment.sides):
        sides += (Branch(tuple(filter(_name_of, side.named)), beliefs[turn]),)
    return Named(tuple(filter(_name_of, moment.named)), sides, False, revision)


def latest_keys(live: EventFilter, state: UserState) -> Values:
    """Values of the keys that name the latest event's copies again."""
    names: dict[str, set[str]] = {}
    for key, _, name in left_by(branches_of(state)):
        if key in live.keys:
            names.setdefault(key, set()).add(name)
    most = None if live.network.approximate else 1
    return {key: value_naming(sorted(each)[:most]) for key, each in names.items()}


class Copies:
    """One user's copies during one call. Changes gather in `parts`, for the caller to commit.

    Until a copy is asked for, `state` may be replaced by one with other beliefs.
    """

    def __init__(self, records: Records, live: EventFilter, user: str, state: UserState) -> None:
        self.live, self.user, self.state = live, user, state
        self.parts: Parts = {}
        self._records, self._revision = records, state.named.revision
        self._settled = not state.belief or live.owns(state.belief)
        self._read: revisions.Replaced = {}
        self._all_read: tuple[str, ...] = () if self._revision else (COPY, SESSION_COPY)
        self._changed: dict[Address, Spellings | None] = {}
        self._held: dict[Copy, bytes] | None = None

    @property
    def records(self) -> Records:
        """The records, with the `parts` so far."""
        if not self.parts:
            return self._records
        staged = Staged(self._records)
        staged.changed = self.parts
        return staged

    def sources(self, label: str, time: float) -> tuple[bytes, bytes]:
        return sessions.sources(self.records, self.live, self.user, self.state, label, time)

    @property
    def current(self) -> dict[Copy, bytes]:
        """The copies that the state holds, whose records are out of date."""
        if self._held is None:
            (copies, sides, paused, _), self._held = self.state.named, {}
            for named, belief in () if paused else (*sides, (copies, self.state.belief)):
                for copy in named:
                    if self._settled:
                        self._held[self.live.as_named_now(copy)] = belief
                    else:  # another network left it, so this one may join it with other spellings
                        own = {copy.name: self.live.bare(belief)}
                        self._changed[_address(copy)] = {**self._record(_address(copy)), **own}
        return self._held

    def _record(self, address: Address) -> Spellings:
        if address in self._changed:
            return self._changed[address] or {}
        if address not in self._read and address[0] not in self._all_read:
            self._read[address] = self._records.part(self.user, *address)
        return self._read.get(address) or {}

    def _addresses(self, kind: str) -> list[Address]:
        if kind not in self._all_read:
            found = self._records.parts(self.user, kind)
            self._read |= {(kind, name): record for name, record in found.items()}
            self._all_read += (kind,)
        return [address for address in self._read | self._changed if address[0] == kind]

    def _spells(self, name: str, copy: Copy) -> bool:
        return name == copy.name or self.live.as_named_now(copy._replace(name=name)) == copy

    def get(self, copy: Copy) -> bytes:
        """A copy's last belief, which may be bare; or none."""
        found = self.current.get(copy, b"")
        for name, belief in () if found else self._record(_address(copy)).items():
            if self._spells(name, copy):
                found = pooled(self.live, copy, found, belief) if found else belief
        return found

    def put(self, copy: Copy, belief: bytes) -> None:
        """Pause a copy with this belief."""
        self.current.pop(copy, None)
        address, record = _address(copy), {copy.name: self.live.bare(belief)}
        for name, other in self._record(address).items():
            if not self._spells(name, copy):
                record[name] = other
        self._changed[address] = record

    def names(self, kinds: Collection[str] = (COPY, SESSION_COPY)) -> list[Copy]:
        """Every copy that is held. This reads all their records."""
        found = dict.fromkeys(self.current)
        for address in (address for kind in kinds for address in self._addresses(kind)):
            key, session = _key_and_session(*address)
            for name in self._record(address):
                found[self.live.as_named_now(Copy(key, session, name))] = None
        return list(found)

    def linked(self, moment: Moment) -> Moment:
        """The moment with the copies that its values name."""
        live, named, copies, others = self.live, [], [], {}
        for _, key, per_session in live.network.structure.copies:
            *others[key], name = live.coder.copies_named(key, moment.values.get(key)) or [""]
            named.append(copy := Copy(key, moment.label if per_session else None, name))
            copies.append(self.source(copy, moment))
        sides = [
            self._side(moment, key, name, zip(named, copies, strict=True))
            for key, names in others.items()
            for name in names
        ]
        return moment.naming(tuple(copies), tuple(named), tuple(sides))

    def _side(
        self, moment: Moment, key: str, name: str, main: Iterator[tuple[Copy, bytes]]
    ) -> Side:
        named, copies = [], []
        for copy, source in main:
            if copy.key == key:
                copy = copy._replace(name=name)
                source = self.source(copy, moment, follows_user=False)
            named.append(copy)
            copies.append(source)
        return Side(key, value_naming([name]), tuple(named), tuple(copies))

    def source(self, copy: Copy, moment: Moment, follows_user: bool = True) -> bytes:
        """The belief that a moment's copy goes on from: `moment.user`, if that is its last."""
        user, in_session = moment.user, copy.session is not None
        if in_session and (moment.aside or not moment.session):
            return b""
        if not copy.name:  # facts are about what was drawn for the latest event alone
            return user if moment.told and (moment.session is user or not in_session) else b""
        if not (belief := self.get(copy)):
            return b""
        resumed = user is not self.state.belief or not self._settled
        is_last = belief is user or (resumed and user.startswith(belief))
        if is_last and follows_user and not moment.aside:
            return user
        belief = self.live.bare(belief)
        return apart(belief) if belief is self.state.belief else belief

    def enter(self, new: UserState, moment: Moment, beliefs: list[bytes]) -> None:
        """Pause the old state's copies, and give those of a moment to the new one."""
        self._end_if_reopened(moment)
        new.named = named = named_by(moment, beliefs, self._revision)
        if moment.is_late and self.live.copies_fade:  # they are of an earlier time than the user
            self.pause(new)
            self.keep_late(new, moment, beliefs)
            return
        going_on = left_by(branches_of(new)) if named.sides else named.copies
        for copy, belief in self.current.copy().items():
            if copy not in going_on:
                self.put(copy, belief)

    def pause(self, new: UserState) -> None:
        """Put the state's copies in their records, to be changed there."""
        for copy, belief in list(self.current.items()):
            self.put(copy, belief)
        new.named = new.named._replace(paused=True)

    def keep_late(self, new: UserState, moment: Moment, beliefs: list[bytes]) -> None:
        """Pause the copies that a late event named, each at its own time."""
        if not moment.aside:
            self._end_if_reopened(moment)
        left = {
            copy: as_left(moment, source, belief)
            for branch, belief in zip(moment.branches(), beliefs, strict=True)
            for copy, source in zip(branch.named, branch.copies, strict=True)
            if copy.name and not (moment.aside and copy.session is not None)
        }
        self.replace(new, left)

    def replace(self, new: UserState, beliefs: Mapping[Copy, bytes]) -> None:
        """Give some copies other beliefs, without an event that the state goes on from."""
        if not (self._settled and self.current.keys().isdisjoint(beliefs)):
            self.pause(new)
        for copy, belief in beliefs.items():
            self.put(copy, belief)

    def _end_if_reopened(self, moment: Moment) -> None:
        """A session that has gone idle may begin again under its label, with no copies."""
        if moment.session or not self.live.has_session_copies:
            return
        label = moment.label
        if label == self.state.session or self._records.part(self.user, SESSION, label):
            self.end({label})

    def end(self, labels: Collection[str]) -> None:
        """Drop the copies of some sessions."""
        self._held = {copy: b for copy, b in self.current.items() if copy.session not in labels}
        for address in self._addresses(SESSION_COPY):
            if _key_and_session(*address)[1] in labels:
                self._changed[address] = None

    def write(self, new: UserState) -> None:
        """Add the changed records to `parts`, for a state that is not yet stored.

        The copies of any session that those parts sweep away go with it.
        """
        user, parts = self.user, self.parts
        paused = self.live.has_session_copies and parts.get((user, SESSION))
        if paused and (swept := {label for label in paused if not paused[label]} - {new.session}):
            self.end(swept)
        if not self._changed:
            return
        for kind in () if self._revision else (COPY, SESSION_COPY):  # a dropped variable's
            parts[user, kind] = dict.fromkeys(self._records.parts(user, kind))
        replaced = {}
        for address, record in self._changed.items():
            parts.setdefault((user, address[0]), {})[address[1]] = record
            replaced[address] = self._read.get(address)
        copies, sides, is_paused, _ = new.named
        new.named = Named(copies, sides, is_paused, revisions.revise(self._revision, replaced))


def pooled(live: EventFilter, copy: Copy, one: bytes, other: bytes) -> bytes:
    """Two beliefs about a copy as one: the later, with the earlier's evidence one step on."""
    earlier, later = map(live.whole, sorted((other, one), key=time_of))
    unseen = Moment({copy.key: value_naming([copy.name])}, time_of(later), b"", b"", unseen=True)
    with suppress(TooLargeError):
        after, before = live.run(unseen._replace(user=earlier, session=earlier)), live.run(unseen)
        lasts = "user" if copy.session is None else "session"
        return live.pool_paused(later, after, before, lasts, copy.key)
    return later
