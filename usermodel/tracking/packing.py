"""People and moments as the blobs of a store: a checksum, a JSON head, and then frames."""

import json
import struct
import zlib
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from usermodel.errors import StoreError
from usermodel.events.values import is_empty
from usermodel.tracking.person import Moment, Person

_WORD = struct.Struct("<I")


def plain(value: Any) -> Any:
    """An event's value as JSON can hold it, to be read back as the same evidence."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if is_empty(value):
        return None
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if type(value) in (str, int, float, bool) else str(value)


def pack(head: Any, parts: Sequence[bytes]) -> bytes:
    text = json.dumps([head, [len(part) for part in parts]]).encode()
    body = b"".join([_WORD.pack(len(text)), text, *parts])
    return _WORD.pack(zlib.crc32(body)) + body


def unpack(blob: Any) -> tuple[Any, list[bytes]]:
    if not isinstance(blob, bytes) or blob[:4] != _WORD.pack(zlib.crc32(blob[4:])) or len(blob) < 8:
        raise StoreError(
            "the beliefs stored for this user are damaged. Restore them, or forget them."
        )
    start = 8 + _WORD.unpack_from(blob, 4)[0]
    head, sizes = json.loads(blob[8:start].decode())
    return head, [blob[low:high] for low, high in pairwise(accumulate(sizes, initial=start))]


def pack_moment(moment: Moment) -> bytes:
    same = moment.user is moment.session
    head = [plain(moment.values), moment.time, moment.told, moment.label, moment.overrides]
    return pack(head, [moment.user] if same else [moment.user, moment.session])


def unpack_moment(blob: bytes) -> Moment:
    (values, time, *rest), frames = unpack(blob)
    return Moment(values, time, frames[0], frames[-1], *rest)


def pack_person(person: Person) -> bytes:
    head = [person.session, person.clock, person.stamped, person.habit]
    moment = pack_moment(person.moment) if person.moment else b""
    return pack(head, [person.frame, moment, person.ids])


def unpack_person(blob: bytes) -> Person:
    (session, clock, stamped, habit), (frame, moment, ids) = unpack(blob)
    return Person(
        frame, unpack_moment(moment) if moment else None, session, clock, stamped, ids, tuple(habit)
    )
