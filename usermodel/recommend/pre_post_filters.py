"""Methods that use context before or after a model that ignores it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

from usermodel.recommend.crosses import levels_of, places_in, places_of
from usermodel.recommend.factors import Factors
from usermodel.recommend.gibbs_fit import forms, sample
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER, Ratings

_LEAST_ROWS, _SHRINK = 50, 5.0


def plain(ratings: Ratings, sizes: Sequence[int], seed: int) -> Factors:
    return sample(forms(len(sizes))["biased_mf"], ratings, sizes, seed, sweeps=60)


def _rows_by_level(levels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(levels, stable=True)
    distinct, starts = np.unique(levels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts)[1:], strict=True)


class _Part:
    """A model of some of the ratings, with room for their users and items alone."""

    def __init__(self, ratings: Ratings, seed: int) -> None:
        self.ids = [np.unique(ratings.codes[:, column]) for column in (USER, ITEM)]
        own = Ratings(self._own(ratings.codes), ratings.values)
        self.model = plain(own, list(map(len, self.ids)), seed)

    def _own(self, codes: np.ndarray) -> np.ndarray:
        return np.column_stack([places_in(self.ids[c], codes[:, c]) for c in (USER, ITEM)])

    def predict(self, codes: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        own = self._own(codes)
        return np.where((own >= 0).all(axis=1), self.model.predict(own), otherwise)


class _Filtered:
    """A model of the ratings that share the context in some columns, or else of them all."""

    def __init__(
        self, columns: Sequence[int], general: Factors, ratings: Ratings, seed: int
    ) -> None:
        self.columns, self.general = columns, general
        self.keys, levels = levels_of(ratings.codes, columns)
        self.parts = {
            level: _Part(ratings.take(rows), seed)
            for level, rows in _rows_by_level(levels)
            if columns and level >= 0 and len(rows) >= _LEAST_ROWS
        }

    def predict(self, codes: np.ndarray) -> np.ndarray:
        found = self.general.predict(codes)
        for level, rows in _rows_by_level(places_of(self.keys, codes, self.columns)):
            if level in self.parts:
                found[rows] = self.parts[level].predict(codes[rows], found[rows])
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
            return {n: _Filtered(options[n], general, some, seed) for n in numbers}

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
        best, least = np.zeros((sizes[column] + 1, 2), int), np.full(sizes[column], np.log(0.05))

        powers, floor = [values**k for k in range(3)], 0.01 * values.var() + 1e-12
        totals = np.array([np.bincount(ids, each, len(least)) for each in powers])

        def moments(n: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, ...]:
            return sums / n, np.sqrt(abs(squares - sums**2 / n) / (n - 1) + floor), n

        for context in range(FIRST_CONTEXT, len(sizes)):
            levels = levels_of(ratings.codes, (column, context))[1]
            distinct, rows = np.unique(levels, return_index=True)
            owners, conditions = ratings.codes[rows[distinct >= 0]].T[[column, context]]
            inside = np.array([np.bincount(levels + 1, each)[1:] for each in powers])
            outside = totals[:, owners] - inside
            enough = np.minimum(inside[0], outside[0]) >= 3
            owners, conditions = owners[enough], conditions[enough]
            both = *moments(*inside[:, enough]), *moments(*outside[:, enough])
            p = stats.ttest_ind_from_stats(*both).pvalue
            surprise = np.log(p + 1e-300).round(6)  # so that a condition and its opposite tie
            order = np.lexsort([conditions, surprise])
            firsts = order[np.unique(owners[order], return_index=True)[1]]
            better = firsts[surprise[firsts] < least[owners[firsts]]]
            best[owners[better], 0], best[owners[better], 1] = context, conditions[better]
            least[owners[better]] = surprise[better]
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
