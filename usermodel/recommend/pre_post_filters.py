"""Methods that use context before or after a model that ignores it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.recommend.crosses import levels_of, places_in, places_of
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.gibbs_fit import forms, sample
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER, Ratings

_LEAST_ROWS, _SHRINK = 50, 5.0


def plain(ratings: Ratings, sizes: Sequence[int], seed: int) -> Factors:
    return sample(forms(len(sizes))["biased_mf"], ratings, sizes, seed, sweeps=60)


def _rows_by_level(levels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(levels, stable=True)
    distinct, starts = np.unique(levels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts)[1:], strict=True)


def _among(ids: Sequence[np.ndarray], codes: np.ndarray) -> np.ndarray:
    return np.column_stack([places_in(ids[c], codes[:, c]) for c in (USER, ITEM)])


class Part(NamedTuple):
    """A model of the ratings at one `level`, with room for their users and items alone."""

    level: int
    ids: Sequence[np.ndarray]
    model: Factors

    @classmethod
    def fitted(cls, level: int, ratings: Ratings, seed: int) -> "Part":
        ids = [np.unique(ratings.codes[:, column]) for column in (USER, ITEM)]
        own = Ratings(_among(ids, ratings.codes), ratings.values)
        return cls(level, ids, plain(own, list(map(len, ids)), seed))

    def predict(self, codes: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        own = _among(self.ids, codes)
        return np.where((own >= 0).all(axis=1), self.model.predict(own), otherwise)


class Filtered(NamedTuple):
    """Models of the ratings that share the context in some columns."""

    columns: Sequence[int]
    keys: np.ndarray
    parts: Sequence[Part]

    @classmethod
    def fitted(cls, columns: Sequence[int], ratings: Ratings, seed: int) -> "Filtered":
        keys, levels = levels_of(ratings.codes, columns)
        parts = [
            Part.fitted(level, ratings.take(rows), seed)
            for level, rows in _rows_by_level(levels)
            if columns and level >= 0 and len(rows) >= _LEAST_ROWS
        ]
        return cls(columns, keys, parts)

    def predict(self, codes: np.ndarray, general: Factors) -> np.ndarray:
        found, parts = general.predict(codes), {part.level: part for part in self.parts}
        for level, rows in _rows_by_level(places_of(self.keys, codes, self.columns)):
            if level in parts:
                found[rows] = parts[level].predict(codes[rows], found[rows])
        return found


class Prefilter(NamedTuple):
    """Filters on the "exact" context; on the "generalised" one that does best on held-out rows,
    which may be no context or one column; or on the best for each situation, as an "ensemble".

    A member is `chosen` for each situation in `keys`, and last for any other.
    """

    general: Factors
    keys: np.ndarray
    chosen: np.ndarray
    members: Sequence[Filtered]

    @classmethod
    def fitted(cls, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> "Prefilter":
        contexts = tuple(range(FIRST_CONTEXT, len(sizes)))
        options = list(dict.fromkeys([contexts, (), *((each,) for each in contexts)]))
        keys, levels = levels_of(ratings.codes, contexts)
        chosen = np.zeros(len(keys) + 1, np.int64)
        if way != "exact" and len(levels) >= _LEAST_ROWS:
            held = np.random.default_rng(seed).permutation(len(levels)) % 5 == 0
            known, test = ratings.take(~held), ratings.take(held)
            general, tried = (
                plain(known, sizes, seed),
                (Filtered.fitted(o, known, seed) for o in options),
            )
            errors = np.array([(m.predict(test.codes, general) - test.values) ** 2 for m in tried])
            totals = np.tile(20 * errors.mean(axis=1), (len(chosen), 1))
            if way == "ensemble":
                np.add.at(totals, levels[held], errors.T)
            chosen = totals.argmin(axis=1)
        used, chosen = np.unique(chosen, return_inverse=True)
        members = [Filtered.fitted(options[number], ratings, seed) for number in used]
        return cls(plain(ratings, sizes, seed), keys, chosen, members)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        chosen = self.chosen[places_of(self.keys, codes, range(FIRST_CONTEXT, codes.shape[1]))]
        found = np.empty(len(codes))
        for number, member in enumerate(self.members):
            found[chosen == number] = member.predict(codes[chosen == number], self.general)
        return found


class Postfilter(NamedTuple):
    """An item's fit to a context is how much better it was rated there than the model expected.

    "rerank" adds that. "filter" sinks one that clearly does not fit to the mean rating or below.
    """

    reranks: bool
    general: Factors
    fits: Sequence[Effect]

    @classmethod
    def fitted(cls, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> "Postfilter":
        general, fits = plain(ratings, sizes, seed), []
        left = ratings.values - general.predict(ratings.codes)
        for columns in ((ITEM, context) for context in range(FIRST_CONTEXT, len(sizes))):
            keys, levels = levels_of(ratings.codes, columns)
            sums, counts = (np.bincount(levels + 1, each)[1:] for each in (left, None))
            fits.append(Effect(columns, keys, sums / (counts + _SHRINK), np.zeros(len(keys)), 0.0))
            left = left - fits[-1].at(ratings.codes)
        return cls(way == "rerank", general, fits)

    def predict(self, codes: np.ndarray) -> np.ndarray:
        found, mean = self.general.predict(codes), self.general.mean
        fit = sum(each.at(codes) for each in self.fits)
        if self.reranks:
            return found + fit
        return np.where(fit < -0.3 * self.general.noise**0.5, np.minimum(found + fit, mean), found)


class Splitting(NamedTuple):
    """Treats a user or an item as two, where one condition most clearly changes its ratings."""

    splits: Sequence[tuple[int, np.ndarray]]  # a column of ids, and its conditions
    model: Factors

    @classmethod
    def fitted(cls, way: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> "Splitting":
        columns = {"user": [USER], "item": [ITEM], "joint": [USER, ITEM]}[way]
        splits = [(column, cls.conditions(ratings, column, sizes)) for column in columns]
        doubled = [size * (1 + (column in columns)) for column, size in enumerate(sizes)]
        return cls(
            splits, plain(ratings._replace(codes=_split(splits, ratings.codes)), doubled, seed)
        )

    @staticmethod
    def conditions(ratings: Ratings, column: int, sizes: Sequence[int]) -> np.ndarray:
        """By id: the context column and value of the best t-test under 0.05, or a column of 0."""
        from scipy import stats

        ids, values = ratings.codes[:, column], ratings.values
        best, least = (
            np.zeros((sizes[column] + 1, 2), np.int64),
            np.full(sizes[column], np.log(0.05)),
        )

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

    def predict(self, codes: np.ndarray) -> np.ndarray:
        return self.model.predict(_split(self.splits, codes))


def _split(splits: Sequence[tuple[int, np.ndarray]], codes: np.ndarray) -> np.ndarray:
    split = codes.copy()
    for column, conditions in splits:
        context, value = conditions[codes[:, column]].T
        meets = (context > 0) & (codes[np.arange(len(codes)), context] == value)
        split[:, column] += meets * (len(conditions) - 1)
    return split
