"""Taking a user's latest event back from a tracker."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from usermodel.results.belief import Belief
from usermodel.tracking.ids import user_of
from usermodel.tracking.stores.records import Parts, Records, Staged
from usermodel.tracking.tracker import Tracker
from usermodel.tracking.user_state import UserState


class Receipt(NamedTuple):
    """The records that an event changed, as they were before it; and the state after it."""

    user: str
    before: UserState | None
    parts: Parts
    after: UserState | None


def observe(
    tracker: Tracker, user: Any, event: Mapping[str, Any], session: str
) -> tuple[Belief, Receipt]:
    def work(records: Records) -> tuple[Belief, Receipt]:
        staged = Staged(records)
        belief = tracker._observe(staged, user, event, None, session, None)
        before = records.get(user)
        parts = {
            key: {name: records.part(*key, name) for name in names}
            for key, names in staged.changed.items()
        }
        staged.flush()
        return belief, Receipt(user, before, parts, records.get(user))

    return tracker._write([user := user_of(user)], work)


def retract(tracker: Tracker, receipt: Receipt) -> None:
    """Put back what was held, unless that would undo a later change too, such as `forget`."""
    user, before, parts, after = receipt

    def work(records: Records) -> None:
        if records.get(user) != after:
            return
        if before is None:
            records.commit({}, {}, [user])
        else:
            records.commit({user: before}, parts)

    tracker._write([user], work)
