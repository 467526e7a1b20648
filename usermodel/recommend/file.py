"""A recommender as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.model.file.expect import expect, expect_array, expect_list, expect_number
from usermodel.model.schema import FORMAT
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.methods import METHODS, trained
from usermodel.recommend.ratings import (
    FIRST_CONTEXT,
    ITEM,
    MAX_RATING,
    RESERVED,
    Ratings,
    are_uses,
    with_unused,
)
from usermodel.recommend.vocabulary import Vocabulary

# Far past anything that `fit` gives, and short of overflow. Factors are in standard deviations.
_MAX_EFFECT, _MAX_FACTOR = 1e6 * MAX_RATING, 1e6


class Fitted(NamedTuple):
    """What `fit` left. With `implicit` feedback, `ratings` are the uses.

    After loading, `model` is None for a method that is fitted again.
    """

    method: str
    seed: int
    implicit: bool
    vocabulary: Vocabulary
    ratings: Ratings
    model: Any

    def examples(self, ratings: Ratings, items: int) -> Ratings:
        random = np.random.default_rng(self.seed)
        return with_unused(ratings, items, random) if self.implicit else ratings

    def model_of(self, ratings: Ratings, vocabulary: Vocabulary) -> Any:
        sizes = vocabulary.sizes
        return trained(self.method, self.examples(ratings, sizes[ITEM]), sizes, self.seed)


def describe(fitted: Fitted, vocabulary: Vocabulary, added: Ratings) -> dict[str, Any]:
    """Only `Factors` are stored. Another method is fitted again from its ratings and seed."""
    keys = fitted._asdict() | {"added": added}
    keys["vocabulary"] = fitted.vocabulary.sizes
    keys["grown"] = list(vocabulary.names.items())
    keys["model"] = fitted.model if isinstance(fitted.model, Factors) else None
    return {"format": FORMAT, "recommender": keys}


def read(data: Mapping[str, Any]) -> tuple[Fitted, Vocabulary, Ratings]:
    """What was fitted, and the vocabulary and ratings that `adapt` added.

    Every code is checked against its vocabulary, since the sampler's kernel indexes by them.
    """
    keys: Any = data.get("recommender")
    expect(
        isinstance(keys, Mapping) and keys.keys() >= {*Fitted._fields, "added", "grown"}, "its keys"
    )
    method, seed, implicit = keys["method"], keys["seed"], keys["implicit"]
    expect(isinstance(method, str) and method in METHODS, "its method")
    expect(isinstance(seed, int) and seed >= 0 and isinstance(implicit, bool), "its settings")
    old, grown = _read_vocabularies(keys["grown"], keys["vocabulary"])
    ratings = _read_ratings(keys["ratings"], old.sizes, "its ratings")
    expect(len(ratings.values) and implicit == are_uses(ratings.values), "its ratings")
    added = _read_ratings(keys["added"], grown.sizes, "its added ratings")
    expect(len(added.values) or grown.sizes == old.sizes, "its added ratings")
    model = None if keys["model"] is None else _read_factors(keys["model"], old.sizes)
    return Fitted(method, seed, implicit, old, ratings, model), grown, added


def _read_vocabularies(columns: Any, sizes: Any) -> tuple[Vocabulary, Vocabulary]:
    """As it was fitted, and as it has grown."""
    part, first, later = "its names", dict[str, list[str]](), dict[str, list[str]]()
    columns = expect_list(columns, part)
    for written, size in zip(columns, expect_list(sizes, part, int, len(columns)), strict=True):
        column, names = expect_list(written, part, length=2)
        expect(isinstance(column, str) and column not in first, part)
        names = expect_list(names, part, str)
        expect(0 <= size <= len(names) == len(set(names)), part)
        first[column], later[column] = names[:size], names[size:]
    expect(tuple(first)[:FIRST_CONTEXT] == RESERVED[:FIRST_CONTEXT], part)
    old = Vocabulary(list(first)).extended(first)
    return old, old.extended(later)


def _read_ratings(written: Any, sizes: Sequence[int], part: str) -> Ratings:
    codes, values = expect_list(written, part, length=2)
    codes = expect_array(codes, part, np.int32, (None, len(sizes)))
    values = expect_array(values, part, np.float64, (len(codes),), -MAX_RATING, MAX_RATING)
    expect((ratings := Ratings(codes, values)).within(sizes), part)
    return ratings


def _read_factors(written: Any, sizes: Sequence[int]) -> Factors:
    part = "its factors"
    factors = Factors(*expect_list(written, part, length=len(Factors._fields)))
    vectors = expect_list(factors.vectors, part, np.ndarray)
    expect(len(vectors) in (FIRST_CONTEXT, len(sizes)) and isinstance(factors.tensor, bool), part)
    expect(vectors[0].ndim == 2 and (width := vectors[0].shape[1]), part)
    scale = expect_number(factors.scale, part, 1e-300, MAX_RATING)
    return Factors(
        mean=expect_number(factors.mean, part, -_MAX_EFFECT, _MAX_EFFECT),
        noise=expect_number(factors.noise, part, 0, _MAX_EFFECT**2),
        effects=[_read_effect(each, len(sizes)) for each in expect_list(factors.effects, part)],
        vectors=[
            expect_array(each, part, np.float32, (size + 1, width), -_MAX_FACTOR, _MAX_FACTOR)
            for each, size in zip(vectors, sizes, strict=False)
        ],
        tensor=factors.tensor,
        scale=scale,
        spread=expect_number(factors.spread, part, 0, scale * _MAX_FACTOR**2),
    )


def _read_effect(written: Any, column_count: int) -> Effect:
    part = "its effects"
    effect = Effect(*expect_list(written, part, length=len(Effect._fields)))
    columns = expect_list(effect.columns, part, int)
    expect(0 < len(columns) == len(set(columns) & set(range(column_count))), part)
    keys = expect_array(effect.keys, part, np.int64, (None,))
    expect((keys[1:] > keys[:-1]).all(), part)
    return Effect(
        columns=list(map(int, columns)),
        keys=keys,
        values=expect_array(effect.values, part, np.float64, keys.shape, -_MAX_EFFECT, _MAX_EFFECT),
        doubts=expect_array(effect.doubts, part, np.float64, keys.shape, 0, _MAX_EFFECT**2),
        variance=expect_number(effect.variance, part, 0, _MAX_EFFECT**2),
    )
