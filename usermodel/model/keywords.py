"""Matching a text's words to those of descriptions, whatever their endings."""

from collections.abc import Iterable
from itertools import takewhile

_STEM = 3  # letters with which any two matching words begin


def alike(one: str, other: str) -> bool:
    """Whether two words differ only in their endings, as "reserve" and "reserving" do."""
    shared = sum(takewhile(bool, map(str.__eq__, one, other)))
    lengths = sorted(map(len, (one, other)))
    if shared <= _STEM or one[:shared].isdecimal():
        return one == other or (
            one[:shared].isalpha() and lengths == [shared, shared + 1] == [3, 4]
        )
    return shared >= lengths[0] - 1


class Keywords:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self._by_stem: dict[str, list[int]] = {}
        for number, word in enumerate(self.words):
            self._by_stem.setdefault(word[:_STEM], []).append(number)

    def matching(self, word: str) -> list[int]:
        """The numbers of the keywords that a word counts as."""
        return [n for n in self._by_stem.get(word[:_STEM], ()) if alike(word, self.words[n])]
