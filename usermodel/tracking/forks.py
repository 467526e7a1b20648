"""Keeping trackers whole across `fork`, as when a server loads its application and then forks.

A child must inherit neither a held lock nor an open connection. A fork made in C runs none of these
hooks, or only the child's, so a store also checks which process it is in.
"""

import os
from collections.abc import Callable
from threading import RLock
from weakref import WeakSet

_guards: "WeakSet[Guard]" = WeakSet()
_held: list[RLock] = []
_registry = RLock()


class Guard:
    """While this lives, a fork waits for the lock, and calls any `disconnect` first."""

    def __init__(self, lock: RLock, disconnect: Callable[[], None] | None = None) -> None:
        self.lock, self.disconnect = lock, disconnect
        with _registry:
            _guards.add(self)


def _before() -> None:
    _registry.acquire()
    _held.append(_registry)
    for guard in list(_guards):
        guard.lock.acquire()
        _held.append(guard.lock)
        if guard.disconnect:
            guard.disconnect()


def _after() -> None:
    held, _held[:] = _held[::-1], []
    for lock in held:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
