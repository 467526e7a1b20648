"""Temporary files and folders, which are removed even if a signal ends the process.

By default SIGTERM and SIGHUP end Python without running any `finally`. While a temporary path
exists, we take over those that still have this default, remove the paths, and die by the signal.
A host's own handlers are left alone, and only the main thread can set one. In those cases a small
process waits beside ours, and removes the path if ours is gone first.
"""

import ctypes
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from usermodel.errors import UserModelError

SUFFIX = ".usermodel"
_SIGNALS = (signal.SIGTERM, signal.SIGHUP) if os.name == "posix" else ()
_WATCHER = "trap '' HUP INT TERM; read -r line || rm -rf -- \"$0\""

_owners: dict[Path, int] = {}  # each path's process, since a forked child must leave it alone
_postponed: list[list[int]] = []  # for each `uninterrupted` block, the signals that came in it


@contextmanager
def scratch_folder(parent: str | os.PathLike[str] | None = None) -> Iterator[Path]:
    """A private folder under `parent`, or else under the system's temporary folder."""
    name = secrets.token_hex(8) + SUFFIX
    with removed_afterwards(Path(parent or tempfile.gettempdir(), name).expanduser()) as folder:
        try:
            folder.mkdir(mode=0o700)
        except OSError as error:
            raise UserModelError(f"cannot make a scratch folder: {error}. Name another.") from None
        yield folder


@contextmanager
def removed_afterwards(path: Path) -> Iterator[Path]:
    """Remove whatever is at this path when the block or the process ends."""
    path = path.absolute()
    with ExitStack() as stack:
        handled = [stack.enter_context(_handling(number)) for number in _SIGNALS]
        if not all(handled) and _owners.keys().isdisjoint(path.parents):
            stack.enter_context(_watched(path))
        _owners[path] = os.getpid()
        try:
            yield path
        finally:
            _remove(path)
            del _owners[path]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Have the signals that we handle wait for a short step that must not be left half done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _postponed.append([])
    try:
        yield
    finally:
        for number in _postponed.pop():
            _terminate(number)


def _remove(path: Path) -> None:
    if _owners.get(path) != os.getpid():
        return
    with suppress(OSError):
        if not path.is_dir():
            path.unlink()
            return
        # Threads and workers may still be writing. Once it is renamed, they can add nothing.
        with suppress(OSError):
            path = path.rename(path.with_stem(path.stem + "-"))
        shutil.rmtree(path, ignore_errors=True)


def _terminate(number: int, frame: object = None) -> None:
    if _postponed:
        _postponed[-1].append(number)
        return
    _postponed.append([])  # a second signal must not cut the removal short
    for path in list(_owners):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives its default signals


def _has_default(number: int) -> bool:
    """Asks the system, as `signal.getsignal` misses handlers that are set in C, such as uWSGI's."""
    with suppress(AttributeError):
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)
        return not prototype(("PyOS_getsig", ctypes.pythonapi))(number)
    return False


@contextmanager
def _handling(number: int) -> Iterator[bool]:
    """Handle a signal if nobody else does. Yields whether it can now leave nothing behind."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not (in_main_thread and _has_default(number)):
        yield in_main_thread and signal.getsignal(number) in (_terminate, signal.SIG_IGN)
        return
    signal.signal(number, _terminate)
    try:
        yield True
    finally:
        if signal.getsignal(number) is _terminate:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _watched(path: Path) -> Iterator[None]:
    """The watcher's input ends when this process does, unless a line has dismissed it."""
    with ExitStack() as stack:
        with suppress(OSError):  # some container images have no shell
            command = ["/bin/sh", "-c", _WATCHER, str(path)]
            watcher = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            stack.callback(watcher.communicate, b"\n")
        yield
