"""What `fit` learns, which every adapted recommender shares."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from usermodel.errors import LogError, quote
from usermodel.events.log import Log
from usermodel.recommend import attributes as described
from usermodel.recommend.attributes import Attribute, emptied, filled, of_items
from usermodel.recommend.factors import Factors
from usermodel.recommend.gibbs_fit import SWEEPS, forms, sample
from usermodel.recommend.headers import others_of
from usermodel.recommend.lists.ranker import Ranker
from usermodel.recommend.lists.tuning import Liking, fit_ranker
from usermodel.recommend.lists.usage import Usage
from usermodel.recommend.methods import trained
from usermodel.recommend.ratings import (
    IDS,
    ITEM,
    Feedback,
    Ratings,
    are_uses,
    values_of,
    with_unused,
)
from usermodel.recommend.vocabulary import Vocabulary

_TRIAL_SWEEPS = 30


class Fitted(NamedTuple):
    """With `implicit` feedback, `ratings` are the uses, and a `ranker` needs no `model`."""

    method: str
    seed: int
    implicit: bool
    vocabulary: Vocabulary
    ratings: Ratings
    model: Any = None
    attributes: Sequence[Attribute] = ()
    ranker: Ranker | None = None

    def visible(self, codes: np.ndarray) -> np.ndarray:
        """The published methods would take an attribute for a context."""
        return codes if self.method == "auto" else emptied(self.attributes, codes)

    def examples(self, ratings: Ratings, items: int) -> Ratings:
        ratings, random = (
            ratings._replace(codes=self.visible(ratings.codes)),
            np.random.default_rng(self.seed),
        )
        return with_unused(ratings, items, random) if self.implicit else ratings

    def model_of(self, ratings: Ratings, sizes: Sequence[int], sweeps: int = SWEEPS) -> Any:
        examples = self.examples(ratings, sizes[ITEM])
        if self.method != "auto":
            return trained(self.method, examples, sizes, self.seed)
        owners = {each.column: each.owner if each.is_shared() else None for each in self.attributes}
        return sample(forms(len(sizes), owners)["auto"], examples, sizes, self.seed, sweeps)


class General:
    """A fitted recommender, with the counts that follow from its ratings."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted, values = fitted, fitted.ratings.values
        self.feedback, self._unit = Feedback.of(values, fitted.implicit), values.std() or 1.0
        self.range = (0, 1) if fitted.implicit else (values.min(), values.max())
        weights, sizes = self.feedback.weights(values), fitted.vocabulary.sizes
        self.usage = Usage(fitted.ratings.codes, weights, sizes, fitted.attributes)

    def liking(self, ratings: np.ndarray | None) -> np.ndarray | None:
        """Predicted ratings, as a ranker takes them. Predicted counts tell it nothing."""
        if ratings is None or self.feedback.counts:
            return None
        return (ratings - self.feedback.usual) / self._unit

    def _liking_from(self, ratings: Ratings) -> Liking:
        fitted = self.fitted
        if self.feedback.counts:
            return lambda _: None
        model: Factors = fitted.model_of(ratings, fitted.vocabulary.sizes, _TRIAL_SWEEPS)
        return lambda situations: self.liking(
            model.every_item(situations, of_items(fitted.attributes))
        )

    def learn(self) -> None:
        fitted = self.fitted
        if fitted.method == "auto":
            given = self.feedback, self.usage, fitted.attributes, self._liking_from, fitted.seed
            fitted = fitted._replace(ranker=fit_ranker(fitted.ratings, *given))
        if not (fitted.ranker and fitted.implicit):
            fitted = fitted._replace(model=fitted.model_of(fitted.ratings, fitted.vocabulary.sizes))
        self.fitted = fitted


def side_codes(sides: dict[int, Log], vocabulary: Vocabulary) -> Iterator[np.ndarray]:
    """Of each table of attributes, in which an id's rows must agree."""
    for owner, side in sides.items():
        codes = vocabulary.encode(side)
        _, firsts, ids = np.unique(codes[:, owner], return_index=True, return_inverse=True)
        if (wrong := (codes != codes[firsts[ids]]).any(axis=1)).any():
            name = vocabulary.names[IDS[owner]][codes[wrong.argmax(), owner]]
            problem = f"the {IDS[owner]} {quote(name)} had other attributes in an earlier row."
            raise side.error(wrong, f"{problem} Give it one row, and each tag a column.")
        yield codes


def read_ratings(
    log: Log, sides: dict[int, Log], method: str, context: Sequence[str] | None, seed: int
) -> Fitted:
    """All but the models. `sides` are the tables of users and items, by the place of their id."""
    values, stated = values_of(log, context or ()), dict[str, int]()
    for owner, side in sides.items():
        for name in others_of(side):
            if stated.setdefault(name, owner) != owner:
                raise LogError(f"The users and the items both have {quote(name)}. Rename one.")
    vocabulary = Vocabulary.for_log(log, context, *sides.values())
    tables = [vocabulary.encode(log), *side_codes(sides, vocabulary)]
    for (owner, side), codes in zip(sides.items(), tables[1:], strict=True):
        if not np.isin(codes[:, owner], tables[0][:, owner]).any():
            raise LogError(
                f"{side.name} has none of the ids that are in the ratings. Write them alike."
            )
    owners = described.owners_in(tables[0]) if context is None else {}
    for column, name in list(enumerate(vocabulary.columns))[len(IDS) :]:
        for owner in (owner for owner, side in sides.items() if side.find(name)):
            owners[column] = owner
    attributes = described.noted(described.blank_attributes(owners), tables, vocabulary.sizes)
    ratings = Ratings(filled(attributes, tables[0]), values)
    return Fitted(method, seed, are_uses(log, values), vocabulary, ratings, None, attributes)
