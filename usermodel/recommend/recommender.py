"""The recommender."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import reduce
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast, get_args

import numpy as np
import pyarrow as pa

from usermodel.argument_types import Id, TableSource
from usermodel.errors import UserModelError, check_choice, check_count, quote
from usermodel.events.log import Log
from usermodel.events.values import text_of
from usermodel.model.file.save import save_arrays
from usermodel.recommend import file, groups, headers
from usermodel.recommend.attributes import emptied, filled, noted, of_items
from usermodel.recommend.crosses import keys_of
from usermodel.recommend.fitted import General, read_ratings, side_codes
from usermodel.recommend.lists.kernels import best_of
from usermodel.recommend.methods import METHODS, Method
from usermodel.recommend.ratings import FIRST_CONTEXT, IDS, ITEM, USER, Ratings, values_of
from usermodel.recommend.scoring import Request, Scorer
from usermodel.recommend.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

Order = Literal["auto", "rating"]


class Recommendation(NamedTuple):
    """An `item`, as text, and its `score`: a predicted rating or a probability."""

    item: str
    score: float


class Recommender:
    """Predicts ratings and ranks items, for a user in a context.

    Parameters
    ----------
    method
        The model of the ratings, one of `METHODS`.
    context
        The context columns. By default they are all that have no role, but for a saved index.
        Of those, one that the item or the user mostly fixes is taken as an attribute.
    columns
        The header of the "user", "item", "rating", "count" or "timestamp", if it is no usual one.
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
        self,
        method: Method = "auto",
        *,
        context: Iterable[str] | None = None,
        columns: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> None:
        check_choice("method", method, METHODS)
        check_count("seed", seed, least=0)
        self.method, self.seed = method, int(seed)
        context = [context] if isinstance(context, str) else context
        self.context = None if context is None else list(context)
        self.columns = self._headers = headers.checked(columns)
        self._fitted: Scorer | None = None

    @property
    def _scorer(self) -> Scorer:
        if self._fitted is None:
            raise UserModelError("The recommender is not fitted yet. Call fit first.")
        return self._fitted

    def _open(self, table: Any, needs: Collection[str] = IDS) -> Log:
        """A table that comes after `fit`."""
        contexts = self._scorer.vocabulary.columns[FIRST_CONTEXT:]
        log = headers.open_table(table, needs, self._headers, contexts)
        headers.refuse_misspelt(log, contexts)
        return log

    def fit(
        self,
        ratings: TableSource,
        *,
        users: TableSource | None = None,
        items: TableSource | None = None,
    ) -> "Recommender":
        """Learn from ratings, in place of anything learnt before.

        Parameters
        ----------
        ratings
            The columns `user`, `item` and `rating`, and any contexts. With no `rating`, or all 1,
            each row is a use, and any `count` says how sure a one.
        users, items
            Tables of attributes, with a row for each id. They may name ids that have no ratings.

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
        log, named = headers.open_to_fit(ratings, self.columns, self.context or ())
        sides = headers.open_sides(users, items, named)
        general = General(read_ratings(log, sides, self.method, self.context, self.seed))
        general.learn()
        fitted, self._headers = general.fitted, named
        self._fitted = Scorer(
            general, fitted.vocabulary, fitted.ratings.take(slice(0)), fitted.attributes
        )
        return self

    def adapt(
        self,
        ratings: TableSource | None = None,
        *,
        users: TableSource | None = None,
        items: TableSource | None = None,
    ) -> "Recommender":
        """A new recommender that also knows these ratings, of new or old users, items or contexts.

        Parameters
        ----------
        ratings
            Rows as in `fit`. A rating replaces any that an earlier `adapt` gave for the same user,
            item and context.
        users, items
            Tables of attributes, with a row for each id. They may name ids that have no ratings.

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
        old, sides = self._scorer, headers.open_sides(users, items, self._headers)
        implicit, added, logs = old.general.fitted.implicit, old.added, list(sides.values())
        for side in logs:
            headers.refuse_misspelt(side, old.vocabulary.columns[FIRST_CONTEXT:])
        if ratings is not None:
            logs.insert(0, log := self._open(ratings, IDS if implicit else (*IDS, "rating")))
            values = values_of(log, old.vocabulary.columns)
            if implicit and "rating" in log.columns and (wrong := ~np.isin(values, (0, 1))).any():
                raise log.error(wrong, "the recommender was fitted on uses, so a rating is 0 or 1.")
        vocabulary = reduce(Vocabulary.grown, logs, old.vocabulary)
        tables = [] if ratings is None else [vocabulary.encode(log)]
        tables, columns = [*tables, *side_codes(sides, vocabulary)], range(len(vocabulary.sizes))
        attributes = noted(old.attributes, tables, vocabulary.sizes)
        if ratings is not None:
            new = Ratings(filled(attributes, tables[0]), values)
            olds, news = (
                keys_of(emptied(attributes, each.codes), columns)[0] for each in (added, new)
            )
            added = added.take(~np.isin(olds, news)).joined(new)
        adapted = copy(self)
        adapted._fitted = Scorer(old.general, vocabulary, added, attributes)
        return adapted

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
        return self._scorer.predict(self._scorer.vocabulary.encode(self._open(frame)))

    def _codes(self, place: int, ids: Any, option: str) -> np.ndarray:
        if isinstance(ids, str | bytes) or hasattr(ids, "columns") or not isinstance(ids, Iterable):
            raise UserModelError(f"{option} is a list of ids, not {quote(ids)}.")
        return np.array([self._scorer.vocabulary.code(place, each) for each in ids], np.int32)

    def _request(self, context: Any, n: int, seen: bool, candidates: Any, by: str) -> Request:
        scorer, allowed = self._scorer, None
        check_count("n", n)
        check_choice("by", by, get_args(Order))
        filters = [each.column for each in of_items(scorer.attributes)]
        situations, chances = scorer.vocabulary.situations(context, filters)
        if candidates is not None:
            codes = self._codes(ITEM, candidates, "candidates")
            if len(codes) and codes.max() < 0:
                raise UserModelError(
                    "No candidate is a known item. Add them with adapt(items=...)."
                )
            allowed = np.isin(np.arange(scorer.vocabulary.sizes[ITEM]), codes)
        return Request(
            situations, chances, scorer.allowed(situations, allowed), seen, by == "rating"
        )

    def _named(self, items: np.ndarray, scores: np.ndarray) -> list[Recommendation]:
        names = self._scorer.vocabulary.names["item"]
        return [Recommendation(names[i], float(s)) for i, s in zip(items, scores, strict=True)]

    def _best(
        self, order: np.ndarray, scores: np.ndarray, n: int, allowed: Any
    ) -> list[Recommendation]:
        items, kept = best_of(
            np.where(True if allowed is None else allowed, order, -np.inf)[None], n
        )
        return self._named(items[kept > -np.inf], scores[items[kept > -np.inf]])

    def top(
        self,
        user: Id,
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        *,
        seen: bool = False,
        candidates: Iterable[Id] | None = None,
        by: Order = "auto",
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
        candidates
            The only items that may be listed. Any that is not known is passed over.
        by
            "auto" ranks by what will be used and liked, and "rating" by the predicted rating alone.

        Returns
        -------
        list[Recommendation]
            Items with their scores, the best first. Predicted ratings fall only with `by="rating"`.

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
        request = self._request(context, n, seen, candidates, by)
        ((_, _, items, scores),) = self._scorer.lists(self._codes(USER, [user], "user"), request, n)
        return self._named(items, scores)

    def top_for_all(
        self,
        users: Iterable[Id] | None = None,
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        *,
        seen: bool = False,
        candidates: Iterable[Id] | None = None,
        by: Order = "auto",
    ) -> "pd.DataFrame":
        """`top` for many users at once.

        Parameters
        ----------
        users
            Their ids, which may be new. By default they are all who are known.
        context
            One for all of them, as in `top`.
        n
            How many items to list for each, at most.
        seen
            Whether to list items that have been rated already.
        candidates
            The only items that may be listed. Any that is not known is passed over.
        by
            "auto" ranks by what will be used and liked, and "rating" by the predicted rating alone.

        Returns
        -------
        pandas.DataFrame
            The columns `user`, `rank` (from 1), `item` and `score`.

        Raises
        ------
        UserModelError
            If it is not fitted, or an option is not valid.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> uses = pd.DataFrame({"user": list("aabc"), "item": ["jaws", "up", "jaws", "up"]})
        >>> Recommender().fit(uses).top_for_all()[["user", "item"]].to_numpy().tolist()
        [['b', 'up'], ['c', 'jaws']]
        """
        request, names = (
            self._request(context, n, seen, candidates, by),
            self._scorer.vocabulary.names,
        )
        if users is None:
            ids, codes = names["user"], np.arange(len(names["user"]), dtype=np.int32)
        else:
            users = list(users) if isinstance(users, Iterator) else users
            codes, ids = self._codes(USER, users, "users"), list(map(text_of, users))
        parts = self._scorer.lists(codes, request, n) or [(np.zeros(0, int),) * 4]
        rows, ranks, items, scores = map(np.concatenate, zip(*parts, strict=True))
        found = {"user": pa.array(ids, pa.string()).take(rows), "rank": ranks + 1}
        found |= {"item": pa.array(names["item"]).take(items), "score": scores.astype(float)}
        return pa.table(found).to_pandas()

    def similar(
        self, item: Id, n: int = 10, *, candidates: Iterable[Id] | None = None
    ) -> list[Recommendation]:
        """The items that most go with this one, by who uses them and by their attributes.

        Parameters
        ----------
        item
            A known item's id.
        n
            How many items to list, at most.
        candidates
            The only items that may be listed. Any that is not known is passed over.

        Returns
        -------
        list[Recommendation]
            Other items, the most alike first. The scores of all items sum to 1.

        Raises
        ------
        UserModelError
            If it is not fitted with the method "auto", or the item is not known.

        Examples
        --------
        >>> from usermodel.recommend import Recommender
        >>> uses = pd.DataFrame({"user": list("aabbc"), "item": ["cars", "up"] * 2 + ["jaws"]})
        >>> Recommender().fit(uses).similar("up")[0].item
        'cars'
        """
        allowed = self._request(None, n, True, candidates, "auto").allowed
        if (code := self._scorer.vocabulary.code(ITEM, item)) < 0:
            raise UserModelError(f"{quote(item)} is no known item. Add it with adapt(items=...).")
        if (likeness := self._scorer.likeness(code)) is None:
            raise UserModelError('Similar items need a ranker. Fit again, with the method "auto".')
        return self._best(
            np.where(np.arange(len(likeness)) == code, -np.inf, likeness), likeness, n, allowed
        )

    def top_for_group(
        self,
        users: Sequence[Id] | Mapping[Any, float],
        context: Mapping[str, Any] | None = None,
        n: int = 10,
        strategy: groups.Strategy = "average",
        *,
        seen: bool = False,
        candidates: Iterable[Id] | None = None,
        by: Order = "auto",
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
        candidates
            The only items that may be listed. Any that is not known is passed over.
        by
            "auto" ranks by what will be used and liked, and "rating" by the predicted rating alone.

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
        request, scorer = self._request(context, n, seen, candidates, by), self._scorer
        members = self._codes(USER, users, "users")
        order, shown = scorer.by_member(members, request)
        order = groups.combined(order, strategy, shares)
        shown = order.copy() if strategy == "voting" else groups.combined(shown, strategy, shares)
        if not seen:
            order[scorer.seen_by(members).any(axis=0)] = -np.inf
        return self._best(order, shown, n, request.allowed)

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
        log = self._open(together, ("item", "rating"))
        each = [log.with_columns({"user": pa.repeat(text_of(user), len(log))}) for user in users]
        shares = groups.influence_of(np.array(list(map(self.predict, each))), values_of(log))
        return dict(zip(users, shares.tolist(), strict=True))

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"Recommender ({self.method}, not fitted)"
        (users, items, *_), columns = self._fitted.vocabulary.sizes, self._fitted.vocabulary.columns
        fixed = [columns[each.column] for each in self._fitted.attributes]
        contexts = ", ".join(c for c in columns[FIRST_CONTEXT:] if c not in fixed) or "none"
        text = f"Recommender ({self.method}): {items:,} items, {users:,} users; context: {contexts}"
        return text + f"; attributes: {', '.join(fixed)}" * bool(fixed)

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
        2
        """
        return file.describe(self._scorer, self._headers)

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
        scorer, named = file.read(data)
        fitted, contexts = scorer.general.fitted, scorer.vocabulary.columns[FIRST_CONTEXT:]
        loaded = cls(
            cast(Method, fitted.method),
            context=None if fitted.attributes else contexts,
            columns=named,
            seed=fitted.seed,
        )
        loaded._fitted = scorer
        return loaded
