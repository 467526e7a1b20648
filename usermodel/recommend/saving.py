"""A recommender as plain data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from usermodel.model.schema import FORMAT
from usermodel.recommend.factors import Effect, Factors
from usermodel.recommend.methods import METHODS, trained
from usermodel.recommend.ratings import Ratings, Vocabulary, with_unused


class Fitted(NamedTuple):
    """What `fit` left. With `implicit` feedback, `ratings` are the uses."""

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
        return trained(self.method, self.examples(ratings, sizes[1]), sizes, self.seed)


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
    old = Vocabulary({c: names[c][:size] for c, size in zip(names, sizes, strict=True)})
    method, ratings = METHODS[METHODS.index(keys["method"])], Ratings(*keys["ratings"])
    fitted = Fitted(method, int(keys["seed"]), bool(keys["implicit"]), old, ratings, None)
    grown, added = Vocabulary(names), Ratings(*keys["added"])
    for (codes, values), known in ((ratings, old), (added, grown)):
        within = (codes < known.sizes).all() and (codes[:, :2] >= 0).all()
        if not within or len(codes) != len(values) or codes.dtype != np.int32:
            raise ValueError
    if keys["model"] is None:
        model = fitted.model_of(ratings, old)
    else:
        model = Factors(*keys["model"])
        model = model._replace(effects=[Effect(*each) for each in model.effects])
    return fitted._replace(model=model), grown, added
