"""Records as bytes: a checksum, the lengths of some fields, and the fields."""

import json
import struct
from collections.abc import Iterable
from functools import cache
from math import isfinite
from typing import Any, Protocol
from zlib import crc32

from usermodel.engine import Copy, Moment, Side
from usermodel.events.rows.encode import Ranked
from usermodel.tracking.calibration import check_sketches
from usermodel.tracking.stores.protocol import (
    ALIAS,
    ASIDE,
    COPY,
    HISTORY,
    JOINED,
    LAYOUT,
    SESSION,
    SESSION_COPY,
    STATE,
)
from usermodel.tracking.user_state import NONE_NAMED, Branch, Named, UserState, Waiting

_NUMBERS = struct.Struct("<d?4dQdQQQd?")
_AS_JSON = LAYOUT, JOINED, ALIAS
_COUNT = struct.Struct("<I")
_OF_COPIES = Moment._fields.index("copies")  # where the fields begin that most networks lack


class CheckBelief(Protocol):
    def __call__(self, belief: bytes, bare: bool = False) -> None: ...


def join(*fields: bytes) -> bytes:
    return _lengths(len(fields)).pack(*map(len, fields)) + b"".join(fields)


def split(joined: bytes, count: int) -> list[bytes]:
    fields, end = [], 4 * count
    for length in _lengths(count).unpack_from(joined):
        fields.append(joined[end : end + length] if length else b"")
        end += length
    return fields


def _join_any(*fields: bytes) -> bytes:
    return _COUNT.pack(len(fields)) + join(*fields)


def _split_any(joined: bytes) -> list[bytes]:
    return split(joined[_COUNT.size :], _COUNT.unpack_from(joined)[0])


@cache
def _lengths(count: int) -> struct.Struct:
    return struct.Struct(f"<{count}I")


def sealed(body: bytes, owner: str) -> bytes:
    """The body after a checksum, which also covers whose record it is."""
    return crc32(body, crc32(owner.encode())).to_bytes(4) + body


def unsealed(record: bytes, owner: str) -> bytes:
    if record[:4] != crc32(body := record[4:], crc32(owner.encode())).to_bytes(4):
        raise ValueError("The checksum is wrong.")
    return body


def pack(user: str, kind: str, record: Any) -> bytes:
    if kind == STATE:
        return sealed(_pack_state(record), user)
    if kind == HISTORY:
        return sealed(_pack_moment(record), user)
    if kind in (COPY, SESSION_COPY):
        return sealed(_join_any(*map(str.encode, record), *record.values()), user)
    return sealed(json.dumps(record).encode() if kind in _AS_JSON else record, user)


def unpack(user: str, kind: str, record: bytes, check_belief: CheckBelief) -> Any:
    """The record as an object. A damaged one raises one of `DAMAGE`."""
    body = unsealed(record, user)
    if kind == STATE:
        return _unpack_state(body, check_belief)
    if kind == HISTORY:
        return _unpack_moment(body, check_belief)
    if kind in (COPY, SESSION_COPY):
        fields = _split_any(body)
        names, beliefs = fields[: len(fields) // 2], fields[len(fields) // 2 :]
        for belief in beliefs:
            check_belief(belief, bare=True)
        return dict(zip(map(bytes.decode, names), beliefs, strict=True))
    if kind in (SESSION, ASIDE):
        check_belief(body)
    return json.loads(body) if kind in _AS_JSON else body


DAMAGE = (ValueError, TypeError, IndexError, AttributeError, RecursionError, struct.error)


def _pack_moment(moment: Moment) -> bytes:
    (values, time, user, session), rest = moment[:4], moment[4:_OF_COPIES]
    head = json.dumps([user is session, values, time, *rest])  # only a ranked number is a list
    copies = _pack_copies(moment) if moment.copies or moment.waited else b""
    return join(head.encode(), user, b"" if user is session else session, copies)


def _pack_copies(moment: Moment) -> bytes:
    """Each source is given by its place among the beliefs, or by -1 if it is the user's."""
    beliefs: dict[bytes, int] = {}

    def places(sources: tuple[bytes, ...]) -> list[int]:
        return [-1 if b is moment.user else beliefs.setdefault(b, len(beliefs)) for b in sources]

    sides = [(*side[:-1], places(side.copies)) for side in moment.sides]
    head = json.dumps([places(moment.copies), moment.named, sides, moment.waited])
    return _join_any(head.encode(), *beliefs)


def _with_copies(moment: Moment, body: bytes, check_belief: CheckBelief) -> Moment:
    head, *beliefs = _split_any(body)
    for belief in beliefs:
        check_belief(belief, bare=True)
    source, (places, named, sides, waited) = [*beliefs, moment.user].__getitem__, _loads(head)
    return moment._replace(
        copies=tuple(map(source, places)),
        named=_copies(named),
        sides=tuple(
            Side(key, value, _copies(own), tuple(map(source, at))) for key, value, own, at in sides
        ),
        waited=float(waited),
    )


def _loads(head: bytes) -> Any:
    return json.loads(head.decode())


def _copies(listed: Iterable[Any]) -> tuple[Copy, ...]:
    return tuple(map(Copy._make, listed))


def _pack_named(state: UserState) -> bytes:
    copies, sides, paused, revision = state.named
    session, waiting = state.waiting or (None, ())
    branches = (*sides, *waiting)
    head = json.dumps([copies, paused, len(sides), session, *(each.copies for each in branches)])
    return _join_any(head.encode(), revision, *(each.belief for each in branches))


def _unpack_named(body: bytes, check_belief: CheckBelief) -> tuple[Named, Waiting | None]:
    head, revision, *beliefs = _split_any(body)
    copies, paused, sides, session, *named = _loads(head)
    for belief in beliefs:
        check_belief(belief)
    branches = tuple(map(Branch, map(_copies, named), beliefs))
    waiting = Waiting(session, branches[sides:]) if branches[sides:] else None
    return Named(_copies(copies), branches[:sides], paused, revision), waiting


def _unpack_moment(body: bytes, check_belief: CheckBelief) -> Moment:
    head, user, session, copies = split(body, 4)
    same, values, time, *rest = json.loads(head.decode())
    values = {name: Ranked(*each) if type(each) is list else each for name, each in values.items()}
    moment = Moment(values, float(time), user, user if same else session, *rest)
    if not (isfinite(moment.time) and type(moment.label) is str):
        raise ValueError("The moment has no time or no label.")
    check_belief(user)
    check_belief(session)
    return _with_copies(moment, copies, check_belief) if copies else moment


def _pack_state(state: UserState) -> bytes:
    numbers = _NUMBERS.pack(
        state.clock,
        state.stamped,
        *state.watch,
        state.tied,
        state.began,
        state.id_buckets,
        state.turn,
        state.kept,
        state.oldest_pause,
        state.detached,
    )
    moment = _pack_moment(state.moment) if state.moment else b""
    told = json.dumps(state.told).encode() if state.told else b""
    label = state.session.encode()
    return join(
        numbers,
        state.belief,
        moment,
        label,
        state.ids,
        told,
        state.sketches,
        state.tuned,
        state.marks,
        _pack_named(state) if state.waiting or state.named != NONE_NAMED else b"",
    )


def _unpack_state(body: bytes, check_belief: CheckBelief) -> UserState:
    head, belief, moment, label, ids, told, sketches, tuned, marks, named = split(body, 10)
    numbers = _NUMBERS.unpack(head)
    (clock, stamped), watch = numbers[:2], numbers[2:6]
    tied, began, id_buckets, turn, kept, oldest_pause, detached = numbers[6:]
    if not (isfinite(sum(watch)) and 0 <= watch[0] < 2**53 and clock < 1e12) or len(ids) % 8:
        raise ValueError("The state's numbers are out of range.")
    check_belief(belief)
    if sketches:
        check_sketches(sketches)
    latest, waiting = _unpack_named(named, check_belief) if named else (NONE_NAMED, None)
    return UserState(
        belief,
        _unpack_moment(moment, check_belief) if moment else None,
        label.decode(),
        clock,
        stamped,
        watch,
        tied,
        marks,
        began,
        ids,
        id_buckets,
        turn,
        kept,
        oldest_pause,
        detached,
        tuple(map(tuple, json.loads(told))) if told else (),
        sketches,
        tuned,
        latest,
        waiting,
    )
