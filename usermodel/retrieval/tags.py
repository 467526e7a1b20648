"""Finding images by their tags."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from usermodel.events.values import text_of

_UNTAGGED = 0.1  # the chance that the target has none of the query's words


def phrase(words: Any) -> str:
    """A text, a label or a list of them, as one text."""
    if np.iterable(words) and not isinstance(words, str | bytes):
        return " ".join(filter(None, map(phrase, words)))
    return text_of(words)


def _words(text: str) -> list[str]:
    """Without case, and with accents written in one way."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split()


def stem(word: str) -> str:
    """The same for an English word and its regular plural."""
    singular = re.sub(r"(?<=\w\w)(s+(es?)?|(?<=[xzhoi])es?)$", "", word)
    return re.sub(r"(?<=\w\w)y$", "i", singular)


def _stems(text: str) -> set[str]:
    return {*map(stem, _words(text))} - {"s"}  # as in "the king's"


class Tags:
    def __init__(self, texts: Sequence[str]) -> None:
        self.texts, self._images = list(texts), dict[str, list[int]]()
        stems = {text: _stems(text) for text in {*self.texts}}
        for image, text in enumerate(self.texts):
            for each in stems[text]:
                self._images.setdefault(each, []).append(image)

    def matching(self, query: str) -> np.ndarray:
        """Chances by image, which rise with each word that it has, and most with a rare word.

        They are even if no word tells images apart.
        """
        scores = np.zeros(len(self.texts))
        for each in sorted(_stems(query) & self._images.keys()):
            scores[self._images[each]] += np.log(len(scores) / len(self._images[each]))
        found = scores**3 if scores.any() else scores + 1
        return found / found.sum()

    def prior(self, queries: Mapping[str, float]) -> np.ndarray:
        """A mixture of queries, by their weights."""
        found = sum(weight * self.matching(query) for query, weight in queries.items())
        return _UNTAGGED / len(self.texts) + (1 - _UNTAGGED) * found / np.sum(found)
