"""Users held in memory, as objects."""

from collections.abc import Callable, Collection, Iterator, Mapping
from threading import RLock
from typing import Any

from usermodel.tracking.stores.protocol import LAYOUT, PARTS, SHARED, Result
from usermodel.tracking.stores.records import Parts
from usermodel.tracking.user_state import UserState


class Memory(dict[str, Any]):
    """States by user. A deleted entry is None until it is swept away, which may be never."""

    def __init__(self, lock: "RLock | None" = None) -> None:
        self._lock = lock or RLock()
        self._parts: dict[tuple[str, str], Any] = {}

    def transact(self, users: Collection[str], work: Callable[..., Result], *given: Any) -> Result:
        with self._lock:
            return work(self, *given)

    def layout(self, tag: int) -> dict[str, Any] | None:
        return self.part(SHARED, LAYOUT, str(tag))

    def users(self) -> Iterator[str]:
        with self._lock:
            return iter([user for user, state in self.items() if state])

    def part(self, user: str, kind: str, name: str) -> Any:
        return (self._parts.get((user, kind)) or {}).get(name)

    def parts(self, user: str, kind: str) -> dict[str, Any]:
        found = self._parts.get((user, kind)) or {}
        return {name: record for name, record in found.items() if record is not None}

    def commit(
        self, states: Mapping[str, UserState], parts: Parts, erased: Collection[str] = ()
    ) -> None:
        whole: dict[tuple[str, str], Any] = {(u, kind): None for u in erased for kind in PARTS}
        targets: list[dict[Any, Any]] = [self._parts, self, self]
        updates: list[Any] = [whole, dict.fromkeys(erased), states]
        for key, records in parts.items():
            if key in whole or not self._parts.get(key):
                whole[key] = {}
            targets.append(whole[key] if key in whole else self._parts[key])
            updates.append(records)
        # This loop runs no bytecode, so no signal handler can stop it halfway.
        list(map(dict.update, targets, updates))

        for target, changed in zip(targets, updates, strict=True):
            for name in () if changed is states else changed:
                if target[name] is None:
                    del target[name]
        for key in parts:
            if not self._parts[key]:
                del self._parts[key]

    def scrub(self) -> None:
        """Memory keeps no traces."""

    def close(self) -> None:
        """There is nothing to let go of."""
