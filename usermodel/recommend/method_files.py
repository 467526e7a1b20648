"""Each model of ratings from the plain data of its file, with every index checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from usermodel.model.file.expect import expect, expect_array, expect_list, expect_number
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.methods import kind_of
from usermodel.recommend.neighbours import Neighbours
from usermodel.recommend.pre_post_filters import Filtered, Part, Postfilter, Prefilter, Splitting
from usermodel.recommend.ratings import FIRST_CONTEXT, MAX_RATING, Ratings

# Far past anything that `fit` gives, and short of overflow. Factors are in standard deviations.
_MAX_EFFECT, _MAX_FACTOR = 1e6 * MAX_RATING, 1e6
_PART = "its model"


def read_model(method: str, written: Any, sizes: Sequence[int]) -> Any:
    return _READERS[kind_of(method)](written, sizes)


def _sorted(written: Any, dtype: type = np.int64) -> np.ndarray:
    keys = expect_array(written, _PART, dtype, (None,))
    expect((keys[1:] > keys[:-1]).all(), _PART)
    return keys


def _columns(written: Any, count: int) -> list[int]:
    columns = expect_list(written, _PART, int)
    expect(len(columns) == len(set(columns) & set(range(count))), _PART)
    return list(map(int, columns))


def _read_part(written: Any) -> Part:
    level, ids, model = expect_list(written, _PART, length=3)
    ids = [_sorted(each, np.int32) for each in expect_list(ids, _PART, length=2)]
    expect(isinstance(level, int), _PART)
    return Part(level, ids, _read_factors(model, list(map(len, ids))))


def _read_prefilter(written: Any, sizes: Sequence[int]) -> Prefilter:
    (general, keys, chosen, members), found = expect_list(written, _PART, length=4), []
    for member in expect_list(members, _PART):
        columns, own, parts = expect_list(member, _PART, length=3)
        parts = list(map(_read_part, expect_list(parts, _PART)))
        found.append(Filtered(_columns(columns, len(sizes)), _sorted(own), parts))
    shape = (len(keys := _sorted(keys)) + 1,)
    chosen = expect_array(chosen, _PART, np.int64, shape, 0, len(found) - 1)
    return Prefilter(_read_factors(general, sizes), keys, chosen, found)


def _read_postfilter(written: Any, sizes: Sequence[int]) -> Postfilter:
    reranks, general, fits = expect_list(written, _PART, length=3)
    expect(isinstance(reranks, bool), _PART)
    fits = [_read_effect(each, len(sizes)) for each in expect_list(fits, _PART)]
    return Postfilter(reranks, _read_factors(general, sizes), fits)


def _read_splitting(written: Any, sizes: Sequence[int]) -> Splitting:
    (splits, model), doubled = expect_list(written, _PART, length=2), list(sizes)
    splits, found = [expect_list(each, _PART, length=2) for each in expect_list(splits, _PART)], []
    columns = _columns([column for column, _ in splits], FIRST_CONTEXT)
    for column, (_, conditions) in zip(columns, splits, strict=True):
        shape, most = (sizes[column] + 1, 2), np.array([len(sizes) - 1, max(sizes)])
        found.append((column, expect_array(conditions, _PART, np.int64, shape, 0, most)))
        expect(not conditions[-1].any(), _PART)
        doubled[column] *= 2
    return Splitting(found, _read_factors(model, doubled))


def _read_neighbours(written: Any, sizes: Sequence[int]) -> Neighbours:
    ratings, means, tastes, distances = expect_list(written, _PART, length=4)
    return Neighbours(
        read_rows(ratings, sizes, _PART, 2 * MAX_RATING),
        expect_array(means, _PART, np.float64, (sizes[0] + 1,), -_MAX_EFFECT, _MAX_EFFECT),
        expect_array(tastes, _PART, np.float64, (sizes[0] + 1, None), -2, 2),
        expect_array(distances, _PART, np.float64, (len(sizes) - FIRST_CONTEXT,), 0, 1e300),
    )


def read_rows(written: Any, sizes: Sequence[int], part: str, most: float = MAX_RATING) -> Ratings:
    codes, values = expect_list(written, part, length=2)
    codes = expect_array(codes, part, np.int32, (None, len(sizes)))
    values = expect_array(values, part, np.float64, (len(codes),), -most, most)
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
    columns, keys = _columns(effect.columns, column_count), _sorted(effect.keys)
    expect(columns, part)
    return Effect(
        columns=columns,
        keys=keys,
        values=expect_array(effect.values, part, np.float64, keys.shape, -_MAX_EFFECT, _MAX_EFFECT),
        doubts=expect_array(effect.doubts, part, np.float64, keys.shape, 0, _MAX_EFFECT**2),
        variance=expect_number(effect.variance, part, 0, _MAX_EFFECT**2),
    )


_READERS = {
    Factors: _read_factors,
    Prefilter: _read_prefilter,
    Postfilter: _read_postfilter,
    Splitting: _read_splitting,
    Neighbours: _read_neighbours,
}
