"""Reading GeNIe's XDSL files, with their temporal arcs, which pgmpy's reader leaves out."""

from math import prod
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.interop.slices import Conditional, Node, in_slices, network_from, unchanging
from usermodel.model.nesting import read_number
from usermodel.model.network import Network


def _words(element: ElementTree.Element, tag: str) -> list[str]:
    return (element.findtext(tag) or "").split()


def _conditional(
    element: ElementTree.Element, parents: list[Node], states: dict[str, tuple[str, ...]]
) -> Conditional:
    """A node's table. Its last parent changes fastest."""
    name = element.get("id", "")
    if unknown := [each for each, _ in [*parents, (name, 0)] if each not in states]:
        raise NetworkError(
            f"the node {quote(name)} refers to {quote(unknown[0])}, which is not in the file."
        )
    own, shape = states[name], [len(states[each]) for each, _ in parents]
    if element.tag == "deterministic":
        numbers = [
            float(state == result) for result in _words(element, "resultingstates") for state in own
        ]
    else:
        numbers = [
            read_number(word, f"node {quote(name)}") for word in _words(element, "probabilities")
        ]
    if len(numbers) != prod(shape) * len(own):
        raise NetworkError(
            f"the node {quote(name)} has {len(numbers)} numbers, not {prod(shape) * len(own)}."
        )
    return Conditional(own, tuple(parents), np.reshape(numbers, (*shape, len(own))))


def read_xdsl(path: Path) -> Network:
    """Nodes on the temporal plate have a value at each event. The others then last a user."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise NetworkError(f"not valid XML: {error}.") from None
    elements, temporal = root.findall("nodes/*"), root.findall("dynamic/*")
    for element in (*elements, *temporal):
        found = {
            f"a {element.tag} node": element.tag not in ("cpt", "deterministic"),
            f"an arc of order {element.get('order')}": element.get("order", "1") != "1",
            f"a place as {element.get('dynamic')} of the plate": element.get("dynamic", "plate")
            != "plate",
        }
        if what := next((words for words, there in found.items() if there), None):
            raise NetworkError(
                f"{quote(element.get('id'))} is or has {what}, which a network cannot hold."
            )
    states = {
        e.get("id", ""): tuple(state.get("id", "") for state in e.findall("state"))
        for e in elements
    }
    plate, name = {e.get("id") for e in elements if e.get("dynamic")}, root.get("id") or "network"
    nodes = {
        (e.get("id", ""), 0): _conditional(e, [(p, 0) for p in _words(e, "parents")], states)
        for e in elements
    }
    if not plate:
        named = {
            n: each._replace(parents=tuple(p for p, _ in each.parents))
            for (n, _), each in nodes.items()
        }
        return network_from(in_slices(named), name)
    for each in (each for each in states if each not in plate):
        if any(parent in plate for parent, _ in nodes[each, 0].parents):
            raise NetworkError(
                f"{quote(each)} is off the plate but depends on it, which a network cannot hold."
            )
        nodes[each, 1] = unchanging(nodes[each, 0], each)
    for element in temporal:  # its ordinary parents come first
        first = nodes.get((element.get("id", ""), 0))
        parents = [(p, 1) for p, _ in (first.parents if first else ())] + [
            (p, 0) for p in _words(element, "parents")
        ]
        nodes[element.get("id", ""), 1] = _conditional(element, parents, states)
    return network_from(nodes, name)
