"""Remembering a user's event ids, so that a retried event counts once.

The latest digests are in the user's state. Earlier ones are spread over buckets by their value, so
that looking one up reads a few kilobytes.
"""

from dataclasses import replace

import numpy as np

from usermodel.tracking.stores.protocol import IDS
from usermodel.tracking.stores.records import Parts, Records
from usermodel.tracking.user_state import UserState

HORIZON = 10_000  # later events of the user, from the end of the call that brought an id
RECENT_BYTES = 8 * 128
_PER_BUCKET = 400
_ENTRY = np.dtype([("digest", "<u8"), ("until", "<u4")])


def has_counted(records: Records, user: str, state: UserState, digest: bytes) -> bool:
    if digest in state.ids:
        return True
    if not state.id_buckets:
        return False
    bucket = int.from_bytes(digest, "little") % state.id_buckets
    return digest in (records.part(user, IDS, str(bucket)) or b"")


def all_digests(records: Records, user: str, state: UserState) -> bytes:
    return _entries(records, user, state)["digest"].tobytes() + state.ids


def _entries(records: Records, user: str, state: UserState) -> np.ndarray:
    buckets = records.parts(user, IDS) if state.id_buckets else {}
    return np.frombuffer(b"".join(buckets[name] for name in sorted(buckets)), _ENTRY)


def spill(records: Records, user: str, state: UserState, parts: Parts) -> None:
    """Move the recent digests of a state that is not yet stored into buckets, if they are many."""
    if len(state.ids) <= RECENT_BYTES:
        return
    recent, earlier = np.empty(len(state.ids) // 8, _ENTRY), _entries(records, user, state)
    recent["digest"] = np.frombuffer(state.ids, "<u8")
    recent["until"] = min(state.events + HORIZON, 2**32 - 1)
    entries = np.concatenate([earlier[earlier["until"] >= min(state.events, 2**32 - 1)], recent])
    count = -(-len(entries) // _PER_BUCKET)
    numbers = (entries["digest"] % np.uint64(count)).astype(np.int64)
    cuts = np.cumsum(np.bincount(numbers, minlength=count))[:-1]
    buckets = np.split(entries[np.argsort(numbers, kind="stable")], cuts)
    parts[user, IDS] = dict.fromkeys(map(str, range(state.id_buckets)))
    parts[user, IDS] |= {str(number): each.tobytes() for number, each in enumerate(buckets)}
    state.ids, state.id_buckets = b"", count


class BatchIds:
    """The ids that one call brings. They are remembered at its end, however many they are."""

    def __init__(self, records: Records) -> None:
        self._records, self._digests = records, dict[str, dict[bytes, None]]()

    def has(self, user: str, digest: bytes) -> bool:
        return digest in self._digests.get(user, ())

    def add(self, user: str, *digests: bytes) -> None:
        self._digests.setdefault(user, {}).update(dict.fromkeys(digests))

    def remember(self, *users: str) -> None:
        """Put the ids of these users, or by default of all, in their records."""
        for user in users or list(self._digests):
            if (digests := self._digests.pop(user, None)) and (state := self._records.get(user)):
                state, parts = replace(state, ids=state.ids + b"".join(digests)), Parts()
                spill(self._records, user, state, parts)
                self._records.commit({user: state}, parts)
