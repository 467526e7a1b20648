"""Users held in a store of bytes. Whatever is read from it is checked before it is used."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext
from itertools import islice
from threading import RLock, get_ident
from typing import Any

from usermodel.engine import Migrations, damaged
from usermodel.errors import StoreError
from usermodel.tracking.layouts import Layouts
from usermodel.tracking.stores import packing
from usermodel.tracking.stores.protocol import (
    LAYOUT,
    SHARED,
    STATE,
    Result,
    Store,
    Transaction,
    Write,
)
from usermodel.tracking.stores.records import Parts, Staged
from usermodel.tracking.user_state import UserState

_PAGE = 1000  # users


class Unpacked:
    """A transaction's records as objects. Changes go to a `Staged` over it."""

    def __init__(self, transaction: Transaction, check_belief: packing.CheckBelief) -> None:
        self._transaction, self._check_belief = transaction, check_belief
        self._states: dict[str, UserState | None] = {}

    def get(self, user: str, /) -> UserState | None:
        if user not in self._states:
            self._states[user] = self.part(user, STATE, "")
        return self._states[user]

    def part(self, user: str, kind: str, name: str) -> Any:
        record = self._transaction.read(user, kind, name)
        return None if record is None else unpacked(user, kind, record, self._check_belief)

    def parts(self, user: str, kind: str) -> dict[str, Any]:
        found = self._transaction.read_all(user, kind).items()
        return {name: unpacked(user, kind, record, self._check_belief) for name, record in found}

    def __setitem__(self, user: str, state: UserState, /) -> None:
        self.commit({user: state}, {})

    def commit(
        self, states: Mapping[str, UserState], parts: Parts, erased: Collection[str] = ()
    ) -> None:
        self._transaction.write(erased, _packed(states, parts))


def unpacked(user: str, kind: str, record: bytes, check_belief: packing.CheckBelief) -> Any:
    try:
        return packing.unpack(user, kind, record, check_belief)
    except StoreError:
        raise
    except packing.DAMAGE:
        raise damaged() from None


def _packed(states: Mapping[str, UserState], parts: Parts) -> Iterator[Write]:
    for user, state in states.items():
        yield user, STATE, "", packing.pack(user, STATE, state)
    for (user, kind), records in parts.items():
        for name, record in records.items():
            yield user, kind, name, None if record is None else packing.pack(user, kind, record)


class Packed:
    """Nothing is cached, so memory stays bounded and processes that share the store agree.

    If the store is `concurrent`, other threads go on while one waits for it. `close` is called
    when the tracker is closed.
    """

    def __init__(
        self, store: Store, lock: RLock, close: Callable[[], None], concurrent: bool = False
    ) -> None:
        self.store, self._lock, self.close = store, lock, close
        self._turn: Any = nullcontext() if concurrent else lock
        self._check_belief = Migrations(Layouts(self)).check
        self._current: Unpacked | None = None
        self._reader = 0  # the thread whose transaction that is, which holds the lock

    def transact(self, users: Collection[str], work: Callable[..., Result], *given: Any) -> Result:
        if not users and self._current and self._reader == get_ident():  # a read within a call
            return work(Staged(self._current), *given)
        claimed = set(users)

        def run(transaction: Transaction) -> tuple[Any, set[str]]:
            staged = Staged(records := Unpacked(transaction, self._check_belief))
            with self._lock:
                outer = self._current, self._reader
                try:
                    self._current, self._reader = records, get_ident()
                    result = work(staged, *given)
                finally:
                    self._current, self._reader = outer
            written = {*staged.states, *staged.erased}
            if staged.changed:
                written.update(user for (user, _), each in staged.changed.items() if each)
            if written and written <= claimed:
                staged.flush()
            return result, written - claimed

        while True:
            with self._turn:
                result, unclaimed = self.store.transact(claimed, run)
            if not unclaimed:
                return result
            claimed |= unclaimed  # as when an id has joined an account

    def layout(self, tag: int) -> dict[str, Any] | None:
        return self.transact((), Staged.part, SHARED, LAYOUT, str(tag))

    def users(self) -> Iterator[str]:
        with self._turn:
            users = iter(self.store.users())
        while True:
            with self._turn:
                page = list(islice(users, _PAGE))
            if not page:
                return
            yield from page

    def scrub(self) -> None:
        if scrub := getattr(self.store, "scrub", None):
            scrub()
