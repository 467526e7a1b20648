"""Names of states, and how a value in a log finds its state."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import permutations
from unicodedata import normalize

import numpy as np

from usermodel.model.frozen import FrozenDict

FLAGS = ("0", "1"), ("false", "true")  # tools write the same flag in either way
_FRACTION = re.compile(r"^(?![+-]?[1-9]\d{0,2}[.,]\d{3}$)([+-]?\d+)[.,](\d+)$")
_JOINT = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@lru_cache(1024)
def loosen(name: str) -> str:
    """A name without its case, its outer spaces, its Unicode form, a last `.0` or zero's sign.

    A decimal comma is a point, unless it could set off thousands.
    """
    loose = _FRACTION.sub(_pointed, normalize("NFKC", name).strip().casefold()).removesuffix(".0")
    return "0" if loose == "-0" else loose


def _pointed(number: re.Match[str]) -> str:
    return f"{number[1]}.{number[2] if number[2].strip('0') else 0}"


def spaced(name: str) -> str:
    """A name such as `book_hotel`, `playerId` or `ATMCard`, with spaces between its words."""
    return _JOINT.sub(" ", name)


def words_of(name: str) -> list[str]:
    """The case-folded words of a name such as `playerId`, `event_ts` or `Hit Time`."""
    return re.findall(r"\w+", spaced(name).casefold()) or [name]


class Names:
    """Finds a value's position among names: its exact name, else the one name that is close."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact = FrozenDict({name: position for position, name in enumerate(names)})

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            found.setdefault(loosen(name), []).append(position)
        for own, other in permutations(FLAGS) if "2" not in found else ():
            if found.keys() >= set(own) and found.keys().isdisjoint(other):
                found |= {alias: found[name] for name, alias in zip(own, other, strict=True)}
        return found

    def candidates(self, value: object) -> list[int]:
        """The positions that the value could mean; more than one makes it ambiguous."""
        text = str(value)
        if text in self.exact:
            return [self.exact[text]]
        if isinstance(value, float) and abs(value) < 1e38 and np.float32(value).item() == value:
            short = str(np.float32(value))  # 0.1, where 32 bits were widened to 0.10000000149
            text = short if short in self.exact else text
        return self._loose.get(loosen(text), [])

    def find(self, value: object) -> int | None:
        """The one position that the value means, if there is one."""
        found = self.candidates(value)
        return found[0] if len(found) == 1 else None
