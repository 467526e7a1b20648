"""Reading a user's stored copies as they once were, so that a `Belief` need not hold them.

Each change to those records gives them a new revision, with a random name. While some belief pins
a revision, the records that are then replaced are kept beside it, and go when the belief does.
"""

import os
from typing import Any
from weakref import WeakValueDictionary, ref

Address = tuple[str, str]  # a record's kind and name
Replaced = dict[Address, Any]  # the records as they were; None for one that was not there


class _Revision:
    __slots__ = ("__weakref__", "earlier", "later", "name", "pin", "replaced")

    def __init__(self, name: bytes, earlier: "_Revision | None" = None) -> None:
        self.name, self.earlier = name, earlier and ref(earlier)
        self.replaced: Replaced = {}
        self.later: _Revision | None = None
        self.pin: ref[Pin] | None = None
        _known[name] = self


_known: WeakValueDictionary[bytes, _Revision] = WeakValueDictionary()


class Pin:
    """Keeps a revision readable."""

    __slots__ = ("__weakref__", "_revision")

    def __init__(self, revision: _Revision) -> None:
        self._revision, revision.pin = revision, ref(self)

    def replaced_by(self, name: bytes) -> Replaced | None:
        """What has changed on the way to a revision; None if it was not made from this one here."""
        changes, revision = list[Replaced](), self._revision
        while revision.name != name:
            if revision.later is None:
                return None
            changes.append(revision.replaced.copy())
            revision = revision.later
        return {address: was for each in reversed(changes) for address, was in each.items()}


def pin(name: bytes) -> Pin | None:
    """A user who has no records of copies needs none."""
    if not name:
        return None
    revision = _known.get(name) or _Revision(name)
    return (revision.pin and revision.pin()) or Pin(revision)


def revise(name: bytes, replaced: Replaced) -> bytes:
    """The name of the revision that replaces these records of another. It need not be stored."""
    new = os.urandom(8)
    if revision := _known.get(name):
        revision.replaced, revision.later = replaced, _Revision(new, revision)
        _bypass_earlier(revision)
    return new


def _bypass_earlier(revision: _Revision) -> None:
    """Fold an unpinned revision into the one before, so that an old belief keeps a record once."""
    between = revision.earlier and revision.earlier()
    if not between or (between.pin and between.pin()):
        return
    if (first := between.earlier and between.earlier()) and first.later is between:
        for address, was in between.replaced.items():
            first.replaced.setdefault(address, was)
        first.later, revision.earlier = revision, ref(first)
