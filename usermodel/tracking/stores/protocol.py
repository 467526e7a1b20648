"""What a store of beliefs must do. It holds bytes, and knows nothing of what they mean."""

from collections.abc import Callable, Collection, Iterable
from typing import Protocol, TypeVar

Result = TypeVar("Result")

# A record is known by its user, its kind and its name. A user is known if they have a state.
STATE = "state"  # one a user, with an empty name
SESSION = "session"  # the last belief of a paused session, by its label
ASIDE = "aside"  # the last belief of events that came too late for their session, by its label
HISTORY = "history"  # a kept moment, by its turn
IDS = "ids"  # a bucket of event ids, by its number
COPY = "copy"  # the last beliefs of paused copies, by their key and their loose name
SESSION_COPY = "session copy"  # the same for those that last a session, also by its label
JOINED = "joined"  # of an id that has no state: the accounts that it has joined; an empty name
ALIAS = "alias"  # when another id joined this account, by that id
PARTS = (SESSION, ASIDE, HISTORY, IDS, COPY, SESSION_COPY, JOINED, ALIAS)

SHARED = ""  # the user, which no person can be, whose records are about the whole store
LAYOUT = "layout"  # what the bytes of a belief mean, by their tag

Write = tuple[str, str, str, bytes | None]  # a user, a kind, a name, and the record or None


class Transaction(Protocol):
    """A view of the records in which no other transaction is half done."""

    def read(self, user: str, kind: str, name: str) -> bytes | None: ...

    def read_all(self, user: str, kind: str) -> dict[str, bytes]:
        """A user's records of one kind, by name."""

    def write(self, erased: Collection[str], records: Iterable[Write]) -> None:
        """Delete all the records of some users. Then set some records, or delete them if None.

        It is called at most once, after every read, and all of it must happen or none.
        """


class Store(Protocol):
    """A tracker calls it from one thread at a time.

    It may also have `scrub()`, which is called after users are erased, to remove their traces.
    """

    def transact(self, users: Collection[str], work: Callable[[Transaction], Result]) -> Result:
        """Return `work(transaction)`, which writes only to `users`, while no one else does.

        With no users, it only reads. `work` may be run again if its writes did not happen.
        """

    def users(self) -> Iterable[str]:
        """Everyone who has a record of the kind "state". Some may be erased between two items."""
