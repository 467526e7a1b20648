"""The recommender."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.errors import LogError, NetworkError, UserModelError, check_choice, check_count
from usermodel.events.log import Log, Table
from usermodel.events.values import text_of
from usermodel.model.network import check_format, save_arrays
from usermodel.recommend import groups, saving
from usermodel.recommend.crosses import keys_of
from usermodel.recommend.factors import Factors
from usermodel.recommend.methods import METHODS, every_item
from usermodel.recommend.ratings import ITEM, USER, Ratings, Vocabulary, open_ratings, values_of
from usermodel.results.ranking import largest


class Recommendation(NamedTuple):
    item: str
    score: float


class Recommender:
    """Predicts ratings from the columns `user`, `item` and `rating`; any other is context.

    `context` names the context columns instead. With no `rating`, each row is a use of its item.
    """

    def __init__(
        self, method: str = "auto", *, context: Iterable[str] | None = None, seed: int = 0
    ) -> None:
        check_choice("method", method, METHODS)
        check_count("seed", seed, least=0)
        self.method, self.seed = method, int(seed)
        context = [context] if isinstance(context, str) else context
        self.context = None if context is None else list(context)
        self._fitted: saving.Fitted | None = None

    @property
    def _general(self) -> saving.Fitted:
        if self._fitted is None:
            raise UserModelError("The recommender is not fitted yet. Call fit first.")
        return self._fitted

    def fit(self, ratings: Table | Log) -> "Recommender":
        log = open_ratings(ratings)
        values, implicit = values_of(log), not log.find("rating")
        vocabulary = Vocabulary.for_log(log, self.context).grown(log)
        known = Ratings(vocabulary.encode(log), values)
        fitted = saving.Fitted(self.method, self.seed, implicit, vocabulary, known, None)
        self._fitted = fitted._replace(model=fitted.model_of(known, vocabulary))
        return self._with(vocabulary, known.take(slice(0)))

    def _with(self, vocabulary: Vocabulary, added: Ratings) -> "Recommender":
        general, sizes = self._general, vocabulary.sizes
        self._vocabulary, self._added, self._model = vocabulary, added, general.model
        every = general.ratings.joined(added)
        if len(added.values) and isinstance(general.model, Factors):
            self._model = general.model.with_rows(general.examples(added, sizes[ITEM]), sizes)
        elif len(added.values):
            self._model = general.model_of(every, vocabulary)
        self._range = (0, 1) if general.implicit else (every.values.min(), every.values.max())
        self._seen = np.sort(every.codes[:, USER].astype(np.int64) << 32 | every.codes[:, ITEM])
        return self

    def adapt(self, ratings: Table) -> "Recommender":
        """A new recommender that also knows these ratings, of new or old users, items or contexts.

        A rating replaces any that an earlier `adapt` gave for the same user, item and context.
        """
        general, log = self._general, open_ratings(ratings)
        if general.implicit == bool(log.find("rating")):
            raise LogError(f"{log.name} needs a column `rating` if and only if `fit` had one.")
        values, vocabulary = values_of(log), self._vocabulary.grown(log)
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
            rated = slice(*np.searchsorted(self._seen, [user << 32, (user + 1) << 32]))
            scores[self._seen[rated] & 0xFFFFFFFF] = -np.inf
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
        shares = np.array(
            list(users.values()) if isinstance(users, Mapping) else [1.0] * len(users)
        )
        if isinstance(users, str) or not (shares >= 0).all() or not shares.sum() > 0:
            raise UserModelError("Give a list of users, or map each to an influence of 0 or more.")
        scores = groups.combined(
            np.array([self._scores(u, context) for u in users]), strategy, shares
        )
        best = self._best(scores, [] if seen else users, n)
        limits = (0, 1) if strategy == "voting" else self._range
        return self._named(best, np.clip(scores[best], *limits))

    def influence(self, users: Sequence[Any], together: Table) -> dict[Any, float]:
        """Each member's share in the group's own ratings: `item`, `rating` and any contexts."""
        log = Log.of(together)
        if not log.find("rating") or not len(users):
            raise LogError(f"{log.name} needs the group's `rating` of each `item`, and some users.")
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
        data = saving.describe(self._general, self._vocabulary, self._added)
        save_arrays(data, path, "recommender")

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recommender":
        check_format(data)
        try:
            fitted, vocabulary, added = saving.read(data)
            loaded = cls(fitted.method, context=vocabulary.columns[2:], seed=fitted.seed)
            loaded._fitted = fitted
            loaded._with(vocabulary, added).top(None)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise NetworkError("not a recommender saved by usermodel, or a damaged one.") from None
        return loaded
