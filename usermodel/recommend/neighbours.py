"""Ratings from like users in like contexts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from usermodel.learning.adaptation.evolution import evolve
from usermodel.recommend.crosses import ranges
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER, Ratings

_MOST_NEIGHBOURS, _TASTES, _BATCH = 200, 20, 2000
_SHRINK, _APART = 0.3, 1.0  # the weight of no evidence; the distance that a differing context adds


class _Pairs(NamedTuple):
    """Queries with other ratings of their items."""

    queries: np.ndarray
    likeness: np.ndarray
    differs: np.ndarray  # (pair, context)
    left: np.ndarray

    def shifts(self, distances: np.ndarray, count: int) -> np.ndarray:
        weights = self.likeness * np.exp(-(self.differs @ distances))
        total = np.bincount(self.queries, weights, count)
        return np.bincount(self.queries, weights * self.left, count) / (total + _SHRINK)


class Neighbours(NamedTuple):
    """A user's mean, plus the deviations of the item's other ratings, weighted by nearness.

    Each context that differs adds to the distance: the "same" for all; fully or not at all, evolved
    by "relaxation"; or by an evolved "weighting".
    """

    ratings: Ratings  # by item, as deviations from their users' means
    means: np.ndarray
    tastes: np.ndarray
    distances: np.ndarray

    @classmethod
    def fitted(cls, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> "Neighbours":
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        random = np.random.default_rng(seed)
        shuffled = ratings.take(random.permutation(len(ratings.values)))
        codes, values = shuffled.take(np.argsort(shuffled.codes[:, ITEM], stable=True))
        sums, counts = (np.bincount(codes[:, USER], w, sizes[USER] + 1) for w in (values, None))
        means = (sums + 3 * values.mean()) / (counts + 3)
        left, shape = values - means[codes[:, USER]], (sizes[USER] + 1, sizes[ITEM])
        table = sparse.csr_array((left, (codes[:, USER], codes[:, ITEM])), shape)
        users, strengths, _ = randomized_svd(table, min(_TASTES, *shape), random_state=seed % 2**32)
        distances = np.full(len(sizes) - FIRST_CONTEXT, _APART)
        model = cls(Ratings(codes, left), means, normalize(users * strengths), distances)
        if way == "same" or not len(distances):
            return model
        return model._replace(distances=model.evolved(way, random))

    def evolved(self, way: str, random: np.random.Generator) -> np.ndarray:
        rows = random.permutation(len(self.ratings.values))[:500]
        pairs = self._pairs(self.ratings[0][rows], rows)

        def distances(steps: np.ndarray) -> np.ndarray:
            return 3 * _APART * (steps > 0) if way == "relaxation" else _APART * np.exp(steps)

        def losses(population: np.ndarray) -> np.ndarray:
            found = [pairs.shifts(distances(steps), len(rows)) for steps in population]
            return ((found - self.ratings.values[rows]) ** 2).mean(axis=1)

        return distances(evolve(losses, np.full(len(self.distances), 0.5), 15, random)[0])

    def _pairs(self, codes: np.ndarray, own: np.ndarray | None = None) -> _Pairs:
        known = self.ratings[0]
        first, end = (np.searchsorted(known[:, ITEM], codes[:, ITEM], s) for s in ("left", "right"))
        queries, others = ranges(first, np.minimum(end, first + _MOST_NEIGHBOURS))
        ours, theirs = codes[queries], known[others]
        cosines = np.einsum("pf,pf->p", self.tastes[ours[:, USER]], self.tastes[theirs[:, USER]])
        likeness = np.where(ours[:, USER] == theirs[:, USER], 3, np.maximum(cosines, 0.2) ** 2)
        likeness *= own is None or others != own[queries]
        ours, theirs = ours[:, FIRST_CONTEXT:], theirs[:, FIRST_CONTEXT:]
        return _Pairs(
            queries, likeness, 1.0 * ((ours != theirs) & (ours >= 0)), self.ratings.values[others]
        )

    def predict(self, codes: np.ndarray) -> np.ndarray:
        batches = np.array_split(codes, len(codes) // _BATCH + 1)
        shifts = [self._pairs(some).shifts(self.distances, len(some)) for some in batches]
        return self.means[codes[:, USER]] + np.concatenate(shifts)
