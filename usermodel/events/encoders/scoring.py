"""The scores that a text cue's `meaning` gives to a text."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from usermodel.errors import quote
from usermodel.events.encoders.encoder import Encoder, opened
from usermodel.events.encoders.finding import EncoderError, find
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


def score_text(variable: Variable, text: str) -> np.ndarray | None:
    """The scores (state,), or None if the text has no word."""
    meaning = variable.meaning
    assert meaning
    if not (words := words_in(text, variable.split)):
        return None
    found = {number for word in words for number in meaning.matcher.matching(word)}
    scores = meaning.keyword_scores[sorted(found)].sum(axis=0, keepdims=True)
    return completed(variable, scores, [text], 1)[0]


def completed(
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
