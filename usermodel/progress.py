"""A progress bar on a terminal, for work that turns out to be long."""

import sys
import time
from threading import Lock
from typing import Any

_PATIENCE = 1.0  # seconds before a bar appears

# A bar stands in for `sys.stderr` while it shows. Two that overlapped would not put it back.
_TERMINAL = Lock()


class Progress:
    """Call it with each share of the work as that is done. Off a terminal it does nothing."""

    def __init__(self, title: str) -> None:
        self.title, self.done, self._bar = title, 0.0, None
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + _PATIENCE if on_terminal else float("inf")

    def __enter__(self) -> "Progress":
        return self

    def __call__(self, share: float) -> None:
        self.done += share
        if self._bar is None and time.monotonic() > self._due and _TERMINAL.acquire(False):
            self._bar = self._start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self.done)

    def _start(self) -> Any:
        from rich.console import Console
        from rich.progress import Progress as Bar

        bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task(self.title, total=1.0)
        bar.start()
        bar.console.show_cursor()  # or a signal that ends the process would leave it hidden
        return bar

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            _TERMINAL.release()
