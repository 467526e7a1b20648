"""What a tracker reads and writes of a user at every event."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from usermodel.engine import Copy, Moment

# The events so far, the alarm's odds after the latest and before it, and the latest one's surprise.
Watch = tuple[float, float, float, float]
NO_WATCH = (0.0, 0.0, 0.0, 0.0)


class Branch(NamedTuple):
    """The copies that a branch of an event named, and its belief."""

    copies: tuple[Copy, ...]
    belief: bytes


class Named(NamedTuple):
    """The copies that a state's belief is about, and its event's side branches."""

    copies: tuple[Copy, ...] = ()
    sides: tuple[Branch, ...] = ()
    paused: bool = False  # their records have newer beliefs than the state
    revision: bytes = b""  # of the user's records of copies; empty if there are none


class Waiting(NamedTuple):
    """The event whose waits are open. Its `session` is None if that has ended."""

    session: str | None
    branches: tuple[Branch, ...]


NONE_NAMED = Named()


@dataclass(slots=True)
class UserState:
    """The latest belief and what goes with it. Once it is stored, it is never changed.

    What grows with a user's life is kept apart, in records that are read singly.
    """

    belief: bytes = b""
    moment: Moment | None = None  # what led to the belief, if some question needs that
    session: str = ""  # the label of the latest session
    clock: float = -inf  # the latest event's time
    stamped: bool = True  # whether the tracker's own clock gave that
    watch: Watch = NO_WATCH
    tied: int = 0  # the events at the time `clock`
    marks: bytes = b""  # of those events, as far as `ties` keeps them
    began: float = inf  # the first event's time
    ids: bytes = b""  # digests of the latest event ids
    id_buckets: int = 0  # the records that hold earlier ones
    turn: int = 0  # the number of the last moment in the history
    kept: int = 0  # the moments in the history
    oldest_pause: float = inf  # no paused session is older
    detached: bool = False  # the belief is of a late event, and the latest session is paused
    told: tuple[tuple[str, float], ...] = ()  # when each lasting variable was last stated
    sketches: bytes = b""  # what was calibrated to this user
    tuned: bytes = b""  # what was adapted to this user
    named: Named = NONE_NAMED
    waiting: Waiting | None = None  # if a fact or a late event has moved the belief on from it

    def after(
        self,
        belief: bytes,
        clock: float,
        stamped: bool,
        watch: Watch,
        tied: int,
        marks: bytes,
        first: float,
    ) -> "UserState":
        """The state after usual events in its session, the `first` of them at that time."""
        return UserState(
            belief,
            None,
            self.session,
            clock,
            stamped,
            watch,
            tied,
            marks,
            self.began if self.began < first else first,
            self.ids,
            self.id_buckets,
            self.turn,
            0,
            self.oldest_pause,
            False,
            self.told,
            self.sketches,
        )

    @property
    def events(self) -> int:
        """How many events have counted."""
        return int(self.watch[0])


NOBODY = UserState()
