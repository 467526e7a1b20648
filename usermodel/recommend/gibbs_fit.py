"""Fitting `Factors` by Gibbs sampling, which also learns every variance."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from usermodel.errors import UserModelError
from usermodel.recommend.crosses import levels_of
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.gibbs import EFFECT, PAIRWISE, PRODUCT, sweep
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER, Ratings

RANK, SWEEPS = 6, 120
_MOST_DRAWS, _LEAST_DRAWS, _MOST_FLOATS = 48, 8, 12_000_000  # of the factors that are kept
_ALIKE = 10.0  # how closely users' noise follows the common level: the shape of its gamma prior


class Form(NamedTuple):
    """The crosses with an effect, and how many of the first columns have factors."""

    crosses: Sequence[Sequence[int]]
    factored: int = FIRST_CONTEXT
    tensor: bool = False


def forms(columns: int, owners: Mapping[int, int | None] = {}) -> dict[str, Form]:
    """`owners` gives the id that each attribute belongs to, or None if it is of no use."""
    contexts = [column for column in range(FIRST_CONTEXT, columns) if column not in owners]
    plain, described = [(USER,), (ITEM,)], list[tuple[int, ...]]()
    for column, owner in ((c, owner) for c, owner in owners.items() if owner is not None):
        described += [(column,), (USER + ITEM - owner, column), *((column, c) for c in contexts)]
        described += [(column, other) for other in owners if (owner, owners[other]) == (ITEM, USER)]
    alone, users, items, pairs = (
        [(*ids, context) for context in contexts] for ids in ((), (USER,), (ITEM,), (USER, ITEM))
    )
    whole = [(USER, *contexts), (ITEM, *contexts)] * (len(contexts) > 1)
    return {
        "auto": Form([*plain, (USER, ITEM), *alone, *users, *items, *pairs, *whole, *described]),
        "no_context": Form([*plain, (USER, ITEM)]),
        "biased_mf": Form(plain),
        "camf_c": Form(plain + alone),
        "camf_ci": Form(plain + items),
        "camf_cu": Form(plain + users),
        "camf_cuci": Form(plain + users + items),
        "tensor": Form(plain + alone, columns, tensor=True),
        "fm": Form(plain + alone, columns),
    }


def sample(
    form: Form, ratings: Ratings, sizes: Sequence[int], seed: int, sweeps: int = SWEEPS
) -> Factors:
    """Effects are averaged over the sweeps after the first sixth, and factors over some of them."""
    if not ratings.within(sizes):  # the kernel checks no index
        raise UserModelError("Every rating needs a user and an item that the recommender knows.")
    random, (codes, values) = np.random.default_rng(seed), ratings
    mean, unit = values.mean(), values.std() or 1.0
    crossed = [(cross, *levels_of(codes, cross)) for cross in form.crosses]
    crossed = [  # an effect that is nearly never seen twice cannot be told from noise
        (cross, keys, at)
        for cross, keys, at in crossed
        if 0 < len(keys) < 0.9 * (at >= 0).sum() or tuple(cross) in ((USER,), (ITEM,))
    ]
    count, factored = len(crossed), list(sizes[: form.factored])
    levels = np.ascontiguousarray(
        [*(at for _, _, at in crossed), *codes.T[: len(factored)]], np.int32
    )
    tables = np.append(np.arange(count), np.tile(count + np.arange(len(factored)), RANK))
    starts = np.cumsum([0, *(len(keys) for _, keys, _ in crossed), *factored * RANK])
    firsts, kind = count + len(factored) * np.arange(RANK), PRODUCT if form.tensor else PAIRWISE
    blocks = np.array([(EFFECT, 0, count), *((kind, n, n + len(factored)) for n in firsts)])
    state, means, precisions = (
        np.zeros(starts[-1]),
        np.zeros(starts[-1]),
        np.full(len(tables), 10.0),
    )
    errors, users = (values - mean) / unit, codes[:, USER]
    rated, common = np.bincount(users, minlength=sizes[USER]), 1.0
    sharpness, burn, end = np.ones(sizes[USER]), sweeps // 6, starts[count]
    draws = int(np.clip(_MOST_FLOATS // (RANK * sum(factored)), _LEAST_DRAWS, _MOST_DRAWS))
    kept = np.unique(np.linspace(burn, sweeps - 1, draws).astype(int))
    vectors = [np.zeros((size + 1, len(kept), RANK), np.float32) for size in factored]
    effects, squares, variances, noise = np.zeros(end), np.zeros(end), np.zeros(len(tables)), 0.0
    for number in range(sweeps):
        model = blocks, tables, starts, levels, state, means, precisions
        sweep(*model, errors, sharpness[users], random)
        wrong = np.bincount(users, errors * errors, sizes[USER])
        sharpness = random.standard_gamma(_ALIKE + rated / 2) / (_ALIKE * common + wrong / 2)
        common = max(random.gamma(_ALIKE * len(rated)) / (_ALIKE * sharpness.sum()), 1e-3)
        if number >= burn:
            effects += means[:end]
            squares += state[:end] ** 2
            variances, noise = variances + 1 / precisions, noise + wrong.sum() / len(errors)
        if number in kept:
            parts = np.split(state[end:].reshape(RANK, -1), np.cumsum(factored)[:-1], axis=1)
            for vector, part in zip(vectors, parts, strict=True):
                vector[:-1, np.searchsorted(kept, number)] = part.T
    effects, squares, variances = (each / (sweeps - burn) for each in (effects, squares, variances))
    doubts = unit**2 * np.maximum(squares - effects**2, 1e-6)
    found = [
        Effect(cross, keys, unit * effects[a:b], doubts[a:b], unit**2 * variance)
        for (cross, keys, _), a, b, variance in zip(
            crossed, starts, starts[1:], variances, strict=False
        )
    ]
    flat = [each.reshape(len(each), -1) for each in vectors]
    spread, noise = unit * variances[firsts].mean(), unit**2 * noise / (sweeps - burn)
    return Factors(mean, noise, found, flat, form.tensor, float(unit / len(kept)), spread)
