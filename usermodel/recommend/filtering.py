"""Methods that use context before or after a model that ignores it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from usermodel.recommend.crosses import levels_of, places_of
from usermodel.recommend.factors import Factors
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER, Ratings
from usermodel.recommend.sampling import forms, sample

_LEAST_ROWS, _SHRINK = 50, 5.0


def plain(ratings: Ratings, sizes: Sequence[int], seed: int) -> Factors:
    return sample(forms(len(sizes))["biased_mf"], ratings, sizes, seed, sweeps=60)


class _Filtered:
    """A model of the ratings that share the context in some columns, or else of them all."""

    def __init__(
        self, columns: Sequence[int], general: Factors, ratings: Ratings, *settings: Any
    ) -> None:
        self.columns, self.general, self.parts = columns, general, {}
        self.keys, levels = levels_of(ratings.codes, columns)
        for level in np.flatnonzero(np.bincount(levels + 1)[1:] >= _LEAST_ROWS) if columns else ():
            some = ratings.take(levels == level)
            self.parts[level] = plain(some, *settings), some.codes

    def predict(self, codes: np.ndarray) -> np.ndarray:
        found, levels = self.general.predict(codes), places_of(self.keys, codes, self.columns)
        for level in self.parts.keys() & set(levels):
            model, known = self.parts[level]
            seen = (np.isin(codes[:, column], known[:, column]) for column in (USER, ITEM))
            rows = (levels == level) & np.logical_and(*seen)
            found[rows] = model.predict(codes[rows])
        return found


class Prefilter:
    """Filters on the "exact" context; on the "generalised" one that does best on held-out rows,
    which may be no context or one column; or on the best for each situation, as an "ensemble".
    """

    def __init__(self, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> None:
        self.contexts = contexts = tuple(range(FIRST_CONTEXT, len(sizes)))
        options = list(dict.fromkeys([contexts, (), *((each,) for each in contexts)]))

        def members(some: Ratings, numbers: Any) -> dict[int, _Filtered]:
            general = plain(some, sizes, seed)
            return {n: _Filtered(options[n], general, some, sizes, seed) for n in numbers}

        self.keys, levels = levels_of(ratings.codes, contexts)
        self.chosen = np.zeros(len(self.keys) + 1, int)  # by situation; the last is for any other
        if way != "exact" and len(levels) >= _LEAST_ROWS:
            held = np.random.default_rng(seed).permutation(len(levels)) % 5 == 0
            tried, test = members(ratings.take(~held), range(len(options))), ratings.take(held)
            errors = np.array([(m.predict(test.codes) - test.values) ** 2 for m in tried.values()])
            totals = np.tile(20 * errors.mean(axis=1), (len(self.chosen), 1))
            if way == "ensemble":
                np.add.at(totals, levels[held], errors.T)
            self.chosen = totals.argmin(axis=1)
        self.members = members(ratings, set(self.chosen))

    def predict(self, codes: np.ndarray) -> np.ndarray:
        chosen, found = (
            self.chosen[places_of(self.keys, codes, self.contexts)],
            np.empty(len(codes)),
        )
        for number, member in self.members.items():
            found[chosen == number] = member.predict(codes[chosen == number])
        return found


class Postfilter:
    """An item's fit to a context is how much better it was rated there than the model expected.

    "rerank" adds that. "filter" sinks one that clearly does not fit to the mean rating or below.
    """

    def __init__(self, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> None:
        self.way, self.general, self.fits = way, plain(ratings, sizes, seed), []
        left = ratings.values - self.general.predict(ratings.codes)
        for columns in ((ITEM, context) for context in range(FIRST_CONTEXT, len(sizes))):
            keys, levels = levels_of(ratings.codes, columns)
            sums, counts = (np.bincount(levels + 1, each)[1:] for each in (left, None))
            self.fits.append((columns, keys, np.append(sums / (counts + _SHRINK), 0)))
            left = left - self.fits[-1][2][levels]

    def predict(self, codes: np.ndarray) -> np.ndarray:
        found, mean = self.general.predict(codes), self.general.mean
        fit = sum(fits[places_of(keys, codes, columns)] for columns, keys, fits in self.fits)
        if self.way == "rerank":
            return found + fit
        return np.where(fit < -0.3 * self.general.noise**0.5, np.minimum(found + fit, mean), found)


class Splitting:
    """Treats a user or an item as two, where one condition most clearly changes its ratings."""

    def __init__(self, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> None:
        columns = {"user": [USER], "item": [ITEM], "joint": [USER, ITEM]}[way]
        self.splits = {column: self._conditions(ratings, column, sizes) for column in columns}
        doubled = [size * (1 + (column in columns)) for column, size in enumerate(sizes)]
        self.model = plain(ratings._replace(codes=self._split(ratings.codes)), doubled, seed)

    @staticmethod
    def _conditions(ratings: Ratings, column: int, sizes: Sequence[int]) -> np.ndarray:
        """By id: the context column and value of the best t-test under 0.05, or a column of 0."""
        ids, values = ratings.codes[:, column], ratings.values
        best, least = np.zeros((sizes[column] + 1, 2), int), np.full(sizes[column], 0.05)

        def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            n, sums, squares = (np.bincount(ids, rows * values**k, len(least)) for k in range(3))
            variance = (squares - sums**2 / np.maximum(n, 1)) / np.maximum(n - 1, 1)
            return sums / np.maximum(n, 1), np.sqrt(abs(variance) + 0.01 * values.var() + 1e-12), n

        for context in range(FIRST_CONTEXT, len(sizes)):
            for value in np.flatnonzero(np.bincount(ratings.codes[:, context] + 1)[1:] >= 3):
                inside = ratings.codes[:, context] == value
                first, second = moments(inside), moments(~inside)
                enough = np.flatnonzero(np.minimum(first[2], second[2]) >= 3)
                p = stats.ttest_ind_from_stats(*(each[enough] for each in (*first, *second))).pvalue
                better = p < least[enough]
                best[enough[better]], least[enough[better]] = (context, value), p[better]
        return best

    def _split(self, codes: np.ndarray) -> np.ndarray:
        split = codes.copy()
        for column, conditions in self.splits.items():
            context, value = conditions[codes[:, column]].T
            meets = (context > 0) & (codes[np.arange(len(codes)), context] == value)
            split[:, column] += meets * (len(conditions) - 1)
        return split

    def predict(self, codes: np.ndarray) -> np.ndarray:
        return self.model.predict(self._split(codes))
