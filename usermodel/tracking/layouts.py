"""The layouts that a store's beliefs may be in, and whether a new network may take them over."""

from usermodel.engine import OnlineFilter
from usermodel.tracking.stores.protocol import LAYOUT, SHARED
from usermodel.tracking.stores.records import Database


class Layouts:
    """Beliefs are migrated as they are next used, so that a change of network is quick."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def text(self, tag: int) -> str | None:
        return (self._database.part(SHARED, LAYOUT, str(tag)) or {}).get("text")

    def retired(self, tag: int) -> bool:
        return bool((self._database.part(SHARED, LAYOUT, str(tag)) or {}).get("retired"))


def adopt(database: Database, online: OnlineFilter, drop_changed: bool) -> None:
    """Make the filter's layouts the current ones, unless that would lose beliefs without leave."""
    known = database.parts(SHARED, LAYOUT)
    latest = max(known, key=lambda tag: known[tag]["turn"], default=None)
    if latest and not drop_changed and any(True for _ in database.users()):
        online.check_takes_over(int(latest))
    changed = {tag: each | {"retired": True} for tag, each in known.items()} if drop_changed else {}
    first = known[latest]["turn"] + 1 if latest else 0
    for turn, (tag, text) in enumerate(online.layout_texts().items(), first):
        changed[str(tag)] = {"turn": turn, "retired": False, "text": text}
    database.commit({}, {(SHARED, LAYOUT): changed})
