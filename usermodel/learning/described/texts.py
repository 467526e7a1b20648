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
from usermodel.learning.described.left_out import discriminant_scores, log, token_scores
from usermodel.learning.described.neighbours import neighbours
from usermodel.learning.described.recipes import Trust, recipe_for
from usermodel.learning.described.wording import Wording, directions
from usermodel.model.descriptions import catch_all_of
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.kind import Prior
from usermodel.model.meaning import Meaning, nearness
from usermodel.model.text import Texts
from usermodel.model.variable import Variable

_LONG_RUN = 10  # events
_NEIGHBOURS = 10
_PLAIN_KEYWORD, _PLAIN_COSINE = 3.0, 60.0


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
        changing: bool,
        encoder: Encoder | None,
        threads: int | None,
    ) -> None:
        """`tokens` and `coded` are of the whole log, and `events` are the sample's rows of it.

        `run` is the usual count of events in a life of the parent, which may be `changing` in it.
        """
        self._run, self.recipe = min(run, _LONG_RUN), recipe_for(changing, run, bool(encoder))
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

        self._wording = Wording(parent)
        self._keywords, self._digest = self._wording.keywords, self._wording.digest
        self._matches = keywords_in(self._keywords, tokens)[used]
        self._embeddings = np.zeros((len(used), 0), np.float32)
        self._meant, self._keyword_embeddings = np.zeros((parent.size, 0)), None
        if encoder:
            self._embeddings = encoder.embed(tokens.distinct.take(used).to_pylist(), threads)
            self._meant = self._wording.embedded(encoder, threads)
            self._keyword_embeddings = encoder.embed(self._keywords.words, threads)
        self.weigh(np.ones(len(rows)))

        self._earlier = variable.meaning if self._goes_on_from(variable.meaning) else None
        before = self._earlier.events if self._earlier else 0.0
        self._share = len(worded) / max(len(worded) + before, 1)  # of this log, in all so far
        self._earlier_scores = (1 - self._share) * self._scores(self._earlier) if before else 0.0

    def stand_alone(self) -> None:
        """Take it that no event says much of another's state."""
        self._run, self.recipe = 1.0, recipe_for(False, 1.0, bool(self.encoder))

    def weigh(self, events: np.ndarray, imagined: float = 0.0) -> None:
        """Find the log's centre and its keywords' rarity, with a weight for each event.

        In that centre, each description counts as so many `imagined` texts.
        """
        weights = self._owners @ events
        self._weights = weights * self._uses.sum() / max(weights.sum(), 1e-9)
        described = imagined * self._meant.any(axis=1)
        total = weights.astype("f4") @ self._embeddings + described @ self._meant
        self._centre = (total / max(weights.sum() + described.sum(), 1e-9)).astype("f4")
        self._directions, near = directions(self._meant, self._centre), None
        if self._keyword_embeddings is not None:
            near = self._keyword_embeddings @ unit(self._directions).T
        uses = self._weights @ self._matches
        self._keyword_scores = self._wording.keyword_scores(uses, self._uses.sum(), near)

    def plain_scores(self) -> np.ndarray:
        """By each text's keywords and cosines, whatever else the log holds."""
        met = np.minimum(self._uses @ self._matches, 1)
        keywords = self._matches @ self._wording.keyword_scores(met, self._uses.sum(), None)
        cosines = self._embeddings @ self._meant.T.astype("f4")
        scores = _PLAIN_KEYWORD * self.recipe.keyword * keywords + _PLAIN_COSINE * cosines
        if (catch_all := catch_all_of(self.parent)) is not None:
            scores[:, catch_all] = self._catch_all_weights(best := scores.max(axis=1)) @ best
        return self._share * scores + self._earlier_scores

    def _catch_all_weights(self, best: np.ndarray) -> np.ndarray:
        """What each text's `best` score adds to the catch-all's.

        A text that stands alone is measured against those that do fit some description.
        """
        shares = self._uses / max(self._uses.sum(), 1)
        fit = best / max(shares @ best, 1e-9)
        return self.recipe.catch_all * shares * (1 + (fit - 1) / self._run**2)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return (self._weights / max(self._uses.sum(), 1)).astype(values.dtype) @ values

    def _goes_on_from(self, earlier: Meaning | None) -> bool:
        """Whether an earlier fit had these descriptions and this encoder."""
        if not earlier or (self.encoder and not is_same(self.encoder, earlier)):
            return False
        return (earlier.described, earlier.keywords) == (self._digest, self._keywords.words)

    @cached_property
    def _precision(self) -> np.ndarray:
        """Of all the texts, as that within states would only confirm the first guesses."""
        shares, size = (self._uses / max(self._uses.sum(), 1)).astype("f4"), len(self._centre)
        scaled = (self._embeddings - shares @ self._embeddings) * np.sqrt(shares)[:, None]
        covariance = (scaled.T @ scaled).astype(float)
        shrinkage = max(0.05, size / (size + len(scaled)))
        variance = max(np.trace(covariance), 0.1) / max(size, 1)
        return np.linalg.inv((1 - shrinkage) * covariance + shrinkage * variance * np.eye(size))

    def anchored(self, labels: np.ndarray) -> Meaning:
        """What the descriptions and the labelled texts say, before anything is learnt."""
        size, anchors, recipe = self.parent.size, self._directions.copy(), self.recipe
        known = np.flatnonzero((labels >= 0) & (self.rows >= 0))
        texts, numbers = np.unique(self.rows[known], return_inverse=True)
        counts = csr_array(
            (np.ones(len(known), "f4"), (labels[known], numbers)), (size, len(texts))
        )
        examples = unit(self._embeddings[texts] - self._centre)
        anchors += recipe.example / self._run * (counts @ examples)
        anchors = unit(anchors)
        cosines = self._embeddings @ anchors.T.astype("f4")
        factors = self._evenness(cosines) * anchors.any(axis=1)
        keyword_scores, scales = recipe.keyword * self._keyword_scores, recipe.nearness * factors
        slopes = recipe.alignment * factors[:, None] * anchors
        base, intercepts = np.zeros(size), -slopes @ self._centre
        if (catch_all := catch_all_of(self.parent)) is not None:
            embedded = scales * nearness(cosines) + recipe.alignment * factors * cosines
            parts = self._matches @ keyword_scores, embedded + intercepts
            best = np.add(*parts).argmax(axis=1)[:, None]
            of_best = [np.take_along_axis(each, best, 1)[:, 0] for each in parts]
            usual = np.array(of_best) @ self._catch_all_weights(np.add(*of_best))
            base[catch_all] += usual[0]
            intercepts[catch_all] += usual[1]
        return Meaning(
            self._keywords.words,
            keyword_scores,
            base,
            anchors,
            scales,
            slopes,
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

    def _word_prior(self) -> Prior:
        variable, size = self.variable, self.parent.size
        if variable.table is not None or variable.strength is not None or not variable.vocabulary:
            return KINDS["words"].prior(variable, "table", (size,), None)
        frequencies = self._weights @ self._tokens + 1.0  # so that rare states lean to no token
        worth = self.recipe.smoothing * len(frequencies)
        return Prior(np.tile(frequencies / frequencies.sum(), (size, 1)), np.full(size, worth))

    def learn(self, posterior: np.ndarray, labelled: np.ndarray) -> Learnt:
        """The tokens' table and the linear discriminant, from each event's share in each state."""
        by_text, prior = self._owners @ posterior, self._word_prior()
        if "table" in self.variable.fixed:
            words = Prior(np.asarray(self.variable.table), prior.worth)
        else:
            counts = self._tokens.T @ self._for_tokens(posterior, labelled)
            words = KINDS["words"].update(counts.T, prior.table, prior)
        sizes = by_text.sum(axis=0)[:, None]
        means = by_text.T.astype("f4") @ self._embeddings - sizes * self._centre
        means /= sizes + self.recipe.imagined
        slopes = self.recipe.discriminant * means @ self._precision
        return Learnt(words, slopes, -(slopes * (self._centre + means / 2)).sum(axis=1))

    def _for_tokens(self, posterior: np.ndarray, labelled: np.ndarray) -> np.ndarray:
        return self._owners @ (posterior * np.where(labelled, 1, self.recipe.guess)[:, None])

    def left_out_scores(
        self, posterior: np.ndarray, labelled: np.ndarray, own: np.ndarray
    ) -> np.ndarray:
        """Each text's scores, as learnt without its events' `own` part of the `posterior`."""
        learnt = self.learn(posterior, labelled)
        norms = -2 * self._share * (learnt.intercepts + learnt.slopes @ self._centre)
        scores = discriminant_scores(
            self.linear_scores(learnt) + norms / 2,
            norms,
            self._share * self.recipe.discriminant * self._leverages(),
            (self._owners @ posterior).sum(axis=0) + self.recipe.imagined,
            self._owners @ own,
        )
        if "table" in self.variable.fixed:
            return scores + self.word_scores(learnt)
        counts = np.ascontiguousarray(learnt.words.table.T * learnt.words.worth)
        seen = self._tokens.T @ self._for_tokens(posterior, labelled).sum(axis=1)
        scores += token_scores(self._tokens, counts, seen, self._for_tokens(own, labelled))
        return scores + self._earlier_scores

    def _leverages(self) -> np.ndarray:
        centred = self._embeddings - self._centre
        return np.einsum("ij,ij->i", centred @ self._precision.astype("f4"), centred)

    @cached_property
    def _neighbours(self) -> csr_array | None:
        count = min(_NEIGHBOURS, len(self._uses) // self.parent.size // 2, len(self._uses) - 1)
        if not self.encoder or count < 2:
            return None
        return neighbours(self._embeddings - self._centre, count)

    def with_neighbours(self, scores: np.ndarray) -> np.ndarray:
        """Halfway from each text's scores to the mean of its nearest texts'."""
        return scores if self._neighbours is None else (scores + self._neighbours @ scores) / 2

    def _scores(self, meaning: Any) -> np.ndarray:
        scores = self._matches @ meaning.keyword_scores + meaning.base
        return scores + meaning.of_embeddings(self._embeddings) if self.encoder else scores

    def described_scores(self, anchored: Meaning) -> np.ndarray:
        return self._share * self._scores(anchored)

    def word_scores(self, learnt: Learnt) -> np.ndarray:
        """With all that earlier fits say, which like the words has no factor of its own."""
        return self._tokens @ log(learnt.words.table.T) + self._earlier_scores

    def linear_scores(self, learnt: Learnt) -> np.ndarray:
        return self._share * (self._embeddings @ learnt.slopes.T.astype("f4") + learnt.intercepts)

    def fitted(self, anchored: Meaning, learnt: Learnt, trust: Trust) -> Variable:
        """The variable with these numbers, averaged with an earlier fit's by their events."""
        numbers = {
            "keyword_scores": trust.described * anchored.keyword_scores,
            "base": trust.described * anchored.base,
            "anchors": anchored.anchors,
            "scales": trust.described * anchored.scales,
            "slopes": trust.described * anchored.slopes + trust.linear * learnt.slopes,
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
