"""What a store of beliefs must do. It holds bytes, and knows nothing of what they mean."""

from collections.abc import Callable, Collection, Iterable, Iterator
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
PARTS = (SESSION, ASIDE, HISTORY, IDS, COPY, SESSION_COPY)

SHARED = ""  # the user, which no person can be, whose records are about the whole store
LAYOUT = "layout"  # what the bytes of a belief mean, by their tag

Write = tuple[str, str, str, bytes | None]  # a user, a kind, a name, and the record or None


class BeliefStore(Protocol):
    """One thread at a time calls it. `read` may also be called outside a transaction."""

    def transact(self, users: Collection[str], work: Callable[[], Result]) -> Result:
        """Run `work` so that all of its writes happen, or none, however it ends.

        It may write to `users` alone, and no one else does meanwhile. With none, it only reads.
        """

    def read(self, user: str, kind: str, name: str) -> bytes | None: ...

    def read_all(self, user: str, kind: str) -> dict[str, bytes]:
        """A user's records of one kind, by name."""

    def users(self) -> Iterator[str]: ...

    def write(self, erased: Collection[str], records: Iterable[Write]) -> None:
        """Delete all the records of some users. Then set some records, or delete them if None."""

    def scrub(self) -> None:
        """Remove any traces of what was deleted. It is called outside a transaction."""

    def close(self) -> None: ...
