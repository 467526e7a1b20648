"""A progress bar on a terminal or in a notebook, for work that turns out to be long."""

import sys
import time
from importlib import import_module
from threading import Lock
from typing import Any

_PATIENCE = 1.0  # seconds before a bar appears

# A bar stands in for `sys.stderr` while it shows. Two that overlapped would not put it back.
_TERMINAL = Lock()


class Progress:
    """Call it with each share of the work as that is done. Where nobody looks, it does nothing."""

    def __init__(self, title: str) -> None:
        self.title, self.done = title, 0.0
        self._bar: _Bar | _Line | None = None
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        watched = on_terminal or self._in_notebook
        self._due = time.monotonic() + _PATIENCE if watched else float("inf")

    def __enter__(self) -> "Progress":
        return self

    def __call__(self, share: float) -> None:
        self.done += share
        if self._bar is None and time.monotonic() > self._due and _TERMINAL.acquire(False):
            self._bar = (_Line if self._in_notebook else _Bar)(self.title)
        if self._bar is not None:
            self._bar.show(self.done)

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.clear()
            _TERMINAL.release()


class _Bar:
    def __init__(self, title: str) -> None:
        from rich.console import Console
        from rich.progress import Progress as Bar

        self._bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task(title, total=1.0)
        self._bar.start()
        self._bar.console.show_cursor()  # or a signal that ends the process would leave it hidden

    def show(self, done: float) -> None:
        self._bar.update(self._task, completed=done)

    def clear(self) -> None:
        self._bar.stop()


class _Line:
    """A notebook's output, which needs no widgets."""

    def __init__(self, title: str) -> None:
        self._title, self._text = title, title
        self._output: Any = import_module("IPython.display").display(
            {"text/plain": title}, raw=True, display_id=True
        )

    def show(self, done: float) -> None:
        if (text := f"{self._title}: {min(done, 1):.0%}") != self._text:
            self._text = text
            self._output.update({"text/plain": text}, raw=True)

    def clear(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)
