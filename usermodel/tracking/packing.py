"""People and moments as the blobs of a store: a checksum, the parts' lengths, and the parts."""

import json
import struct
import zlib
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

from usermodel.errors import StoreError
from usermodel.events.coding import RANKED
from usermodel.events.values import as_python, is_empty, list_as_text
from usermodel.tracking.person import Moment, Person

_PERSON = struct.Struct("<d?q4d")


def plain(value: Any) -> Any:
    """An event's value as JSON can hold it, to be read back as the same evidence."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if type(value) is list:
        return value if value[:1] == [RANKED] else list_as_text(value)
    if is_empty(value):
        return None
    value = as_python(value)
    return value if type(value) in (str, int, float, bool) else str(value)


def pack(*parts: bytes) -> bytes:
    body = b"".join([struct.pack(f"<{len(parts)}I", *map(len, parts)), *parts])
    return zlib.crc32(body).to_bytes(4) + body


def unpack(blob: Any, count: int) -> list[bytes]:
    if not isinstance(blob, bytes) or len(blob) < 8 or blob[:4] != zlib.crc32(blob[4:]).to_bytes(4):
        raise StoreError("this user's stored beliefs are damaged. Restore them, or forget them.")
    ends = accumulate(struct.unpack_from(f"<{count}I", blob, 4), initial=4 + 4 * count)
    return [blob[low:high] for low, high in pairwise(ends)]


def pack_moment(moment: Moment) -> bytes:
    same = moment.user is moment.session
    head = [same, moment.values, moment.time, moment.told, moment.label, moment.overrides]
    return pack(json.dumps(head).encode(), moment.user, b"" if same else moment.session)


def unpack_moment(blob: bytes) -> Moment:
    head, user, session = unpack(blob, 3)
    same, values, time, *rest = json.loads(head.decode())
    return Moment(values, time, user, user if same else session, *rest)


def pack_person(person: Person) -> bytes:
    head = _PERSON.pack(person.clock, person.stamped, person.kept, *person.habit)
    moment = pack_moment(person.moment) if person.moment else b""
    session = person.session.encode()
    return pack(head, person.frame, moment, session, person.ids, person.sketches, person.tuned)


def unpack_person(blob: bytes) -> Person:
    head, frame, moment, session, ids, sketches, tuned = unpack(blob, 7)
    numbers, last = _PERSON.unpack(head), unpack_moment(moment) if moment else None
    clock, stamped, kept = numbers[:3]
    return Person(
        frame, last, session.decode(), clock, stamped, ids, numbers[3:], kept, sketches, tuned
    )
