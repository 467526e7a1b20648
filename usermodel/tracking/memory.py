"""People held in memory."""

from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager
from threading import RLock
from typing import Any, Protocol

from usermodel.engine.frames import time_of
from usermodel.tracking.person import Moment, Person


class People(Protocol):
    """Where a tracker keeps people. Every other call is made within `reading` or `writing`."""

    reading: AbstractContextManager[Any]
    writing: AbstractContextManager[Any]

    def get(self, user: str, /) -> Person | None: ...
    def __setitem__(self, user: str, person: Person, /) -> None: ...
    def users(self) -> Iterable[str]: ...

    def paused(self, user: str, label: str) -> bytes:
        """The last frame of a session other than the latest, or nothing."""

    def all_paused(self, user: str) -> dict[str, bytes]: ...

    def switch(self, user: str, left: str, frame: bytes, entered: str, oldest: float) -> None:
        """Pause one session; drop the one entered, and any last used before `oldest`."""

    def history(self, user: str) -> list[Moment]: ...

    def remember(self, user: str, moment: Moment, limit: int, amends: bool = False) -> None:
        """Add to the history, or replace its last moment, and keep only the latest `limit`."""

    def erase(self, user: str) -> None: ...

    def scrub(self) -> None:
        """Remove any traces of what was erased. It is called outside `writing`."""

    def layouts(self) -> dict[int, str]:
        """The text of each layout that frames may have, with the latest adopted last."""

    def adopt(self, tag: int, text: str) -> None: ...

    def retire_layouts(self) -> None:
        """Accept that the frames of every layout so far may lose beliefs."""

    def retired(self, tag: int) -> bool: ...

    def disconnect(self) -> None:
        """Let go of any file, until it is next needed."""

    def close(self) -> None: ...


class Memory(dict[str, Person]):
    def __init__(self, lock: RLock) -> None:
        self.reading: AbstractContextManager[Any] = lock
        self.writing: AbstractContextManager[Any] = lock
        self._paused: dict[str, dict[str, bytes]] = {}
        self._history: dict[str, deque[Moment]] = {}
        self._layouts: dict[int, str] = {}
        self._retired: set[int] = set()

    def users(self) -> Iterable[str]:
        return iter(self)

    def paused(self, user: str, label: str) -> bytes:
        return self._paused.get(user, {}).get(label, b"")

    def all_paused(self, user: str) -> dict[str, bytes]:
        return dict(self._paused.get(user, {}))

    def switch(self, user: str, left: str, frame: bytes, entered: str, oldest: float) -> None:
        sessions = self._paused.setdefault(user, {})
        sessions.pop(left, None)  # so that they stay in order of time
        sessions[left] = frame
        sessions.pop(entered, None)
        while sessions and time_of(sessions[first := next(iter(sessions))]) < oldest:
            del sessions[first]
        if not sessions:
            del self._paused[user]

    def history(self, user: str) -> list[Moment]:
        return list(self._history.get(user, ()))

    def remember(self, user: str, moment: Moment, limit: int, amends: bool = False) -> None:
        if user not in self._history:
            self._history[user] = deque(maxlen=limit)
        elif amends:
            self._history[user].pop()
        self._history[user].append(moment)

    def erase(self, user: str) -> None:
        for held in (self, self._paused, self._history):
            held.pop(user, None)

    def scrub(self) -> None:
        """Memory keeps no traces."""

    def layouts(self) -> dict[int, str]:
        return dict(self._layouts)

    def adopt(self, tag: int, text: str) -> None:
        self._layouts.pop(tag, None)
        self._layouts[tag] = text
        self._retired.discard(tag)

    def retire_layouts(self) -> None:
        self._retired = set(self._layouts)

    def retired(self, tag: int) -> bool:
        return tag in self._retired

    def close(self) -> None:
        """There is nothing to let go of."""

    disconnect = close
