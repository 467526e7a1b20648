"""From a command's words to networks and clients. Imports wait, so that help is quick."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import usermodel as um

Given = dict[str, Any]


def log_keys(reading: Given) -> Given:
    """One `--user` is a name, and several are a list."""
    users = reading.get("user", ())
    return reading | ({"user": users[0]} if len(users) == 1 else {})


def network_of(source: str, reading: Given, log: str | None = None) -> Any:
    """A network, or that of an affect model for the one context in `log`, or else its latest."""
    loaded: Any = um.load(source)
    if isinstance(loaded, um.Network):
        return loaded.with_log(**log_keys(reading))
    if not hasattr(loaded, "reading"):
        raise um.UserModelError(f"{source} is a {type(loaded).__name__.lower()}, not a network.")
    if log is None:
        return loaded.network.with_log(**log_keys(reading))
    if log == "-":
        raise um.UserModelError("An affect model reads a file. Use `usermodel predict` in a pipe.")
    loaded.log |= log_keys(reading)
    return loaded.reading(log)


@contextmanager
def running_with(running: Given, facts: Given) -> Iterator[Given]:
    """The keyword arguments of `replay`, `fit` and `evaluate`, with any client asked for."""
    from usermodel.workers import connect

    options = running | facts
    address = options.pop("scheduler", None)
    with connect(address) if address else nullcontext() as client:
        yield options | {"client": client}
