"""The scores that a text cue's `meaning` gives to one text, or to a column of them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from usermodel.errors import quote
from usermodel.events.columns.tokens import Tokens
from usermodel.events.encoders.encoder import Encoder, opened
from usermodel.events.encoders.finding import EncoderError, find
from usermodel.model.keywords import Keywords
from usermodel.model.meaning import Meaning
from usermodel.model.text import words_in
from usermodel.model.variable import Variable

_SAME = 0.995  # the cosine between two runs of one encoder, on any hardware


def is_same(encoder: Encoder, meaning: Meaning) -> bool:
    """Whether this is the encoder that the meaning was learnt with."""
    return len(encoder.probe) == len(meaning.probe) and encoder.probe @ meaning.probe > _SAME


def encoder_of(variable: Variable) -> Encoder | None:
    """The encoder that a fitted text needs, if any. It is never downloaded."""
    if not (variable.meaning and len(variable.meaning.probe)):
        return None
    return _checked(variable.name, str(variable.encoder), variable.meaning)


@lru_cache(maxsize=8)
def _checked(cue: str, name: str, meaning: Meaning) -> Encoder:
    encoder = opened(find(name, meaning.revision))
    if not is_same(encoder, meaning):
        raise EncoderError(
            f"{quote(name, 200)} is not the encoder that {quote(cue)} was fitted with. Name that "
            "one, or fit the network again."
        )
    return encoder


def keywords_in(keywords: Keywords, tokens: Tokens) -> Any:
    """A sparse matrix (distinct text, keyword), with 1 where the text has the keyword."""
    from scipy.sparse import csr_array

    singles = tokens.words.filter(pc.invert(pc.match_substring(tokens.words, " ")))  # the first
    matches = [keywords.matching(word) for word in singles.to_pylist()]
    ends = np.cumsum([0, *map(len, matches), *[0] * (len(tokens.words) - len(singles))])
    numbers = np.array([number for each in matches for number in each], np.int32)
    shape = len(tokens.starts) - 1, len(tokens.words), len(keywords.words)
    of_tokens = csr_array((np.ones(len(numbers)), numbers, ends), shape[1:])
    of_texts = csr_array((np.ones(len(tokens.numbers)), tokens.numbers, tokens.starts), shape[:2])
    return (of_texts @ of_tokens).sign()


def score_column(variable: Variable, tokens: Tokens, threads: int | None) -> tuple[Any, Any]:
    """Each event's row of scores, or -1 if its text has no word; and the scores (row, state)."""
    meaning, rows = variable.meaning, tokens.worded()
    assert meaning
    used = np.unique(rows[rows >= 0])
    scores = keywords_in(meaning.matcher, tokens)[used] @ meaning.keyword_scores
    texts = tokens.distinct.take(used).to_pylist() if len(meaning.probe) else []
    rows = np.where(rows >= 0, np.searchsorted(used, rows), -1).astype(np.int32)
    return rows, _completed(variable, scores, texts, threads)


def score_text(variable: Variable, text: str) -> np.ndarray | None:
    """The scores (state,), or None if the text has no word."""
    meaning = variable.meaning
    assert meaning
    if not (words := words_in(text)):
        return None
    found = {number for word in words for number in meaning.matcher.matching(word)}
    scores = meaning.keyword_scores[sorted(found)].sum(axis=0, keepdims=True)
    return _completed(variable, scores, [text], 1)[0]


def _completed(
    variable: Variable, scores: np.ndarray, texts: Sequence[str], threads: int | None
) -> np.ndarray:
    """With what the embeddings add. As ratios to the best state's, they raise no likelihood."""
    meaning = variable.meaning
    assert meaning
    scores += meaning.base
    if encoder := encoder_of(variable):
        for places, embeddings in encoder.in_chunks(texts, threads):
            scores[places] += meaning.of_embeddings(embeddings)
    return scores - scores.max(axis=1, keepdims=True)
