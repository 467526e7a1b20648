"""What XDSL and XMLBIF share: XML, with each table as one run of numbers."""

from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from usermodel.errors import NetworkError, quote
from usermodel.interop.tables import read_numbers


def read_xml(content: bytes) -> ElementTree.Element:
    """The root element, with tags in lower case and without namespaces."""
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise NetworkError(f"not valid XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def listed_table(
    name: str, words: Sequence[Any], shape: tuple[int, ...], fastest_parent: str | None
) -> np.ndarray:
    """A table whose numbers run through its own states, and then the "first" or "last" parent's.

    None says that aGrUM wrote the file, in an order that cannot be told.
    """
    *sizes, own = shape
    if fastest_parent is None and len(sizes) > 1:
        raise NetworkError(
            f"this version of aGrUM may have listed the parents of {quote(name)} in another order "
            "than its table's. Save the network as BIF. If you know which parent changes fastest, "
            'use usermodel.interop.from_file with fastest_parent="first" or "last".'
        )
    if fastest_parent != "first":
        return read_numbers(name, words, shape)
    return np.moveaxis(read_numbers(name, words, (*reversed(sizes), own)).T, 0, -1)
