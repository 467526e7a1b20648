"""Keeping trackers whole across `fork`, as when a server loads its application and then forks.

A child must inherit neither a held lock nor an SQLite connection, whose file locks it would lack.
"""

import os
from collections.abc import Callable
from threading import RLock
from weakref import WeakSet

_guards: "WeakSet[Guard]" = WeakSet()
_held: "list[Guard]" = []
_registry = RLock()


class Guard:
    """While this lives, a fork waits for the lock and calls `disconnect` first."""

    def __init__(self, lock: RLock, disconnect: Callable[[], None]) -> None:
        self.lock, self.disconnect = lock, disconnect
        with _registry:
            _guards.add(self)


def _before() -> None:
    _registry.acquire()
    for guard in list(_guards):
        guard.lock.acquire()
        _held.append(guard)
        guard.disconnect()


def _after() -> None:
    while _held:
        _held.pop().lock.release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
