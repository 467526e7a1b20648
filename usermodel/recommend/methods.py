"""Each way to model ratings, by name."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from usermodel.recommend.factors import Factors
from usermodel.recommend.gibbs_fit import forms, sample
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
    if method in _NEIGHBOURS:
        from usermodel.recommend.neighbours import Neighbours

        return Neighbours(_NEIGHBOURS[method], ratings, sizes, seed)
    if method in _OTHERS:
        kind, way = _OTHERS[method]
        return kind(way, ratings, sizes, seed)
    return sample(forms(len(sizes))[method], ratings, sizes, seed)


def every_item(model: Any, situations: np.ndarray, chances: np.ndarray, items: int) -> np.ndarray:
    """Each item's score, averaged over the situations."""
    if isinstance(model, Factors):
        return model.every_item(situations, chances)
    scores = np.zeros(items)
    for situation, chance in zip(situations, chances, strict=True):
        codes = np.tile(situation, (items, 1))
        codes[:, ITEM] = np.arange(items)
        scores += chance * model.predict(codes)
    return scores
