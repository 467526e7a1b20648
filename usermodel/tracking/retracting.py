"""Taking a user's latest events back from a tracker."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from usermodel.results.belief import Belief
from usermodel.tracking.ids import user_of
from usermodel.tracking.person import Moment, Person
from usermodel.tracking.tracker import Tracker


class Receipt(NamedTuple):
    """All that a tracker held on a user before an event, and the person after it."""

    user: str
    before: Person | None
    paused: dict[str, bytes]
    history: list[Moment]
    after: Person | None


def observe(
    tracker: Tracker, user: Any, event: Mapping[str, Any], session: str
) -> tuple[Belief, Receipt]:
    people, user = tracker._people, user_of(user)
    with people.writing:
        held = people.get(user), people.all_paused(user), people.history(user)
        belief = tracker.observe(user, event, session=session)
        return belief, Receipt(user, *held, people.get(user))


def retract(tracker: Tracker, receipt: Receipt) -> None:
    """Put back what was held, unless that would undo a later change too, such as `forget`."""
    people, (user, before, paused, history, after) = tracker._people, receipt
    with people.writing:
        if people.get(user) != after:
            return
        people.erase(user)
        if before is not None:
            people[user] = before
            for label, frame in paused.items():
                people.switch(user, label, frame, before.session, float("-inf"))
            for moment in history:
                people.remember(user, moment, len(history))
