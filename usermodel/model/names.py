"""Names of states, and how a value in a log finds its state."""

from collections.abc import Sequence
from functools import cached_property
from unicodedata import normalize


def loosen(name: str) -> str:
    """A name without its case, its outer spaces, its Unicode form and a trailing `.0`."""
    return normalize("NFKC", name).strip().casefold().removesuffix(".0")


class Names:
    """Finds a value's position among names: its exact name, else the one name that is close."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact = {name: position for position, name in enumerate(names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            found.setdefault(loosen(name), []).append(position)
        return found

    def candidates(self, value: object) -> list[int]:
        """The positions that the value could mean; more than one makes it ambiguous."""
        text = str(value)
        if text in self.exact:
            return [self.exact[text]]
        return self._loose.get(loosen(text), [])

    def find(self, value: object) -> int | None:
        """The one position that the value means, if there is one."""
        found = self.candidates(value)
        return found[0] if len(found) == 1 else None
