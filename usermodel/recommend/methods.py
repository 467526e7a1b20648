"""Each way to model ratings, by name."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from usermodel.recommend.attributes import Attribute
from usermodel.recommend.factors import Factors
from usermodel.recommend.gibbs_fit import forms, sample
from usermodel.recommend.neighbours import Neighbours
from usermodel.recommend.pre_post_filters import Postfilter, Prefilter, Splitting
from usermodel.recommend.ratings import ITEM, Ratings

_NEIGHBOURS = {"neighbours": "same", "relaxation": "relaxation", "weighting": "weighting"}
_OTHERS: dict[str, tuple[Any, str]] = {
    **{f"prefilter_{way}": (Prefilter, way) for way in ("exact", "generalised", "ensemble")},
    **{f"postfilter_{way}": (Postfilter, way) for way in ("filter", "rerank")},
    **{f"split_{way}": (Splitting, way) for way in ("user", "item", "joint")},
}
METHODS = (*forms(2), *_OTHERS, *_NEIGHBOURS)
Method = Literal[
    "auto",
    "no_context",
    "biased_mf",
    "camf_c",
    "camf_ci",
    "camf_cu",
    "camf_cuci",
    "tensor",
    "fm",
    "prefilter_exact",
    "prefilter_generalised",
    "prefilter_ensemble",
    "postfilter_filter",
    "postfilter_rerank",
    "split_user",
    "split_item",
    "split_joint",
    "neighbours",
    "relaxation",
    "weighting",
]


def trained(method: str, ratings: Ratings, sizes: Sequence[int], seed: int) -> Any:
    """Any method but "auto", which alone takes attributes."""
    if method in _NEIGHBOURS:
        return Neighbours.fitted(_NEIGHBOURS[method], ratings, sizes, seed)
    if method in _OTHERS:
        kind, way = _OTHERS[method]
        return kind.fitted(way, ratings, sizes, seed)
    return sample(forms(len(sizes))[method], ratings, sizes, seed)


def kind_of(method: str) -> type:
    return Neighbours if method in _NEIGHBOURS else _OTHERS.get(method, [Factors])[0]


def every_item(
    model: Any, situations: np.ndarray, items: int, described: Sequence[Attribute]
) -> np.ndarray:
    """Predicted ratings (situation, item)."""
    if isinstance(model, Factors):
        return model.every_item(situations, described)
    codes = np.repeat(situations, items, axis=0)
    codes[:, ITEM] = np.tile(np.arange(items), len(situations))
    return model.predict(codes).reshape(-1, items)
