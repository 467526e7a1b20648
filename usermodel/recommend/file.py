"""A recommender as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from usermodel.model.file.expect import expect, expect_array, expect_list
from usermodel.model.file.save import check_format
from usermodel.recommend.attributes import Attribute
from usermodel.recommend.factors import Factors
from usermodel.recommend.fitted import Fitted, General
from usermodel.recommend.headers import ROLES
from usermodel.recommend.lists.ranker import MOST_STEP, POWERS, Blend, Ranker
from usermodel.recommend.lists.tastes import Tastes, places_of
from usermodel.recommend.method_files import read_model, read_rows
from usermodel.recommend.methods import METHODS, kind_of
from usermodel.recommend.ratings import FIRST_CONTEXT, IDS, ITEM, USER
from usermodel.recommend.scoring import Scorer
from usermodel.recommend.vocabulary import Vocabulary

FORMAT = 2
# What format 1 lacks. It also has no model but `Factors`, so any other is fitted again.
_LATER: dict[str, Any] = {"attributes": [], "described": [], "ranker": None, "headers": {}}
_MAX_WEIGHT = 1e6


def describe(scorer: Scorer, headers: Mapping[str, str]) -> dict[str, Any]:
    """`Factors` are as `fit` left them. Any other model knows the added ratings too."""
    fitted = scorer.general.fitted
    keys = fitted._asdict() | {"added": scorer.added, "described": scorer.attributes}
    keys |= {"vocabulary": fitted.vocabulary.sizes, "grown": list(scorer.vocabulary.names.items())}
    keys["model"] = fitted.model if isinstance(fitted.model, Factors) else scorer.model
    return {"format": FORMAT, "recommender": keys | {"headers": dict(headers)}}


def read(data: Mapping[str, Any]) -> tuple[Scorer, dict[str, str]]:
    """Every code is checked against its vocabulary, since kernels index by them."""
    check_format(data, FORMAT)
    keys: Any = data.get("recommender")
    expect(isinstance(keys, Mapping), "its keys")
    keys = {**_LATER, **keys} if str(data.get("format")) == "1" else keys
    expect(keys.keys() >= {*Fitted._fields, *_LATER, "added", "grown"}, "its keys")
    method, seed, implicit, headers = (keys[k] for k in ("method", "seed", "implicit", "headers"))
    expect(isinstance(method, str) and method in METHODS, "its method")
    expect(isinstance(seed, int) and seed >= 0 and isinstance(implicit, bool), "its settings")
    expect(isinstance(headers, Mapping) and headers.keys() <= set(ROLES), "its settings")
    expect(
        len(set(expect_list([*headers.values()], "its settings", str))) == len(headers),
        "its settings",
    )
    old, grown = _read_vocabularies(keys["grown"], keys["vocabulary"])
    ratings = read_rows(keys["ratings"], old.sizes, "its ratings")
    expect(len(ratings.values) and not (implicit and ratings.values.min() < 0), "its ratings")
    added = read_rows(keys["added"], grown.sizes, "its added ratings")
    first = _read_attributes(keys["attributes"], old.sizes)
    latest = _read_attributes(keys["described"], grown.sizes)
    expect([each[:2] for each in first] == [each[:2] for each in latest], "its attributes")
    ranker = None if keys["ranker"] is None else _read_ranker(keys["ranker"], old.sizes)
    is_general = kind_of(method) is Factors
    model = keys["model"]
    expect(model is not None or (implicit if ranker else not is_general), "its model")
    expect(ranker is None or method == "auto", "its ranker")
    model = (
        None if model is None else read_model(method, model, (old if is_general else grown).sizes)
    )
    fitted = Fitted(
        method, seed, implicit, old, ratings, model if is_general else None, first, ranker
    )
    return Scorer(General(fitted), grown, added, latest, None if is_general else model), dict(
        headers
    )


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
    expect(tuple(first)[:FIRST_CONTEXT] == IDS, part)
    old = Vocabulary(list(first)).extended(first)
    return old, old.extended(later)


def _read_attributes(written: Any, sizes: Sequence[int]) -> list[Attribute]:
    part, found = "its attributes", dict[int, Attribute]()
    for each in expect_list(written, part):
        column, owner, values = expect_list(each, part, length=3)
        expect(type(column) is int and FIRST_CONTEXT <= column < len(sizes), part)
        expect(type(owner) is int and owner in (USER, ITEM) and column not in found, part)
        values = expect_array(values, part, np.int32, (sizes[owner] + 1,), -1, sizes[column] - 1)
        expect(values[-1] == -1, part)
        found[column] = Attribute(column, owner, values)
    return list(found.values())


def _read_ranker(written: Any, sizes: Sequence[int]) -> Ranker:
    part, items = "its ranker", sizes[ITEM]
    tastes, *blends, odds = expect_list(written, part, length=len(Ranker._fields))
    tastes = Tastes(*expect_list(tastes, part, length=len(Tastes._fields)))

    def weights(array: Any, *shape: int | None) -> np.ndarray:
        return expect_array(array, part, np.float32, shape, -_MAX_WEIGHT, _MAX_WEIGHT)

    head = expect_array(tastes.head, part, np.int32, (None,), 0, items - 1)
    neighbours = expect_array(tastes.neighbours, part, np.int32, (items, None), 0, items - 1)
    sources, shape = (
        weights(tastes.sources, items, None),
        (POWERS + len(sizes) - FIRST_CONTEXT + 1,),
    )
    tastes = Tastes(
        head,
        places_of(head, items),
        weights(tastes.ease, len(head), len(head)),
        sources,
        weights(tastes.targets, *sources.shape),
        neighbours,
        weights(tastes.nearness, *neighbours.shape),
    )
    warm, cold = (
        Blend(
            expect_array(
                expect_list(each, part, length=1)[0], part, np.float64, shape, -MOST_STEP, MOST_STEP
            )
        )
        for each in blends
    )
    return Ranker(tastes, warm, cold, expect_array(odds, part, np.float64, (2, 2), -60, 60))
