"""The errors that users meet, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any


class UserModelError(ValueError):
    """Bad input. The message says where, what, and how to mend it."""


class UnknownVariableError(UserModelError, KeyError):
    """A belief has no probabilities under this name."""

    __str__ = ValueError.__str__  # a KeyError would put its message in quotes


class NetworkError(UserModelError):
    """A network, or its file, is not valid."""


class LogError(UserModelError):
    """A log or an event cannot be read. If some rows are at fault, `rows` has their positions."""

    rows: Any = None
    problem = ""


class ImpossibleEventError(LogError):
    """An event has probability zero under the network."""


class StoreError(UserModelError):
    """Held beliefs cannot be opened, read or written, or do not suit the network."""


class UnavailableError(StoreError):
    """The store failed, and not just one user's beliefs. The call may succeed later."""


class TooLargeError(UserModelError):
    """The work would pass a stated limit."""


def quote(value: object, limit: int = 60) -> str:
    """A user's value in quotes, on one line, cut short if it is long."""
    try:
        text = str(value)
    except (ValueError, RecursionError):  # a number or a nest too large for Python to write
        text = f"<{type(value).__name__}>"
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:limit])
    return f'"{shown}{"..." if len(text) > limit else ""}"'


def listing(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, quoted and separated by commas."""
    first = [quote(name) for name in islice(names, limit + 1)]
    return ", ".join(first[:limit] + ["..."] * (len(first) > limit))


def suggest(wrong: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists the choices."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(quote(wrong, 100)[1:-1].casefold(), folded, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {quote(folded[nearest[0]])}?"
    return f"Choose from {listing(folded.values())}." if folded else "There are none."


def check_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse an option whose value is not one of its choices."""
    if value not in (choices := tuple(choices)):
        raise UserModelError(f"{option} cannot be {quote(value)}. {suggest(value, choices)}")


def check_count(option: str, value: object, least: int = 1) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if not hasattr(value, "__index__") or value.__index__() < least:
        raise UserModelError(
            f"{option} must be a whole number of at least {least}, not {quote(value)}."
        )
