"""Reading an SQLite store of format 1, which had a table for each kind of record."""

import json
import struct
from collections.abc import Iterator
from math import inf
from typing import Any

from usermodel.engine import Moment, from_unversioned, time_of
from usermodel.events.rows.encode import Ranked
from usermodel.tracking.stores.packing import DAMAGE, pack, split, unsealed
from usermodel.tracking.stores.protocol import HISTORY, LAYOUT, SESSION, SHARED, STATE, Write
from usermodel.tracking.stores.sqlite_file import SQLiteFile
from usermodel.tracking.user_state import UserState

_PERSON = struct.Struct("<d?q4d")
_UNCOUNTED = 2**31  # ties were not counted, so a log's are all taken to have been seen


def take_records(file: SQLiteFile) -> Iterator[Write]:
    """Every record in today's form. The old tables are then dropped."""
    for turn, tag, text, retired in file.run("SELECT turn, tag, layout, retired FROM layouts"):
        layout = {"turn": turn, "retired": bool(retired), "text": str(text)}
        yield SHARED, LAYOUT, str(tag), pack(SHARED, LAYOUT, layout)
    query = "SELECT rowid, user, person FROM people WHERE rowid > ? ORDER BY 1 LIMIT 100"
    after = 0
    while rows := file.run(query, after):
        for _, user, person in rows:
            sessions = file.run("SELECT label, frame FROM sessions WHERE user = ?", user)
            history = file.run("SELECT moment FROM history WHERE user = ? ORDER BY turn", user)
            yield from _records_of(str(user), person, sessions, [each for (each,) in history])
        after = max(after + 1, rows[-1][0])
    for table in ("layouts", "people", "sessions", "history"):
        file.run(f"DROP TABLE {table}")


def _records_of(user: str, person: Any, sessions: list[Any], history: list[Any]) -> list[Write]:
    """A damaged record stays so: using it is an error, and its user can be forgotten."""

    def converted(kind: str, name: Any, convert: Any, blob: Any) -> Write:
        try:
            return user, kind, str(name), pack(user, kind, convert(unsealed(blob, "")))
        except DAMAGE:
            return user, kind, str(name), b""

    pauses, kept = [inf], [0]

    def session(body: bytes) -> bytes:
        belief = from_unversioned(split(body, 1)[0])
        pauses.append(time_of(belief))
        return belief

    def state(body: bytes) -> UserState:
        found = _state(body, len(history), min(pauses))
        kept[0] = found.kept
        return found

    records = [converted(SESSION, label, session, blob) for label, blob in sessions]
    records.append(converted(STATE, "", state, person))
    usable = history[len(history) - kept[0] :]  # any earlier ones came before a gap
    return records + [converted(HISTORY, n, _moment, blob) for n, blob in enumerate(usable, 1)]


def _moment(body: bytes) -> Moment:
    head, user, session = split(body, 3)
    same, values, time, told, label, overrides = json.loads(head)
    values = {name: Ranked(*v[1:]) if type(v) is list else v for name, v in values.items()}
    user = from_unversioned(user)
    session = user if same else from_unversioned(session)
    return Moment(values, time, user, session, told, label, overrides)


def _state(body: bytes, moments: int, oldest_pause: float) -> UserState:
    head, belief, moment, label, ids, sketches, tuned = split(body, 7)
    numbers = _PERSON.unpack(head)
    clock, stamped, kept, events = numbers[:4]  # the rest are of an alarm on another scale
    return UserState(
        belief=from_unversioned(belief),
        moment=_moment(unsealed(moment, "")) if moment else None,
        session=label.decode(),
        clock=clock,
        stamped=stamped,
        watch=(events, 0.0, 0.0, 0.0),
        tied=_UNCOUNTED,
        began=-inf,
        ids=ids,
        turn=min(kept, moments),
        kept=min(kept, moments),
        oldest_pause=oldest_pause,
        sketches=sketches,
        tuned=tuned,
    )
