"""Free text as tokens: its words, and its adjacent pairs of words."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np

from usermodel.errors import NetworkError, TooLargeError, quote
from usermodel.model.limits import MAX_TEXT

_split = re.compile(r"\w+").findall


def words_in(text: str) -> list[str]:
    return _split(normalize("NFC", text).casefold())


def tokens(text: str) -> list[str]:
    """The distinct case-folded words of a text, and its adjacent pairs."""
    if len(text) > MAX_TEXT:
        raise TooLargeError(f"a text has {len(text):,} characters, and the limit is {MAX_TEXT:,}.")
    words = words_in(text)
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))


def keyword(written: object, where: str) -> str:
    """The token that a written keyword stands for."""
    words = words_in(str(written))
    if not 1 <= len(words) <= 2:
        raise NetworkError(
            f"{where}: the keyword {quote(written)} could never match. Use one word or two."
        )
    return " ".join(words)


@dataclass(frozen=True)
class Texts:
    """Each event's tokens, which are `numbers[starts[event]:ends[event]]`."""

    starts: np.ndarray
    ends: np.ndarray
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def tolist(self) -> list[list[int]]:
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [self.numbers[start:end].tolist() for start, end in spans]

    def within(self, vocabulary: int) -> bool:
        """Whether every event's span, and every token, is in range."""
        spans = self.starts.min(initial=0) >= 0 and self.ends.max(initial=0) <= len(self.numbers)
        tokens = self.numbers.min(initial=0) >= 0 and self.numbers.max(initial=-1) < vocabulary
        return bool(spans and tokens and len(self.starts) == len(self.ends))

    def __getitem__(self, events: Any) -> "Texts":
        return Texts(self.starts[events], self.ends[events], self.numbers)


class ScoredTokens(list[int]):
    """One text's tokens, with the `scores` (state,) of its meaning."""

    scores: np.ndarray


@dataclass(frozen=True)
class ScoredTexts(Texts):
    """Texts with a meaning. An event's scores are `scores[rows[event]]`; -1 is no text."""

    rows: np.ndarray
    scores: np.ndarray

    def within(self, vocabulary: int) -> bool:
        scored = len(self.rows) == len(self) and self.rows.max(initial=-1) < len(self.scores)
        return bool(scored) and super().within(vocabulary)

    def __getitem__(self, events: Any) -> "ScoredTexts":
        spans = self.starts[events], self.ends[events]
        return ScoredTexts(*spans, self.numbers, self.rows[events], self.scores)
