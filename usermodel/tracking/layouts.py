"""The layouts that a store's beliefs may be in, and whether a new network may take them over."""

from functools import reduce
from typing import Any

import numpy as np

from usermodel.engine import OnlineFilter
from usermodel.model.network import Network
from usermodel.tracking.stores.protocol import LAYOUT, SHARED
from usermodel.tracking.stores.records import Database, Records

UNADOPTED = -1  # the turn of a layout that no tracker was opened with


class Layouts:
    """Beliefs are migrated as they are next used, so that a change of network is quick."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def text(self, tag: int) -> str | None:
        return (self._database.layout(tag) or {}).get("text")

    def retired(self, tag: int) -> bool:
        return bool((self._database.layout(tag) or {}).get("retired"))


def _priors(network: Network) -> dict[str, list[float]]:
    """Each lasting variable's shares at a first event, with its parents taken as independent."""
    found: dict[str, np.ndarray] = {}

    def shares(name: str) -> np.ndarray:
        variable = network[name]
        if name not in found and (table := variable.table_or_shares) is not None:
            parents = map(shares, variable.parents)
            found[name] = reduce(lambda rows, each: np.tensordot(each, rows, 1), parents, table)
        return found.get(name, np.full(variable.size, 1 / variable.size))

    return {name: shares(name).tolist() for name, each in network.variables.items() if each.lasting}


def records_of(online: OnlineFilter) -> dict[str, dict[str, Any]]:
    """What a store keeps of a filter's layouts, by tag."""
    common = {"turn": UNADOPTED, "retired": False, "priors": _priors(online.network)}
    return {str(tag): common | {"text": text} for tag, text in online.layout_texts().items()}


def add(records: Records, layouts: dict[str, dict[str, Any]]) -> None:
    """Keep those of these layouts that the store lacks."""
    new = {tag: each for tag, each in layouts.items() if not records.part(SHARED, LAYOUT, tag)}
    records.commit({}, {(SHARED, LAYOUT): new})


def adopt(records: Records, online: OnlineFilter, drop_changed: bool, has_users: bool) -> None:
    """Make the filter's layouts the current ones, unless that would lose beliefs without leave."""
    known = records.parts(SHARED, LAYOUT)
    latest = max(known, key=lambda tag: known[tag]["turn"], default=None)
    if latest and not drop_changed and has_users:
        online.check_takes_over(int(latest))
    changed = {tag: each | {"retired": True} for tag, each in known.items()} if drop_changed else {}
    first = known[latest]["turn"] + 1 if latest else 0
    for turn, (tag, each) in enumerate(records_of(online).items(), first):
        changed[tag] = each | {"turn": turn}
    records.commit({}, {(SHARED, LAYOUT): changed})
