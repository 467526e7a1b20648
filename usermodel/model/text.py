"""Free text as tokens: its words, and its adjacent pairs of words."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any
from unicodedata import category, normalize

import numpy as np

from usermodel.errors import NetworkError, TooLargeError, quote
from usermodel.model.limits import MAX_TEXT

SCRIPT, RUNS = "script", "runs"  # the values of `split`

# The scripts that put no spaces between words: Thai and Lao, Myanmar, Khmer, the kana, and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
UNSPACED_PROSE = f"[{_UNSPACED}]{{6}}"  # a pattern for more letters than a name has
_runs = re.compile(r"\w+").findall


@cache
def _words_by_script() -> Callable[[str], list[str]]:
    """`\\w` leaves out combining marks, such as the vowel signs of Hindi."""
    marks = "".join(filter(lambda each: category(each) in ("Mn", "Mc"), map(chr, range(0x10000))))
    spaced = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"{spaced}+(?:[{marks}]+{spaced}*)*|\w[{marks}]*").findall


def implied_split(vocabulary: Sequence[str]) -> str:
    """The `split` of a variable that states none. A stored vocabulary may be older than the key."""
    return RUNS if vocabulary else SCRIPT


def words_in(text: str, split: str = SCRIPT) -> list[str]:
    """The case-folded words. In a script with no spaces, each letter with its marks is one."""
    folded = normalize("NFC", text).casefold()
    return _runs(folded) if split == RUNS or folded.isascii() else _words_by_script()(folded)


def joined(words: Iterable[str]) -> str:
    """The words as people write them, with no spaces in a script that has none."""
    text = " ".join(words)
    return text if text.isascii() else re.sub(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])", "", text)


def tokens(text: str, split: str = SCRIPT, phrases: Sequence[str] = ()) -> list[str]:
    """The distinct words of a text, its adjacent pairs, and those of the `phrases` that it has."""
    if len(text) > MAX_TEXT:
        raise TooLargeError(f"a text has {len(text):,} characters, and the limit is {MAX_TEXT:,}.")
    words = words_in(text, split)
    found = list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))
    if phrases:
        line = f" {' '.join(words)} "
        found += [phrase for phrase in phrases if f" {phrase} " in line]
    return found


def is_phrase(token: str) -> bool:
    """Whether it is longer than a pair, as a keyword in a script with no spaces may be."""
    return token.count(" ") > 1 and not token.isascii()


def keyword(written: object, split: str, where: str) -> str:
    """The token that a written keyword stands for."""
    words = words_in(str(written), split)
    unspaced = split == SCRIPT and len(words) > 2 and re.search(f"[{_UNSPACED}]", str(written))
    if not words or (len(words) > 2 and not unspaced):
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
