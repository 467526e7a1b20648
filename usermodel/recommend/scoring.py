"""A recommender's answers, in codes: what `fit` learnt, with what `adapt` has added."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from usermodel.recommend.attributes import Attribute, emptied, filled, of_items, situations_of
from usermodel.recommend.crosses import distinct_rows
from usermodel.recommend.factors import Factors
from usermodel.recommend.fitted import General
from usermodel.recommend.lists.cores import one_blas_thread
from usermodel.recommend.lists.kernels import best_of
from usermodel.recommend.lists.ranker import block_of
from usermodel.recommend.lists.usage import Histories
from usermodel.recommend.methods import every_item
from usermodel.recommend.ratings import ITEM, USER, Ratings
from usermodel.recommend.vocabulary import Vocabulary
from usermodel.threads import spread, thread_count


class Request(NamedTuple):
    """What lists are asked for: in `situations` with `chances`, of the items that are `allowed`."""

    situations: np.ndarray
    chances: np.ndarray
    allowed: np.ndarray | None
    seen: bool
    by_rating: bool


class Scorer:
    """A `model` is given if one that knows the added ratings has been fitted before."""

    def __init__(
        self,
        general: General,
        vocabulary: Vocabulary,
        added: Ratings,
        attributes: Sequence[Attribute],
        model: Any = None,
    ) -> None:
        self.general, self.vocabulary, self.added = general, vocabulary, added
        self.attributes, self._described = attributes, of_items(attributes)
        fitted, sizes = general.fitted, vocabulary.sizes
        self._items, self._ranker = sizes[ITEM], fitted.ranker
        self.model, self._usage = model or fitted.model, general.usage
        is_changed = len(added.values) or sizes != fitted.vocabulary.sizes
        pairs = zip(attributes, fitted.attributes, strict=True)
        if is_changed or any((new.values != old.values).any() for new, old in pairs):
            weights = general.feedback.weights(added.values)
            self._usage = general.usage.with_rows(added.codes, weights, sizes, attributes)
        if is_changed and isinstance(fitted.model, Factors):
            self.model = fitted.model.with_rows(fitted.examples(added, self._items), sizes)
        elif not (model or self._ranker) and (is_changed or fitted.model is None):
            self.model = fitted.model_of(fitted.ratings.joined(added), sizes)
        values = np.append([] if fitted.implicit else added.values, general.range)
        self.range = values.min(), values.max()

    def predict(self, codes: np.ndarray) -> np.ndarray:
        codes = filled(self.attributes, codes)
        if self.model is not None:
            return np.clip(self.model.predict(self.general.fitted.visible(codes)), *self.range)
        situations, owners = distinct_rows(situations_of(self._described, codes))
        found, size, order = np.empty(len(codes)), block_of(self._items), np.argsort(owners)
        for start in range(0, len(situations), size):
            block = situations[start : start + size]
            shares = self._matrices(block, False)[0]
            rows = order[slice(*np.searchsorted(owners, [start, start + size], sorter=order))]
            own, items = owners[rows] - start, codes[rows, ITEM]
            is_seen = self.seen_by(block[:, USER])[own, items]
            usual = np.median(shares, axis=1)[own] if items.min() < 0 else 0
            found[rows] = self.shown(
                np.where(items < 0, usual, shares[own, items]), is_seen * (items >= 0)
            )
        return found

    def shown(self, values: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
        """Scores as users see them, from ratings, or from shares where there are no ratings."""
        if self.model is None and self._ranker:
            return self._ranker.chance(values, is_seen > 0, self._items)
        return np.clip(values, *self.range)

    def _matrices(self, situations: np.ndarray, by_rating: bool) -> list[np.ndarray]:
        """(situation, item): what to rank by, and then what is `shown`, if that is another."""
        ratings, situations = None, filled(self.attributes, situations)
        if self.model is not None:
            visible = self.general.fitted.visible(situations)
            ratings = every_item(
                self.model, visible, self._items, self._described * (visible is situations)
            )
            if by_rating or not self._ranker:
                return [ratings]
        assert self._ranker
        histories, liking = self._usage.histories(situations), self.general.liking(ratings)
        shares = self._ranker.scores(self._usage, situations, histories, liking)
        shares /= shares.sum(axis=1, keepdims=True)
        return [shares] if ratings is None else [shares, ratings]

    def _ranks(self, matrices: list[np.ndarray]) -> bool:
        """Whether the first are shares, and not ratings."""
        return self.model is None or len(matrices) > 1

    def averaged(self, users: np.ndarray, request: Request) -> list[np.ndarray]:
        """As `_matrices`, by user, over the request's situations."""
        totals: list[Any] = [0, 0]
        size = max(block_of(self._items) // len(users), 1)
        for start in range(0, len(request.chances), size):
            chances = request.chances[start : start + size]
            situations = np.tile(request.situations[start : start + size], (len(users), 1))
            situations[:, USER] = np.repeat(users, len(chances))
            found = self._matrices(emptied(self._described, situations), request.by_rating)
            if len(request.chances) == 1:
                return found
            for column, _, values in self._described if self._ranks(found) else ():
                named = situations[:, [column]]
                found[0] *= (named < 0) | (named == values[:-1])
                found[0] /= np.maximum(found[0].sum(axis=1, keepdims=True), 1e-30)
            by_user = (chances @ each.reshape(len(users), len(chances), -1) for each in found)
            totals = [total + each for total, each in zip(totals, by_user, strict=False)]
        return totals

    def by_member(self, users: np.ndarray, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """(user, item): what to rank by, on a scale to average, and the scores to show."""
        found = self.averaged(users, request)
        order = np.log(found[0].astype(float) + 1e-300) if self._ranks(found) else found[0]
        return order, self.shown(found[-1], self.seen_by(users))

    def allowed(self, situations: np.ndarray, candidates: np.ndarray | None) -> np.ndarray | None:
        """The candidates that have the attributes of items that some situation names."""
        for column, _, values in self._described:
            if (named := situations[:, column]).max() >= 0:
                meets = np.isin(values[:-1], named[named >= 0])
                candidates = meets if candidates is None else candidates & meets
        return candidates

    def seen_by(self, users: np.ndarray) -> np.ndarray:
        """(user, item): 1 if it was used or rated, -1 if it was shunned, and else 0."""
        is_seen = np.zeros((len(users), self._items), np.int8)
        histories = self._usage.histories(self._usage.without_context(users))
        is_seen[histories.cells] = np.where(histories.weights > 0, 1, -1)
        return is_seen

    def lists(self, users: np.ndarray, request: Request, n: int) -> list[tuple[np.ndarray, ...]]:
        """In blocks: the place of a user, and a rank from 0, an item and its score."""
        size = block_of(self._items)

        def work(start: int) -> tuple[np.ndarray, ...]:
            order, *ratings = self.averaged(some := users[start : start + size], request)
            is_seen = self.seen_by(some)
            if not request.seen:
                np.copyto(order, -np.inf, where=is_seen != 0)
            if request.allowed is not None:
                order[:, ~request.allowed] = -np.inf
            items, scores = best_of(order, n)
            rows, ranks = np.nonzero(scores > -np.inf)
            items = items[rows, ranks]
            return (
                start + rows,
                ranks,
                items,
                self.shown([order, *ratings][-1][rows, items], is_seen[rows, items]),
            )

        with one_blas_thread() if len(users) > size else nullcontext():
            return list(spread(work, range(0, len(users), size), thread_count(None)))

    def likeness(self, item: int) -> np.ndarray | None:
        """Each item's share for someone who has used only this one, less half of its popularity."""
        if not self._ranker:
            return None
        nobody, weight = self._usage.without_context(np.full(1, -1)), np.ones(1, np.float32)
        history = Histories(np.arange(2), np.array([item], np.int32), weight, 0 * weight)
        shares = (
            self._ranker.scores(self._usage, nobody, history, None)[0] / self._usage.shares**0.5
        )
        return shares / shares.sum()
