"""Catching the warnings of one call, while other threads keep theirs.

`warnings.catch_warnings` swaps the whole process's filters and handler. When two threads overlap,
one puts back the other's, and every later warning is lost. Here a single filter and handler serve
all threads, and pass on any warning that the thread at hand is not catching.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Lock
from typing import Any, NamedTuple, cast

_Catch = tuple[type[Warning], list[Warning]]
_catches: ContextVar[tuple[_Catch, ...]] = ContextVar("catches", default=())  # innermost first
_lock = Lock()
_open_blocks = 0


def _list_for(category: type) -> list[Warning] | None:
    return next((caught for kind, caught in _catches.get() if issubclass(category, kind)), None)


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _list_for(category) is not None


class _CaughtWarning(Warning, metaclass=_ByThread):
    """In a filter, stands for the categories that the warning's own thread is catching."""


class _Handler(NamedTuple):
    previous: Callable[..., None]

    def __call__(self, message: Any, category: type[Warning], *place: Any, **named: Any) -> None:
        if (caught := _list_for(category)) is None:
            self.previous(message, category, *place, **named)
        else:
            caught.append(message)


@contextmanager
def caught_warnings(category: type[Warning] = Warning) -> Iterator[list[Warning]]:
    """Yield a list that receives this block's warnings of a category, which are then not shown."""
    global _open_blocks
    caught: list[Warning] = []
    with _lock:
        _open_blocks += 1
        warnings.simplefilter("always", _CaughtWarning)
        if not isinstance(warnings.showwarning, _Handler):
            warnings.showwarning = cast(Any, _Handler(warnings.showwarning))
    token = _catches.set(((category, caught), *_catches.get()))
    try:
        yield caught
    finally:
        _catches.reset(token)
        with _lock:
            _open_blocks -= 1
            if not _open_blocks:
                _uninstall()


def _uninstall() -> None:
    filters: Any = warnings.filters
    with suppress(ValueError):
        filters.remove(("always", None, _CaughtWarning, None, 0))
    if isinstance(warnings.showwarning, _Handler):
        warnings.showwarning = warnings.showwarning.previous
