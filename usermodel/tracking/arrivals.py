"""The events of a batch as they come in, and what comes of each."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from usermodel.argument_types import Event
from usermodel.errors import LogError, UserModelError
from usermodel.events.rows.fields import EventReader
from usermodel.results.belief import Belief
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.ids import user_of

# The account, the belief after the event, and whether it counted; or why it was refused.
Outcome: TypeAlias = tuple[str, Belief, bool] | UserModelError


class Arrival(NamedTuple):
    """A time, session or id that is None is the event's own.

    `joins` is None unless it is an `identify` or an `alias`, and then any id that joins the user.
    """

    user: str
    event: Event
    time: Any = None
    session: Any = None
    id: Any = None
    joins: str | None = None


Read: TypeAlias = Callable[[EventReader, list[Any]], list[Arrival | UserModelError]]


def arrivals_of(reader: EventReader, rows: Iterable[Any]) -> list[Arrival | UserModelError]:
    """From rows that name their user, or (user, event) pairs."""
    found: list[Arrival | UserModelError] = []
    for row in rows:
        try:
            if type(row) is dict or isinstance(row, Mapping):
                user, event = reader.user_of_row(row), row
            elif isinstance(row, tuple | list) and len(row) == 2:
                user, event = row
            else:
                raise LogError(
                    "expected a mapping or a (user, event) pair. For a table, use start_from."
                )
            joins = reader.joins(event) if reader.reads_messages else None
            found.append(Arrival(user_of(user), event, None, None, None, joins and user_of(joins)))
        except UserModelError as error:
            found.append(error)
    return found


def embed_ahead(live: EventFilter, arrivals: list[Arrival | UserModelError]) -> None:
    """Give the encoders a batch's texts together, before any store is locked for them."""
    found = []
    for arrival in arrivals:
        with suppress(UserModelError):  # which the event meets again in its turn
            if isinstance(arrival, Arrival):
                found.append(live.reader.read(arrival.event)[0])
    for name, encoder in live.coder.encoders.items():
        encoder.embed([text for each in found if isinstance(text := each.get(name), str)])
