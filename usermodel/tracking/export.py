"""All that is held on one person, as plain data."""

from typing import Any

from usermodel.engine import Moment, time_of
from usermodel.events.rows.encode import raw
from usermodel.tracking import archive, event_ids, history
from usermodel.tracking.calibration import described
from usermodel.tracking.copies import held_copies
from usermodel.tracking.event_filter import EventFilter
from usermodel.tracking.personal import read_patch
from usermodel.tracking.stores.protocol import ALIAS, ASIDE, SESSION
from usermodel.tracking.stores.records import Records
from usermodel.tracking.user_state import UserState


def held_on(records: Records, live: EventFilter, user: str, state: UserState) -> dict[str, Any]:
    describe = live.migrations.describe

    def event_of(moment: Moment) -> dict[str, Any]:
        sources = dict.fromkeys(b for each in moment.branches() for b in each.sources if b)
        return {
            "time": moment.time,
            "session": moment.label,
            "told": moment.told,
            "values": {name: raw(value) for name, value in moment.values.items()},
            "followed": list(map(describe, sources)),
        }

    def by_time(beliefs: dict[str, bytes]) -> dict[str, Any]:
        order = sorted((time_of(belief), label) for label, belief in beliefs.items() if belief)
        return {label: describe(beliefs[label]) for _, label in order}

    copies: dict[str, Any] = {}
    session_copies: dict[str, Any] = {}
    for (key, label, name), belief in held_copies(records, user, state).items():
        into = copies if label is None else session_copies.setdefault(label, {})
        into.setdefault(key, {})[name] = describe(belief)
    waiting = state.waiting.branches if state.waiting else ()
    digests = event_ids.all_digests(records, user, state)
    return {
        "events": state.events,
        "time": time_of(state.belief) if state.belief else None,
        "session": state.session,
        "sessions": by_time({state.session: state.belief} | records.parts(user, SESSION)),
        "late_sessions": by_time(records.parts(user, ASIDE)),
        "copies": copies,
        "session_copies": session_copies,
        "waiting": [describe(branch.belief) for branch in waiting],
        "told": dict(state.told),
        "last_event": event_of(state.moment) if state.moment else None,
        "history": [event_of(moment) for moment in history.moments_of(records, user, state)],
        "calibration": described(state.sketches, list(live.network.variables)),
        "adapted": read_patch(state.tuned),
        "event_id_digests": [digests[at : at + 8].hex() for at in range(0, len(digests), 8)],
        "surprise": dict(
            zip(("events", "odds", "odds_before", "latest"), state.watch, strict=True)
        ),
        "aliases": sorted(records.parts(user, ALIAS)),
        "archive": archive.as_text(records, user, state),
    }
