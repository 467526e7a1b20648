"""One text cue over a sample of a log: its anchors, and what it learns from guessed states."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from usermodel.events.columns.text_scores import keywords_in
from usermodel.events.columns.tokens import Tokens
from usermodel.events.encoders.encoder import Encoder, unit
from usermodel.events.encoders.scoring import is_same
from usermodel.learning.described.wording import Wording
from usermodel.model.descriptions import catch_all_of
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.kind import Prior
from usermodel.model.meaning import Meaning, nearness
from usermodel.model.text import Texts
from usermodel.model.variable import Variable

# Scores are on the scale of a token's log-likelihood, as the cue's weight applies to them all.
_KEYWORD, _KEYWORD_ALONE = 10.0, 13.0  # of a rare keyword, with an encoder and without
_ANCHOR = 40.0  # of a cosine
_LINEAR, _STEADY_LINEAR = 1 / 3, 0.5
_SMOOTHING = 0.3  # imagined occurrences, in each state, of a token of the mean frequency
_STEADY_SMOOTHING, _STEADY_ANCHOR = 0.7, 0.6
_ENOUGH_LABELS = 5  # for each state, which halve a steady one's anchor
_EXAMPLE = 0.5  # of a description, is what a labelled text counts in an anchor, if it is alone
_LONG_RUN = 10  # events
_CATCH_ALL = 0.3  # of the usual score of the best description, is the catch-all's score


class Trust(NamedTuple):
    """Factors on the scores of the descriptions, and on those of the linear discriminant."""

    described: float = 1.0
    linear: float = 1.0


class Learnt(NamedTuple):
    words: Prior
    slopes: np.ndarray
    intercepts: np.ndarray


class TextCue:
    """Its arrays have a row for each distinct text. `rows` has each event's, or -1 for none."""

    def __init__(
        self,
        variable: Variable,
        parent: Variable,
        tokens: Tokens,
        coded: Texts,
        events: np.ndarray,
        run: float,
        encoder: Encoder | None,
        threads: int | None,
    ) -> None:
        """`tokens` and `coded` are of the whole log, and `events` are the sample's rows of it.

        `run` is the usual count of events in a life of the parent.
        """
        self._run = min(run, _LONG_RUN)
        # Where one state holds for many texts, an anchor's bias adds up over them, and rare tokens
        # learn a session's guess by heart. So both count for less.
        self._steady = parent.unchanging and run > 2
        self.variable, self.parent, self.encoder = variable, parent, encoder
        rows = tokens.worded()[events]
        worded = np.flatnonzero(rows >= 0)
        used, firsts, rows[worded] = np.unique(rows[worded], return_index=True, return_inverse=True)
        self.rows = rows
        self._owners = csr_array(
            (np.ones(len(worded)), (rows[worded], worded)), (len(used), len(rows))
        )
        self._uses = self._owners.sum(axis=1)
        lengths, numbers, ones = variable.value_type.as_bags(
            variable, coded[events[worded[firsts]]]
        )
        shape = len(used), len(variable.vocabulary)
        self._tokens = csr_array((ones, numbers, np.append(0, np.cumsum(lengths))), shape)

        wording = Wording(parent)
        self._keywords, self._digest = wording.keywords, wording.digest
        self._matches = keywords_in(self._keywords, tokens)[used]
        self._embeddings = np.zeros((len(used), 0), np.float32)
        if encoder:
            self._embeddings = encoder.embed(tokens.distinct.take(used).to_pylist(), threads)
        self._centre = self._mean(self._embeddings)
        self._precision = self._inverse_covariance()
        self._directions, near = np.zeros((parent.size, 0)), None
        if encoder:
            self._directions = wording.directions(encoder, self._centre, threads)
            near = encoder.embed(self._keywords.words, threads) @ unit(self._directions).T
        self._keyword_scores = wording.keyword_scores(self._uses @ self._matches, len(worded), near)
        self._keyword_scores *= _KEYWORD if encoder else _KEYWORD_ALONE

        self._earlier = variable.meaning if self._goes_on_from(variable.meaning) else None
        before = self._earlier.events if self._earlier else 0.0
        self._share = len(worded) / max(len(worded) + before, 1)  # of this log, in all so far
        self._earlier_scores = (1 - self._share) * self._scores(self._earlier) if before else 0.0

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return (self._uses / max(self._uses.sum(), 1)).astype(values.dtype) @ values

    def _goes_on_from(self, earlier: Meaning | None) -> bool:
        """Whether an earlier fit had these descriptions and this encoder."""
        if not earlier or (self.encoder and not is_same(self.encoder, earlier)):
            return False
        return (earlier.described, earlier.keywords) == (self._digest, self._keywords.words)

    def _inverse_covariance(self) -> np.ndarray:
        """Of all the texts, as that within states would only confirm the first guesses."""
        count, size = max(self._uses.sum(), 1), len(self._centre)
        scaled = (self._embeddings - self._centre) * np.sqrt(self._uses / count, dtype="f4")[
            :, None
        ]
        covariance = (scaled.T @ scaled).astype(float)
        shrinkage = max(0.05, size / (size + len(scaled)))
        variance = max(np.trace(covariance), 0.1) / max(size, 1)
        return np.linalg.inv((1 - shrinkage) * covariance + shrinkage * variance * np.eye(size))

    def anchored(self, labels: np.ndarray) -> Meaning:
        """What the descriptions and the labelled texts say, before anything is learnt."""
        size, anchors = self.parent.size, self._directions.copy()
        known = np.flatnonzero((labels >= 0) & (self.rows >= 0))
        examples = csr_array(
            (np.ones(len(known), "f4"), (labels[known], self.rows[known])), (size, len(self._uses))
        )
        anchors += _EXAMPLE / self._run * (examples @ unit(self._embeddings - self._centre))
        anchors = unit(anchors)
        cosines = self._embeddings @ anchors.T.astype("f4")
        scales = _ANCHOR * self._evenness(cosines) * anchors.any(axis=1)
        if self._steady and self.parent.describe:
            scales *= _STEADY_ANCHOR / (1 + min(len(known) / size / _ENOUGH_LABELS, 2))
        base, intercepts = np.zeros((2, size))
        if (catch_all := catch_all_of(self.parent)) is not None:
            parts = self._matches @ self._keyword_scores, scales * nearness(cosines)
            best = np.add(*parts).argmax(axis=1)[:, None]
            of_best = [np.take_along_axis(each, best, 1)[:, 0] for each in parts]
            # A text that stands alone is measured against those that do fit some description.
            fit = np.add(*of_best) / max(float(self._mean(np.add(*of_best))), 1e-9)
            counts = 1 + (fit - 1) / self._run**2
            base[catch_all], intercepts[catch_all] = (
                _CATCH_ALL * self._mean(each * counts) for each in of_best
            )
        return Meaning(
            self._keywords.words,
            self._keyword_scores,
            base,
            anchors,
            scales,
            np.zeros_like(anchors),
            intercepts,
            self.encoder.probe if self.encoder else np.zeros(0),
            float(self._uses.sum()),
            self._digest,
            self.encoder.revision if self.encoder else None,
        )

    def _evenness(self, cosines: np.ndarray) -> np.ndarray:
        """Factors that keep a description which is near to everything from taking it all."""
        variances = self._mean((cosines - self._mean(cosines)) ** 2) + 1e-12
        usual, count = variances.mean(), self._uses.sum()
        return (usual * (count + 50) / (variances * count + usual * 50)) ** 0.25

    @cached_property
    def _word_prior(self) -> Prior:
        variable, size = self.variable, self.parent.size
        if variable.table is not None or variable.strength is not None or not variable.vocabulary:
            return KINDS["words"].prior(variable, "table", (size,), None)
        frequencies = self._uses @ self._tokens + 1.0  # so that rare states lean to no token
        worth = (_STEADY_SMOOTHING if self._steady else _SMOOTHING) * len(frequencies)
        return Prior(np.tile(frequencies / frequencies.sum(), (size, 1)), np.full(size, worth))

    def learn(self, posterior: np.ndarray) -> Learnt:
        """The tokens' table and the linear discriminant, from each event's share in each state."""
        by_text, prior = self._owners @ posterior, self._word_prior
        if "table" in self.variable.fixed:
            words = Prior(np.asarray(self.variable.table), prior.worth)
        else:
            words = KINDS["words"].update((self._tokens.T @ by_text).T, prior.table, prior)
        sizes = by_text.sum(axis=0)[:, None]
        means = (by_text.T.astype("f4") @ self._embeddings - sizes * self._centre) / (sizes + 2)
        slopes = (_STEADY_LINEAR if self._steady else _LINEAR) * means @ self._precision
        return Learnt(words, slopes, -(slopes * (self._centre + means / 2)).sum(axis=1))

    def _scores(self, meaning: Any) -> np.ndarray:
        scores = self._matches @ meaning.keyword_scores + meaning.base
        return scores + meaning.of_embeddings(self._embeddings) if self.encoder else scores

    def described_scores(self, anchored: Meaning) -> np.ndarray:
        return self._share * self._scores(anchored)

    def word_scores(self, learnt: Learnt) -> np.ndarray:
        """With all that earlier fits say, which like the words has no factor of its own."""
        return (
            self._tokens @ np.log(np.maximum(learnt.words.table.T, 1e-300)) + self._earlier_scores
        )

    def linear_scores(self, learnt: Learnt) -> np.ndarray:
        return self._share * (self._embeddings @ learnt.slopes.T.astype("f4") + learnt.intercepts)

    def fitted(self, anchored: Meaning, learnt: Learnt, trust: Trust) -> Variable:
        """The variable with these numbers, averaged with an earlier fit's by their events."""
        numbers = {
            "keyword_scores": trust.described * anchored.keyword_scores,
            "base": trust.described * anchored.base,
            "anchors": anchored.anchors,
            "scales": trust.described * anchored.scales,
            "slopes": trust.linear * learnt.slopes,
            "intercepts": trust.described * anchored.intercepts + trust.linear * learnt.intercepts,
        }
        if earlier := self._earlier:
            for key, new in numbers.items():
                numbers[key] = self._share * new + (1 - self._share) * getattr(earlier, key)
            anchored = replace(anchored, events=anchored.events + earlier.events)
        meaning = replace(anchored, **numbers | {"anchors": unit(numbers["anchors"])})  # type: ignore[arg-type]
        variable = replace(self.variable, meaning=meaning)
        if "table" in variable.fixed:
            return variable
        return replace(variable, table=learnt.words.table, counts={"table": learnt.words.worth})
