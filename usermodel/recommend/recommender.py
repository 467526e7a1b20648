"""The recommender."""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from usermodel.argument_types import Id, TableSource
from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.events.values import text_of
from usermodel.model.file.save import check_format, save_arrays
from usermodel.recommend import file, groups
from usermodel.recommend.crosses import keys_of
from usermodel.recommend.factors import Factors
from usermodel.recommend.methods import METHODS, Method, every_item
from usermodel.recommend.ratings import ITEM, USER, Ratings, are_uses, open_ratings, values_of
from usermodel.recommend.vocabulary import Vocabulary
from usermodel.results.ranking import largest


class Recommendation(NamedTuple):
    """An `item`, as text, and its `score`: a predicted rating or a probability."""

    item: str
    score: float


def _sorted_pairs(ratings: Ratings) -> np.ndarray:
    """A number for each row's user and item, with a user's together."""
    return np.sort(ratings.codes[:, USER].astype(np.int64) << 32 | ratings.codes[:, ITEM])


class Recommender:
    """Predicts ratings and ranks items, for a user in a context.

    Parameters
    ----------
    method
        The model of the ratings, one of `METHODS`.
    context
        The context columns. By default they are all but `user`, `item`, `rating`, `timestamp` and a
        saved index.
    seed
        The seed of every random choice. The same seed gives the same result.

    Raises
    ------
    UserModelError
        If the method is unknown, or `seed` is not a whole number of 0 or more.

    Examples
    --------
    >>> from usermodel.recommend import Recommender
    >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
    >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
    >>> Recommender().fit(ratings)
    Recommender (auto): 2 items, 3 users; context: none
    """

    def __init__(
        self, method: Method = "auto", *, context: Iterable[str] | None = None, seed: int = 0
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

    def fit(self, ratings: TableSource) -> "Recommender":
        """Learn from ratings, in place of anything learnt before.

        Parameters
        ----------
        ratings
            The columns `user`, `item` and `rating`, and any contexts. With no `rating`, or all 1,
            each row is a use.

        Returns
        -------
        Recommender
            This recommender, now fitted.

        Raises
        ------
        LogError
            If a column is missing, or a rating is not a number.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> Recommender().fit(ratings).top("a newcomer")[0].item
        'up'
        """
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

    def adapt(self, ratings: TableSource) -> "Recommender":
        """A new recommender that also knows these ratings, of new or old users, items or contexts.

        Parameters
        ----------
        ratings
            Rows as in `fit`. A rating replaces any that an earlier `adapt` gave for the same user,
            item and context.

        Returns
        -------
        Recommender
            The adapted recommender. This one stays as it is.

        Raises
        ------
        UserModelError
            If it is not fitted, a column is missing, or a rating is not valid.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> more = pd.DataFrame({"user": ["d"], "item": ["up"], "rating": [5]})
        >>> [each.item for each in recommender.adapt(more).top("d")]
        ['jaws']
        """
        implicit = self._general.implicit
        log = open_ratings(ratings, ("user", "item") if implicit else ("user", "item", "rating"))
        values, vocabulary = values_of(log), self._vocabulary.grown(log)
        if implicit and (wrong := ~np.isin(values, (0, 1))).any():
            raise log.error(wrong, "the recommender was fitted on uses, so a rating is 0 or 1.")
        new, old = Ratings(vocabulary.encode(log), values), self._added
        olds, news = (keys_of(each.codes, range(len(vocabulary.sizes)))[0] for each in (old, new))
        return copy(self)._with(vocabulary, old.take(~np.isin(olds, news)).joined(new))

    def predict(self, frame: TableSource) -> np.ndarray:
        """Predict a rating for each row.

        Parameters
        ----------
        frame
            The columns `user` and `item`, and any contexts. A value that is new or empty, or a
            context that is left out, counts as unknown.

        Returns
        -------
        numpy.ndarray
            A rating for each row, within the range of the known ones; from 0 to 1 for uses.

        Raises
        ------
        UserModelError
            If it is not fitted, or the table cannot be read.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> recommender.predict(ratings).shape
        (6,)
        """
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
        user: Id,
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        *,
        seen: bool = False,
    ) -> list[Recommendation]:
        """The best items for one user.

        Parameters
        ----------
        user
            The user's id, which may be new.
        context
            A value for each context, or the chances of its values, or a tracker's `Belief`. Scores
            are averaged over what is uncertain.
        n
            How many items to list, at most.
        seen
            Whether to list items that have been rated already.

        Returns
        -------
        list[Recommendation]
            Items with their scores, the best first.

        Raises
        ------
        UserModelError
            If it is not fitted, `n` is below 1, or `context` is not valid.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> [each.item for each in recommender.top("a", seen=True)]
        ['up', 'jaws']
        """
        scores = self._scores(user, context)
        best = self._best(scores, [] if seen else [user], n)
        return self._named(best, np.clip(scores[best], *self._range))

    def top_for_group(
        self,
        users: Sequence[Id] | Mapping[Any, float],
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        strategy: groups.Strategy = "average",
        *,
        seen: bool = False,
    ) -> list[Recommendation]:
        """The best items for several users together.

        Parameters
        ----------
        users
            The members' ids, or a mapping from each to their influence.
        context
            A value for each context, or the chances of its values, or a tracker's `Belief`. Scores
            are averaged over what is uncertain.
        n
            How many items to list, at most.
        strategy
            Whether an item gets the members' "average" score, their lowest ("least_misery"), or
            Borda's count of their rankings ("voting").
        seen
            Whether to list items that have been rated already.

        Returns
        -------
        list[Recommendation]
            Items with their scores, the best first.

        Raises
        ------
        UserModelError
            If it is not fitted, the group is empty, an influence is below 0, or an option is not
            valid.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> recommender.top_for_group(["a", "b"], strategy="least_misery", seen=True)[0].item
        'up'
        """
        check_choice("strategy", strategy, groups.STRATEGIES)
        shares = groups.shares_of(users)
        by_member = np.array([self._scores(user, context) for user in users])
        scores = groups.combined(by_member, strategy, shares)
        best = self._best(scores, [] if seen else users, n)
        limits = (0, 1) if strategy == "voting" else self._range
        return self._named(best, np.clip(scores[best], *limits))

    def influence(self, users: Sequence[Id], together: TableSource) -> dict[Any, float]:
        """Learn each member's share in the ratings that a group gave together.

        Parameters
        ----------
        users
            The members' ids.
        together
            The group's own ratings: `item`, `rating` and any contexts.

        Returns
        -------
        dict[Any, float]
            Shares that sum to 1, by member, which `top_for_group` takes as `users`.

        Raises
        ------
        UserModelError
            If it is not fitted, the group is empty, or a column is missing.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> together = pd.DataFrame({"item": ["jaws", "up"], "rating": [1, 5]})
        >>> list(recommender.influence(["a", "b"], together))
        ['a', 'b']
        """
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
        """Write a file, with the ratings in it, which `usermodel.load` opens.

        Parameters
        ----------
        path
            A name that ends in `.npz`. A file that is there is replaced.

        Raises
        ------
        UserModelError
            If it is not fitted, or the name has another suffix.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> recommender.save("films.npz")
        """
        save_arrays(self.to_dict(), path, "recommender")

    def to_dict(self) -> dict[str, Any]:
        """The recommender as the data that its file holds, with the ratings in it.

        Returns
        -------
        dict[str, Any]
            Plain values and NumPy arrays, which `from_dict` takes.

        Raises
        ------
        UserModelError
            If it is not fitted.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> recommender.to_dict()["format"]
        1
        """
        return file.describe(self._general, self._vocabulary, self._added)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Recommender":
        """A recommender from the data that its file holds.

        Parameters
        ----------
        data
            What `to_dict` gave.

        Returns
        -------
        Recommender
            The fitted recommender.

        Raises
        ------
        UserModelError
            If the data is damaged, or of a later format.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> ratings = pd.DataFrame({"user": list("aabbcc"), "item": ["jaws", "up"] * 3})
        >>> ratings["rating"] = [1, 5, 2, 5, 1, 4]
        >>> recommender = Recommender().fit(ratings)
        >>> Recommender.from_dict(recommender.to_dict())
        Recommender (auto): 2 items, 3 users; context: none
        """
        check_format(data)
        fitted, vocabulary, added = file.read(data)
        loaded = cls(cast(Method, fitted.method), context=vocabulary.columns[2:], seed=fitted.seed)
        loaded._start(fitted)
        return loaded._with(vocabulary, added)
