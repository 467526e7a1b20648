"""A recommender as plain data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from usermodel.model.schema import FORMAT
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.methods import METHODS, trained
from usermodel.recommend.ratings import ITEM, Ratings, with_unused
from usermodel.recommend.vocabulary import Vocabulary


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
    """Damaged data raises whatever it meets."""
    keys = data["recommender"]
    names, sizes = dict(keys["grown"]), keys["vocabulary"]
    old = Vocabulary(list(names)).extended(
        {c: names[c][:size] for c, size in zip(names, sizes, strict=True)}
    )
    method, ratings = METHODS[METHODS.index(keys["method"])], Ratings(*keys["ratings"])
    fitted = Fitted(method, int(keys["seed"]), bool(keys["implicit"]), old, ratings, None)
    grown = old.extended({c: names[c][size:] for c, size in zip(names, old.sizes, strict=True)})
    added = Ratings(*keys["added"])
    for (codes, values), known in ((ratings, old), (added, grown)):
        within = (codes < known.sizes).all() and (codes[:, :2] >= 0).all()
        if not within or len(codes) != len(values) or codes.dtype != np.int32:
            raise ValueError
    if keys["model"] is None:
        return fitted, grown, added
    model = Factors(*keys["model"])
    model = model._replace(effects=[Effect(*each) for each in model.effects])
    return fitted._replace(model=model), grown, added
