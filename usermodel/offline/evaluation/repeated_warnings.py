"""Giving once the warnings that each fold's fit and scoring would give again."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from usermodel.caught_warnings import caught_warnings
from usermodel.events.columns.encode import encode
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.values import LogWarning
from usermodel.model.network import Network

# Between quoted names, what differs by fold: the group, the place, numbers and plurals.
_PARTICULARS = re.compile(r'("[^"]*")|^In one group of users: |The first: .*|-?\d[\d,.]*|s\b')


def kind_of(message: str) -> str:
    return _PARTICULARS.sub(r"\1", message)


@contextmanager
def once_each(kind: Callable[[str], str] = str) -> Iterator[list[Warning]]:
    """Hold back the block's warnings in a list, and then give the first of each `kind`."""
    heard: list[Warning] = []
    try:
        with caught_warnings(LogWarning) as heard:
            yield heard
    finally:
        alike: dict[str, list[str]] = {}
        for message in dict.fromkeys(map(str, heard)):
            alike.setdefault(kind(message), []).append(message)
        for first, *others in alike.values():
            more = " That is of one fit or fold, and others gave like warnings." * bool(others)
            warnings.warn(first + more, LogWarning, stacklevel=5)


def _read(part: Part, network: Network, hidden: list[str]) -> None:
    encode(network, Reader(network, part.load(), hidden))


def with_whole_counts(heard: list[Warning], dataset: Dataset, fitted: Network) -> list[Warning]:
    """These warnings, but with the values outside a written `range` counted over the whole log."""
    others = [name for name, each in dataset.network.variables.items() if not each.range]
    if not heard or len(others) == len(fitted.variables):
        return heard
    with caught_warnings(LogWarning) as again:
        dataset.map(partial(_read, network=fitted, hidden=others))
    whole = {kind_of(str(each)): each for each in reversed(again)}
    return [whole.get(kind_of(str(each)), each) for each in heard]
