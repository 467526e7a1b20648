"""A store's records as objects, and changes to them that are held back until all are known."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Protocol

from usermodel.tracking.stores.protocol import PARTS, Result
from usermodel.tracking.user_state import UserState

# Records other than states, by user and kind, and then by name. None deletes one.
Parts = dict[tuple[str, str], dict[str, Any]]


class Records(Protocol):
    """Each write is whole or does not happen, even if it is interrupted."""

    def get(self, user: str, /) -> UserState | None: ...
    def __setitem__(self, user: str, state: UserState, /) -> None: ...
    def part(self, user: str, kind: str, name: str) -> Any: ...
    def parts(self, user: str, kind: str) -> dict[str, Any]: ...

    def commit(
        self, states: Mapping[str, UserState], parts: Parts, erased: Collection[str] = ()
    ) -> None:
        """Erase some users, and then write these states and other records."""


class Database(Protocol):
    """Records that last."""

    def transact(self, users: Collection[str], work: Callable[..., Result], *given: Any) -> Result:
        """`work(records, *given)` under the tracker's lock. It writes once, and may be run again.

        `users` are those whom it is expected to write to. With none, it only reads.
        """

    def layout(self, tag: int) -> dict[str, Any] | None:
        """The record of a layout, inside a transaction or outside."""

    def users(self) -> Iterator[str]:
        """Outside a transaction. Users may be changed or erased between two items."""

    def scrub(self) -> None: ...
    def close(self) -> None: ...


class Staged:
    """Records with changes that reach `base` only on `flush`, as one write."""

    def __init__(self, base: Records) -> None:
        self.base = base
        self.states: dict[str, UserState] = {}
        self.changed: Parts = {}
        self.erased: set[str] = set()

    def get(self, user: str, /) -> UserState | None:
        return self.states.get(user) or (None if user in self.erased else self.base.get(user))

    def __setitem__(self, user: str, state: UserState, /) -> None:
        self.states[user] = state

    def part(self, user: str, kind: str, name: str) -> Any:
        if name in (changed := self.changed.get((user, kind), {})) or user in self.erased:
            return changed.get(name)
        return self.base.part(user, kind, name)

    def parts(self, user: str, kind: str) -> dict[str, Any]:
        found = {} if user in self.erased else self.base.parts(user, kind)
        found |= self.changed.get((user, kind), {})
        return {name: record for name, record in found.items() if record is not None}

    def commit(
        self, states: Mapping[str, UserState], parts: Parts, erased: Collection[str] = ()
    ) -> None:
        for user in erased:
            self.erased.add(user)
            self.states.pop(user, None)
            for kind in PARTS:
                self.changed.pop((user, kind), None)
        self.states |= states
        for key, records in parts.items():
            self.changed.setdefault(key, {}).update(records)

    def flush(self) -> None:
        self.base.commit(self.states, self.changed, self.erased)
