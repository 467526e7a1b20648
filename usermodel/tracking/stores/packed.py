"""Users held in a store of bytes. Whatever is read from it is checked before it is used."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from usermodel.engine import Migrations, damaged
from usermodel.errors import StoreError
from usermodel.tracking.layouts import Layouts
from usermodel.tracking.stores import packing
from usermodel.tracking.stores.protocol import STATE, BeliefStore, Result
from usermodel.tracking.stores.records import Parts
from usermodel.tracking.user_state import UserState


class Packed:
    """Nothing is cached, so memory stays bounded and processes that share the store agree."""

    def __init__(self, store: BeliefStore) -> None:
        self._store, self._check_belief = store, Migrations(Layouts(self)).check

    def transact(self, users: Collection[str], work: Callable[..., Result], *given: Any) -> Result:
        return self._store.transact(users, partial(work, self, *given))

    def users(self) -> Iterator[str]:
        return self._store.users()

    def get(self, user: str, /) -> UserState | None:
        return self.part(user, STATE, "")

    def __setitem__(self, user: str, state: UserState, /) -> None:
        self._store.write((), [(user, STATE, "", packing.pack(user, STATE, state))])

    def part(self, user: str, kind: str, name: str) -> Any:
        record = self._store.read(user, kind, name)
        return None if record is None else self._unpacked(user, kind, record)

    def parts(self, user: str, kind: str) -> dict[str, Any]:
        records = self._store.read_all(user, kind)
        return {name: self._unpacked(user, kind, record) for name, record in records.items()}

    def _unpacked(self, user: str, kind: str, record: bytes) -> Any:
        try:
            return packing.unpack(user, kind, record, self._check_belief)
        except StoreError:
            raise
        except packing.DAMAGE:
            raise damaged() from None

    def commit(
        self, states: Mapping[str, UserState], parts: Parts, erased: Collection[str] = ()
    ) -> None:
        changes = chain(
            ((user, STATE, "", state) for user, state in states.items()),
            ((*key, *each) for key, records in parts.items() for each in records.items()),
        )
        self._store.write(
            erased,
            (
                (user, kind, name, None if record is None else packing.pack(user, kind, record))
                for user, kind, name, record in changes
            ),
        )

    def scrub(self) -> None:
        self._store.scrub()

    def close(self) -> None:
        self._store.close()
