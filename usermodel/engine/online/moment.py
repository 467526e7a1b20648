"""An event with the beliefs that it followed."""

from typing import Any, NamedTuple, Protocol


class Copy(NamedTuple):
    """Which of a user's copies. An empty `name` is none, and `session` is None if it lasts on."""

    key: str
    session: str | None
    name: str


class Side(NamedTuple):
    """A branch of an event that names several copies, with its own `value` of one `key`."""

    key: str
    value: str
    named: tuple[Copy, ...]
    copies: tuple[bytes, ...]


class Moment(NamedTuple):
    """An event with the beliefs that it followed, so that it can be run again in other ways.

    `values` are by variable. `user` and `session` are the beliefs at the two previous events, as
    `OnlineFilter.sources` gives them. `copies` has the belief at the last event of the copy that
    it names, for each of the structure's `copies`: empty if there is none, and the very object
    `user` if that is the event. With no `copies`, it goes on with those of the user's last event.
    `named` says which copies those are. Both are of its main branch, if it also has `sides`.
    """

    values: dict[str, Any]
    time: float
    user: bytes
    session: bytes
    told: bool = False  # it brings facts, and no variable steps at it
    label: str = ""  # of its session
    overrides: bool = False  # its facts replace what was believed
    clock: float = float("-inf")  # if it came late, the time that its user had reached
    detaches: bool = False  # it came late, and is not of its user's latest session
    aside: bool = False  # it came too late to inform any but the unchanging variables
    pooled: bool = False  # evidence from elsewhere has joined its belief since
    unseen: bool = False  # it is only being predicted
    muted: tuple[str, int] | None = None  # a variable, and which of its terms to leave out
    copies: tuple[bytes, ...] = ()
    named: tuple[Copy, ...] = ()
    sides: tuple[Side, ...] = ()
    waited: float = 0.0  # the log-likelihood of the waits that it closed

    @property
    def sources(self) -> tuple[bytes, ...]:
        """The beliefs that it follows, by age from the user's on."""
        return self.user, self.session, *self.copies

    @property
    def is_late(self) -> bool:
        return self.aside or self.clock > self.time

    def naming(
        self, copies: tuple[bytes, ...], named: tuple[Copy, ...], sides: tuple[Side, ...]
    ) -> "Moment":
        """The moment with these copies, at less cost than by `_replace`."""
        return Moment._make((*self[:_OF_COPIES], copies, named, sides, self.waited))

    def branches(self) -> list["Moment"]:
        """A moment for each branch. The last is the main one."""
        main, found = self._replace(sides=()), []
        for key, value, named, copies in self.sides:
            values = self.values | {key: value} if key in self.values else self.values
            found.append(main._replace(values=values, named=named, copies=copies))
        return [*found, main]


_OF_COPIES = Moment._fields.index("copies")


class Snapshot(Protocol):
    """A belief, with the moment that led to it if some question needs that."""

    @property
    def belief(self) -> bytes: ...
    @property
    def moment(self) -> Moment | None: ...
