"""Finding images by their tags."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

_UNTAGGED = 0.1  # the chance that the target has none of the query's words


def stems(text: str) -> set[str]:
    """Words without case or a plural's ending."""
    words = re.findall(r"[^\W_]+", text.casefold())
    return {re.sub(r"(?<=\w\w)(es|s|e)$", "", word).removesuffix("s") for word in words}


class Tags:
    def __init__(self, texts: Sequence[str]) -> None:
        self.texts, self._images = list(texts), dict[str, list[int]]()
        for image, text in enumerate(self.texts):
            for stem in stems(text):
                self._images.setdefault(stem, []).append(image)

    def matching(self, words: Iterable[str]) -> np.ndarray:
        """Chances by image, which rise with each of the words that it has; even if none has any."""
        counts = np.zeros(len(self.texts))
        for stem in stems(" ".join(words)):
            counts[self._images.get(stem, [])] += 1
        found = counts**3 if counts.any() else counts + 1
        return found / found.sum()

    def prior(self, queries: Mapping[str, float]) -> np.ndarray:
        """A mixture of queries, by their weights."""
        found = sum(weight * self.matching([query]) for query, weight in queries.items())
        return _UNTAGGED / len(self.texts) + (1 - _UNTAGGED) * found / np.sum(found)
