"""Reading GeNIe's XDSL files, with their temporal arcs, which pgmpy's reader leaves out."""

import re
from xml.etree import ElementTree

from usermodel.errors import NetworkError, quote
from usermodel.interop.namings import in_slices
from usermodel.interop.slices import Node, unchanging
from usermodel.interop.tables import (
    Conditional,
    States,
    by_name,
    cannot_hold,
    complete,
    shape_of,
)
from usermodel.interop.xml_files import listed_table, read_xml

_LATEST_AGRUM = (3, 3)  # whose order of parents was checked


def _words(element: ElementTree.Element, tag: str) -> list[str]:
    return (element.findtext(tag) or "").split()


def _usual_fastest_parent(root: ElementTree.Element, content: bytes) -> str | None:
    """GeNIe's last parent changes fastest, and pyAgrum's first."""
    signed = re.search(rb"<!--[^>]{0,99}created by (pyAgrum[ .\d]*)", content)
    writers = [genie.get("app", "") for genie in root.iter("genie")]
    for writer in writers or ([signed[1].decode()] if signed else []):
        if "agrum" in writer.lower():
            version = tuple(map(int, re.findall(r"\d{1,9}", writer)[:2]))
            return "first" if version <= _LATEST_AGRUM else None
    return "last"


def _conditional(
    element: ElementTree.Element, states: States, fastest_parent: str | None, now: tuple[str, ...]
) -> Conditional:
    """A node's table. If it is a temporal one, it has the ordinary parents `now` before its own."""
    name, listed = element.get("id", ""), _words(element, "parents")
    shape = shape_of(name, now, states)[:-1] + shape_of(name, listed, states)
    words = _words(element, "probabilities")
    if element.tag == "deterministic":
        results = _words(element, "resultingstates")
        words = [str(int(state == result)) for result in results for state in states[name]]
    table = listed_table(name, words, shape, fastest_parent)
    return Conditional(states[name], (*now, *listed), table)


def _check_holdable(element: ElementTree.Element) -> None:
    name, order, place = element.get("id"), element.get("order"), element.get("dynamic")
    if element.tag not in ("cpt", "deterministic"):
        raise cannot_hold(name, f"a {element.tag} node")
    if order not in (None, "1"):
        raise cannot_hold(name, f"an arc of order {order}")
    if place not in (None, "plate"):
        raise cannot_hold(name, f"a place as {place} of the plate")


def read_xdsl(
    content: bytes, fastest_parent: str | None, dynamic: bool | None
) -> tuple[str, dict[Node, Conditional]]:
    """The network's name, and its nodes.

    Nodes on the temporal plate have a value at each event. The others then last a user.
    """
    root = read_xml(content)
    elements, temporal = root.findall("nodes/*"), root.findall("dynamic/*")
    for element in (*elements, *temporal):
        _check_holdable(element)
    fastest_parent = fastest_parent or _usual_fastest_parent(root, content)
    declared = [
        (element.get("id", ""), tuple(state.get("id", "") for state in element.findall("state")))
        for element in elements
    ]
    states = by_name(declared, "declaration")
    tables = complete(
        states, {e.get("id", ""): _conditional(e, states, fastest_parent, ()) for e in elements}
    )
    plate = {element.get("id") for element in elements if element.get("dynamic")}
    nodes = in_slices(tables, False if plate else dynamic)
    if not plate:
        return root.get("id", ""), nodes
    for name in (name for name in states if name not in plate):
        if plate & set(tables[name].parents):
            raise NetworkError(
                f"{quote(name)} is off the plate but depends on it, which a network cannot hold."
            )
        nodes[name, 1] = unchanging(tables[name], name)
    for element in temporal:
        name = element.get("id", "")
        now = tables[name].parents if name in tables else ()
        later = _conditional(element, states, fastest_parent, now)
        parents = [(each, 1) for each in now] + [(each, 0) for each in later.parents[len(now) :]]
        nodes[name, 1] = later._replace(parents=tuple(parents))
    return root.get("id", ""), nodes
