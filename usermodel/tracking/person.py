"""What a tracker holds on one person."""

from dataclasses import dataclass
from typing import NamedTuple

from usermodel.events.event import Values

Habit = tuple[float, float, float, float]  # as `surprise.noted` keeps it
NO_HABIT = (0.0, 0.0, 0.0, 0.0)


class Moment(NamedTuple):
    """An event with the frames that it followed, so that it can be run again in other ways.

    A `told` moment brings facts, and no variable steps at it. If it `overrides`, its facts
    replace what was believed.
    """

    values: Values
    time: float
    user: bytes
    session: bytes
    told: bool = False
    label: str = ""  # of its session
    overrides: bool = False
    unseen: bool = False  # an event that is only being predicted


@dataclass(slots=True)
class Person:
    """The latest frame and what goes with it. It is replaced, never changed.

    `moment` led to the frame, and is kept only where the frame cannot answer every question.
    `clock` is the latest event's time, and `stamped` says whether the tracker's own clock gave it.
    `ids` are digests of the latest event ids. `kept` counts the latest moments that went into
    the history. `sketches` and `tuned` are what was calibrated and adapted to this person.
    """

    frame: bytes = b""
    moment: Moment | None = None
    session: str = ""
    clock: float = float("-inf")
    stamped: bool = True
    ids: bytes = b""
    habit: Habit = NO_HABIT
    kept: int = 0
    sketches: bytes = b""
    tuned: bytes = b""


NOBODY = Person()
