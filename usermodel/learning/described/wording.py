"""What a variable's descriptions amount to: keywords, and a direction for each state."""

from hashlib import blake2b

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from usermodel.events.encoders.encoder import Encoder, unit
from usermodel.model.descriptions import catch_all_of, name_in_words, texts_of
from usermodel.model.keywords import Keywords
from usermodel.model.text import joined, words_in
from usermodel.model.variable import Variable

# Words with which any goal may be described or asked for.
_FILLERS = ENGLISH_STOP_WORDS | {
    *("ask", "asking", "asks", "customer", "help", "just", "know", "like", "looking", "need"),
    *("needs", "person", "question", "questions", "tries", "trying", "user", "want", "wants"),
}
_SLIGHT = 0.2  # of a keyword, is what a filler counts
_BESIDE_NAME = 0.3  # and what a description's word counts, if the name has keywords too
_NAME = 2.0  # descriptions, is what the embedding of a name counts
_RELEVANT = 0.3  # the cosine with its state's direction from which a word counts in full
_RARE = 4.0  # the inverse document frequency from which a keyword counts in full


class Wording:
    def __init__(self, variable: Variable) -> None:
        self.texts, catch_all = texts_of(variable), catch_all_of(variable)
        self.digest = blake2b(repr(self.texts).encode(), digest_size=8).hexdigest()
        self._names = [
            name_in_words(state) if texts and number != catch_all else ""
            for number, (state, texts) in enumerate(zip(variable.levels, self.texts, strict=True))
        ]
        named = [
            _keywords_of(name, bool(variable.describe.get(state)))
            for name, state in zip(self._names, variable.levels, strict=True)
        ]
        self._names = [name * bool(words) for name, words in zip(self._names, named, strict=True)]
        others = [{word for text in texts for word in words_in(text)} for texts in self.texts]
        self.keywords = Keywords(sorted(set().union(*named, *others)))
        self._named, self._described = (
            np.array([[word in own for own in sets] for word in self.keywords.words], bool).reshape(
                -1, len(sets)
            )
            for sets in (named, others)
        )

    def embedded(self, encoder: Encoder, threads: int | None) -> np.ndarray:
        """Each state's embedding. A description counts as written, and again without fillers."""
        parts = []
        for state, (name, texts) in enumerate(zip(self._names, self.texts, strict=True)):
            gists = [joined(w for w in words_in(t) if not _is_filler(w)) or t for t in texts]
            parts += [(state, text, 1 / len(texts)) for text in (*texts, *gists)]
            parts += [(state, name, _NAME)] * bool(name)
        found = np.zeros((len(self.texts), len(encoder.probe)))
        embeddings = encoder.embed([text for _, text, _ in parts], threads)
        for (state, _, weight), embedding in zip(parts, embeddings, strict=True):
            found[state] += weight * embedding
        return unit(found)

    def keyword_scores(
        self, uses: np.ndarray, texts: float, nearness: np.ndarray | None
    ) -> np.ndarray:
        """A keyword counts by its rarity in the log and in descriptions. Long ones gain nothing.

        Of the log's `texts`, `uses` have each keyword. `nearness` has its cosine with each state.
        """
        met = uses > 0
        fillers = np.array([_is_filler(word) for word in self.keywords.words], bool)
        weights = self._described * np.where(fillers, _SLIGHT, 1.0)[:, None]
        weights *= np.where(self._named[met].any(axis=0), _BESIDE_NAME, 1.0)
        if nearness is not None:
            weights *= np.clip(nearness / _RELEVANT, 0.05, 1)
        weights[self._named] = 1.0
        rare = min(np.log(2 * len(self.texts)), _RARE)  # few goals each have many of the texts
        rarity = np.minimum(np.log((texts + 10) / (uses + 0.5)) / rare, 1)
        weights *= (rarity / np.count_nonzero(weights, axis=1) ** 0.25)[:, None]
        return weights / np.maximum(np.linalg.norm(weights[met], axis=0), 1)


def directions(embedded: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The states' embeddings, less what they all share with each other and the log's `centre`."""
    described = embedded.any(axis=1, keepdims=True)
    return (embedded - (embedded.sum(axis=0) + centre) / (described.sum() + 1)) * described


def _keywords_of(name: str, described: bool) -> set[str]:
    """Those of a state's name. A short one, such as `hr` or `mp3`, counts if it is all there is."""
    words = set(words_in(name))
    short = {word for word in words - _FILLERS if len(word) > 1 + word.isdecimal()}
    return set(filter(_is_telling, words)) or (set() if described else short)


def _is_telling(word: str) -> bool:
    """Whether a word of a name says something, as the parts of a code such as `g_12` do not."""
    return not any(map(str.isdigit, word)) and (len(word) > 2 or not word.isascii())


def _is_filler(word: str) -> bool:
    return word in _FILLERS or (len(word) < 3 and word.isascii())
