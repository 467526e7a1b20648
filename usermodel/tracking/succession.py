"""Which layouts a tracker's people may be in, and whether a new network may take them over."""

from usermodel.errors import StoreError, listing
from usermodel.tracking.carrying import Carrier
from usermodel.tracking.layout import Layout
from usermodel.tracking.memory import People


class Succession:
    """Frames are carried over as they are next used, so that a change of network is quick."""

    def __init__(self, people: People) -> None:
        self.people = people
        self._carriers: dict[tuple[int, int], Carrier] = {}

    def adopt(self, layouts: tuple[Layout, ...], drop_changed: bool) -> None:
        """Make these the current layouts, unless that would lose beliefs without leave."""
        known = self.people.layouts()
        if drop_changed:
            self.people.retire_layouts()
        elif known and any(True for _ in self.people.users()):
            _check(Carrier(Layout.from_text([*known.values()][-1]), layouts[-1]))
        for layout in layouts:
            self.people.adopt(layout.tag, layout.text)

    def carrier(self, tag: int, layout: Layout) -> Carrier:
        if (tag, layout.tag) not in self._carriers:
            with self.people.reading:
                text = self.people.layouts().get(tag)
            if text is None:
                raise StoreError("the store has lost this user's layout. Forget them.")
            self._carriers[tag, layout.tag] = Carrier(Layout.from_text(text), layout)
        carrier = self._carriers[tag, layout.tag]
        if carrier.lost:
            with self.people.reading:
                if not self.people.retired(tag):  # as when another process has a newer network
                    _check(carrier)
        return carrier


def _check(carrier: Carrier) -> None:
    if carrier.lost:
        raise StoreError(
            f"The beliefs held about {listing(carrier.lost)} do not suit this network. Each "
            "is gone, has other states, `lasts` or `bins`, or has clusters from an unrelated fit. "
            "Use the earlier network, or pass drop_changed=True to keep only the other beliefs."
        )
