"""The recommender."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.events.log import Log, Table
from usermodel.events.values import text_of
from usermodel.model.file.save import check_format, save_arrays
from usermodel.recommend import file, groups
from usermodel.recommend.crosses import keys_of
from usermodel.recommend.factors import Factors
from usermodel.recommend.methods import METHODS, every_item
from usermodel.recommend.ratings import ITEM, USER, Ratings, are_uses, open_ratings, values_of
from usermodel.recommend.vocabulary import Vocabulary
from usermodel.results.ranking import largest


class Recommendation(NamedTuple):
    item: str
    score: float


def _sorted_pairs(ratings: Ratings) -> np.ndarray:
    """A number for each row's user and item, with a user's together."""
    return np.sort(ratings.codes[:, USER].astype(np.int64) << 32 | ratings.codes[:, ITEM])


class Recommender:
    """Predicts ratings from the columns `user`, `item` and `rating`; any other is context.

    `context` names the context columns instead. With no `rating`, or all 1, each row is a use.
    """

    def __init__(
        self, method: str = "auto", *, context: Iterable[str] | None = None, seed: int = 0
    ) -> None:
        check_choice("method", method, METHODS)
        check_count("seed", seed, least=0)
        self.method, self.seed = method, int(seed)
        context = [context] if isinstance(context, str) else context
        self.context = None if context is None else list(context)
        self._fitted: file.Fitted | None = None

    @property
    def _general(self) -> file.Fitted:
        if self._fitted is None:
            raise UserModelError("The recommender is not fitted yet. Call fit first.")
        return self._fitted

    def fit(self, ratings: Table | Log) -> "Recommender":
        log = open_ratings(ratings)
        values, vocabulary = values_of(log), Vocabulary.for_log(log, self.context)
        known = Ratings(vocabulary.encode(log), values)
        fitted = file.Fitted(self.method, self.seed, are_uses(values), vocabulary, known, None)
        self._start(fitted._replace(model=fitted.model_of(known, vocabulary)))
        return self._with(vocabulary, known.take(slice(0)))

    def _start(self, fitted: file.Fitted) -> None:
        """Keep what every adapted recommender shares."""
        values = fitted.ratings.values
        self._fitted, self._fitted_pairs = fitted, _sorted_pairs(fitted.ratings)
        self._fitted_range = (0, 1) if fitted.implicit else (values.min(), values.max())

    def _with(self, vocabulary: Vocabulary, added: Ratings) -> "Recommender":
        general, sizes = self._general, vocabulary.sizes
        self._vocabulary, self._added, self._model = vocabulary, added, general.model
        if len(added.values) and isinstance(general.model, Factors):
            self._model = general.model.with_rows(general.examples(added, sizes[ITEM]), sizes)
        elif len(added.values) or general.model is None:
            self._model = general.model_of(general.ratings.joined(added), vocabulary)
        values = np.append(added.values, self._fitted_range)
        self._range, self._added_pairs = (values.min(), values.max()), _sorted_pairs(added)
        return self

    def adapt(self, ratings: Table) -> "Recommender":
        """A new recommender that also knows these ratings, of new or old users, items or contexts.

        A rating replaces any that an earlier `adapt` gave for the same user, item and context.
        """
        implicit = self._general.implicit
        log = open_ratings(ratings, ("user", "item") if implicit else ("user", "item", "rating"))
        values, vocabulary = values_of(log), self._vocabulary.grown(log)
        if implicit and (wrong := ~np.isin(values, (0, 1))).any():
            raise log.error(wrong, "the recommender was fitted on uses, so a rating is 0 or 1.")
        new, old = Ratings(vocabulary.encode(log), values), self._added
        olds, news = (keys_of(each.codes, range(len(vocabulary.sizes)))[0] for each in (old, new))
        return copy(self)._with(vocabulary, old.take(~np.isin(olds, news)).joined(new))

    def predict(self, frame: Table | Log) -> np.ndarray:
        """A rating for each row. What is new, empty or left out counts as unknown."""
        _ = self._general
        found = self._model.predict(self._vocabulary.encode(open_ratings(frame)))
        return np.clip(found, *self._range)

    def _scores(self, user: Any, context: Any) -> np.ndarray:
        _ = self._general
        situations = self._vocabulary.situations(user, context)
        return every_item(self._model, *situations, self._vocabulary.sizes[ITEM])

    def _best(self, scores: np.ndarray, without: Iterable[Any], n: int) -> np.ndarray:
        check_count("n", n)
        for user in (self._vocabulary.code(USER, user) for user in without):
            for pairs in (self._fitted_pairs, self._added_pairs):
                rated = slice(*np.searchsorted(pairs, [user << 32, (user + 1) << 32]))
                scores[pairs[rated] & 0xFFFFFFFF] = -np.inf
        best = largest(scores, n)
        return best[scores[best] > -np.inf]

    def _named(self, items: np.ndarray, scores: np.ndarray) -> list[Recommendation]:
        names = self._vocabulary.names["item"]
        return [Recommendation(names[i], float(s)) for i, s in zip(items, scores, strict=True)]

    def top(
        self,
        user: Any,
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        *,
        seen: bool = False,
    ) -> list[Recommendation]:
        """The best items, without those that the user has rated unless `seen`.

        `context` holds values or chances, or is a `Belief`. Scores are averaged over it.
        """
        scores = self._scores(user, context)
        best = self._best(scores, [] if seen else [user], n)
        return self._named(best, np.clip(scores[best], *self._range))

    def top_for_group(
        self,
        users: Sequence[Any] | Mapping[Any, float],
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        strategy: str = "average",
        *,
        seen: bool = False,
    ) -> list[Recommendation]:
        """By "average", "least_misery" or "voting". `users` may map each to their influence."""
        check_choice("strategy", strategy, groups.STRATEGIES)
        shares = groups.shares_of(users)
        scores = groups.combined(
            np.array([self._scores(u, context) for u in users]), strategy, shares
        )
        best = self._best(scores, [] if seen else users, n)
        limits = (0, 1) if strategy == "voting" else self._range
        return self._named(best, np.clip(scores[best], *limits))

    def influence(self, users: Sequence[Any], together: Table) -> dict[Any, float]:
        """Each member's share in the group's own ratings: `item`, `rating` and any contexts."""
        groups.shares_of(users)
        log = open_ratings(together, ("item", "rating"))
        column = log.find("user") or "user"
        each = [log.with_columns({column: pa.repeat(text_of(user), len(log))}) for user in users]
        shares = groups.influence_of(np.array(list(map(self.predict, each))), values_of(log))
        return dict(zip(users, shares.tolist(), strict=True))

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"Recommender ({self.method}, not fitted)"
        users, items, *_ = self._vocabulary.sizes
        contexts = ", ".join(self._vocabulary.columns[2:]) or "none"
        return f"Recommender ({self.method}): {items:,} items, {users:,} users; context: {contexts}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` file, with the ratings in it, which `usermodel.load` opens."""
        data = file.describe(self._general, self._vocabulary, self._added)
        save_arrays(data, path, "recommender")

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recommender":
        check_format(data)
        fitted, vocabulary, added = file.read(data)
        loaded = cls(fitted.method, context=vocabulary.columns[2:], seed=fitted.seed)
        loaded._start(fitted)
        return loaded._with(vocabulary, added)
