"""The scores that a text cue's `meaning` gives to a whole column."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from usermodel.events.columns.tokens import Tokens
from usermodel.events.encoders.scoring import completed
from usermodel.model.keywords import Keywords
from usermodel.model.variable import Variable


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
    return rows, completed(variable, scores, texts, threads)
