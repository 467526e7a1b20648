"""A column of texts as tokens. It gives what `text.tokens` does, for all the texts at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usermodel.events.columns.labels import is_text, read_labels
from usermodel.events.log import Log
from usermodel.jit import kernel
from usermodel.model.text import SCRIPT, words_in

# Each ASCII byte as it stands in a word, or a space. Other bytes are of words already folded.
_FOLDED = np.array(
    [ord("".join(words_in(chr(b))) or " ") if b < 128 else b for b in range(256)], "u1"
)
_TEXT = pa.large_string()


class Tokens(NamedTuple):
    """Distinct texts as tokens: text `n` has `words[numbers[starts[n]:starts[n + 1]]]`."""

    texts: np.ndarray  # the text of each row
    starts: np.ndarray
    numbers: np.ndarray
    words: pa.Array  # the single words, then the pairs, and then any phrases
    distinct: pa.Array

    def worded(self) -> np.ndarray:
        """The text of each row, or -1 where it has no word."""
        return np.where(np.diff(self.starts)[self.texts] > 0, self.texts, -1)

    def has(self, word: str) -> bool:
        return bool(pc.equal(self.words, word).true_count)

    def counts(self) -> pa.Table:
        """Each `token`, with the `events` that have it."""
        uses = np.bincount(self.texts, minlength=len(self.starts) - 1)
        events = np.bincount(self.numbers, np.repeat(uses, np.diff(self.starts)), len(self.words))
        return pa.table({"token": self.words, "events": events}).filter(events > 0)


def read_tokens(log: Log, column: str, split: str = SCRIPT, phrases: Sequence[str] = ()) -> Tokens:
    labels = read_labels(log, column)
    texts = labels.distinct
    if not is_text(texts):
        texts = pa.array([str(each) if each == each else "" for each in texts.to_pylist()], _TEXT)
    lists = pc.ascii_split_whitespace(folded := _folded(texts.cast(_TEXT).fill_null(""), split))
    words, owners = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    filled = pc.not_equal(words, "").to_numpy(zero_copy_only=False)
    words, owners = words.filter(filled).dictionary_encode(), owners[filled]
    singles, count = words.indices.to_numpy(), len(words.dictionary)
    follows = owners[1:] == owners[:-1]
    pairs = pa.array((singles[:-1].astype(np.int64) * count + singles[1:])[follows])
    pairs = pairs.dictionary_encode()
    halves = map(words.dictionary.take, np.divmod(pairs.dictionary.to_numpy(), max(count, 1)))
    names = [words.dictionary, pc.binary_join_element_wise(*halves, pa.scalar(" ", _TEXT))]
    starts, numbers = _gathered(
        np.bincount(owners, minlength=len(texts) + 1),
        singles,
        pairs.indices.to_numpy() + np.int32(count),
        np.full(count + len(pairs.dictionary), -1, np.int32),
    )
    found = Tokens(labels.numbers, starts, numbers, pa.concat_arrays(names), texts)
    return _with_phrases(found, folded, phrases) if phrases else found


def _with_phrases(found: Tokens, folded: pa.Array, phrases: Sequence[str]) -> Tokens:
    space = pa.scalar(" ", _TEXT)
    lines = pc.binary_join_element_wise(space, folded, space, space)
    holders = [np.flatnonzero(pc.match_substring(lines, f" {each} ")) for each in phrases]
    texts = np.concatenate(holders)
    added = len(found.words) + np.repeat(np.arange(len(phrases)), list(map(len, holders)))
    order = np.argsort(texts, kind="stable")
    return found._replace(
        starts=found.starts + np.searchsorted(texts[order], np.arange(len(found.starts))),
        numbers=np.insert(found.numbers, found.starts[texts[order] + 1], added[order]),
        words=pa.concat_arrays([found.words, pa.array(phrases, _TEXT)]),
    )


def _folded(texts: pa.Array, split: str) -> pa.Array:
    """The texts as their case-folded words, with spaces for all else."""
    if (wide := pc.invert(pc.string_is_ascii(texts))).true_count:
        plain = [" ".join(words_in(text, split)) for text in texts.filter(wide).to_pylist()]
        texts = pc.replace_with_mask(texts, wide, pa.array(plain, _TEXT))
    _, offsets, data = texts.buffers()
    folded = pa.py_buffer(_FOLDED.take(np.frombuffer(data or b"", np.uint8)))
    return pa.Array.from_buffers(_TEXT, len(texts), [None, offsets, folded], offset=texts.offset)


@kernel
def _gathered(
    lengths: np.ndarray, singles: np.ndarray, pairs: np.ndarray, last_text: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each text's words and then its pairs, without repeats, and where each text starts."""
    starts = np.empty(len(lengths) + 1, np.int64)
    numbers = np.empty(len(singles) + len(pairs), np.int32)
    end = single = pair = starts[0] = 0
    for text in range(len(lengths)):
        for turn in range(2 * lengths[text] - 1):
            if turn < lengths[text]:
                token, single = singles[single], single + 1
            else:
                token, pair = pairs[pair], pair + 1
            if last_text[token] != text:
                last_text[token], numbers[end], end = text, token, end + 1
        starts[text + 1] = end
    return starts, numbers[:end]
