"""Reading and writing XMLBIF 0.3."""

from collections.abc import Mapping
from xml.etree import ElementTree

from usermodel.errors import NetworkError
from usermodel.interop.tables import Conditional, by_name, cannot_hold, complete, shape_of
from usermodel.interop.xml_files import listed_table, read_xml


def _texts(element: ElementTree.Element, tag: str) -> tuple[str, ...]:
    return tuple((each.text or "").strip() for each in element.findall(tag))


def read_xmlbif(content: bytes, fastest_parent: str | None) -> tuple[str, dict[str, Conditional]]:
    """The network's name, and its tables."""
    networks = list(read_xml(content).iter("network"))
    if len(networks) != 1:
        raise NetworkError(f"an XMLBIF file has one NETWORK, and this has {len(networks)}.")
    network, variables, tables = networks[0], [], []
    for element in network.findall("variable"):
        name, kind = element.findtext("name", "").strip(), element.get("TYPE", "").lower()
        if kind in ("decision", "utility"):
            raise cannot_hold(name, f"a {kind} node")
        variables.append((name, _texts(element, "outcome")))
    states = by_name(variables, "declaration")
    # Early aGrUM wrote this comment and no name. Its GIVENs need not be in the table's order.
    early_agrum = network.find("name") is None and b"<!-- Variables -->" in content
    fastest_parent = fastest_parent or (None if early_agrum else "last")
    for element in network.findall("definition"):
        name, parents = element.findtext("for", "").strip(), _texts(element, "given")
        shape, words = shape_of(name, parents, states), element.findtext("table", "").split()
        table = listed_table(name, words, shape, fastest_parent)
        tables.append((name, Conditional(states[name], parents, table)))
    return network.findtext("name", "").strip(), complete(states, by_name(tables, "table"))


def write_xmlbif(title: str, tables: Mapping[str, Conditional]) -> bytes:
    """The content of a file. pgmpy's writer would rename states such as "0.5 to 2"."""
    root = ElementTree.Element("BIF", VERSION="0.3")
    network = ElementTree.SubElement(root, "NETWORK")

    def add(parent: ElementTree.Element, tag: str, *texts: str) -> None:
        for text in texts:
            ElementTree.SubElement(parent, tag).text = text

    add(network, "NAME", title)
    for name, conditional in tables.items():
        variable = ElementTree.SubElement(network, "VARIABLE", TYPE="nature")
        add(variable, "NAME", name)
        add(variable, "OUTCOME", *conditional.states)
    for name, conditional in tables.items():
        definition = ElementTree.SubElement(network, "DEFINITION")
        add(definition, "FOR", name)
        add(definition, "GIVEN", *conditional.parents)
        add(definition, "TABLE", " ".join(map(repr, conditional.table.ravel().tolist())))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)
