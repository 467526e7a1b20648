"""Records as bytes: a checksum, the lengths of some fields, and the fields."""

import json
import struct
from collections.abc import Callable
from functools import cache
from math import isfinite
from typing import Any
from zlib import crc32

from usermodel.engine import Moment
from usermodel.events.rows.encode import Ranked
from usermodel.tracking.calibration import check_sketches
from usermodel.tracking.stores.protocol import ASIDE, HISTORY, LAYOUT, SESSION, STATE
from usermodel.tracking.user_state import UserState

_NUMBERS = struct.Struct("<d?4dQdQQQd?")
CheckBelief = Callable[[bytes], None]


def join(*fields: bytes) -> bytes:
    return _lengths(len(fields)).pack(*map(len, fields)) + b"".join(fields)


def split(joined: bytes, count: int) -> list[bytes]:
    fields, end = [], 4 * count
    for length in _lengths(count).unpack_from(joined):
        fields.append(joined[end : end + length] if length else b"")
        end += length
    return fields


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
    return sealed(json.dumps(record).encode() if kind == LAYOUT else record, user)


def unpack(user: str, kind: str, record: bytes, check_belief: CheckBelief) -> Any:
    """The record as an object. A damaged one raises one of `DAMAGE`."""
    body = unsealed(record, user)
    if kind == STATE:
        return _unpack_state(body, check_belief)
    if kind == HISTORY:
        return _unpack_moment(body, check_belief)
    if kind in (SESSION, ASIDE):
        check_belief(body)
    return json.loads(body) if kind == LAYOUT else body


DAMAGE = (ValueError, TypeError, AttributeError, RecursionError, struct.error)


def _pack_moment(moment: Moment) -> bytes:
    values, time, user, session, *rest, _ = moment
    head = json.dumps([user is session, values, time, *rest])  # only a ranked number is a list
    return join(head.encode(), user, b"" if user is session else session)


def _unpack_moment(body: bytes, check_belief: CheckBelief) -> Moment:
    head, user, session = split(body, 3)
    same, values, time, *rest = json.loads(head.decode())
    values = {name: Ranked(*each) if type(each) is list else each for name, each in values.items()}
    moment = Moment(values, float(time), user, user if same else session, *rest)
    if not (isfinite(moment.time) and type(moment.label) is str):
        raise ValueError("The moment has no time or no label.")
    check_belief(user)
    check_belief(session)
    return moment


def _pack_state(state: UserState) -> bytes:
    numbers = _NUMBERS.pack(
        state.clock,
        state.stamped,
        *state.habit,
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
    )


def _unpack_state(body: bytes, check_belief: CheckBelief) -> UserState:
    head, belief, moment, label, ids, told, sketches, tuned, marks = split(body, 9)
    numbers = _NUMBERS.unpack(head)
    (clock, stamped), habit = numbers[:2], numbers[2:6]
    tied, began, id_buckets, turn, kept, oldest_pause, detached = numbers[6:]
    if not (isfinite(sum(habit)) and 0 <= habit[0] < 2**53 and clock < 1e12) or len(ids) % 8:
        raise ValueError("The state's numbers are out of range.")
    check_belief(belief)
    if sketches:
        check_sketches(sketches)
    return UserState(
        belief,
        _unpack_moment(moment, check_belief) if moment else None,
        label.decode(),
        clock,
        stamped,
        habit,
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
    )
