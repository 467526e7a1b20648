"""Fitting a ranker, whose blend is tuned to the lists of some users' held-out items."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from usermodel.recommend.attributes import Attribute, of_items, situations_of
from usermodel.recommend.crosses import distinct_rows, keys_of, levels_of
from usermodel.recommend.lists import ranker as places
from usermodel.recommend.lists.cores import one_blas_thread
from usermodel.recommend.lists.kernels import best_of
from usermodel.recommend.lists.ranker import (
    Blend,
    Ranker,
    block_of,
    log_factors,
    log_over_even,
    standing,
    weighed,
)
from usermodel.recommend.lists.tastes import MEMBERS, Tastes
from usermodel.recommend.lists.usage import Usage
from usermodel.recommend.ratings import FIRST_CONTEXT, ITEM, USER, Feedback, Ratings
from usermodel.threads import spread, thread_count

Liking: TypeAlias = Callable[[np.ndarray], np.ndarray | None]  # of situations, as `Ranker` takes it
_LISTS, _FEWEST_LISTS, _HELD = 1000, 30, 0.2
_CANDIDATES, _DEPTH = 60, 15  # items that are ranked in a list, and ranks that count
_NO_LOSS = 0.02  # the share of rows that a ranker may lack without being fitted again
_ODDS_LISTS = 128
_ODDS = np.tile([1, -np.log(3)], (2, 1))  # if the shares were the true ones


class _Lists(NamedTuple):
    """Held-out items that were liked: each is `wanted` by a list, which has a situation."""

    situations: np.ndarray
    owners: np.ndarray
    wanted: np.ndarray


class _Trial:
    """What a blend needs of each list's likeliest items, so that trying one is quick."""

    def __init__(
        self, ranker: Ranker, usage: Usage, lists: _Lists, liking: Liking, is_cold: bool
    ) -> None:
        size = block_of(len(usage.shares))
        blocks = (lists.situations[at : at + size] for at in range(0, len(lists.situations), size))
        parts = list(
            spread(
                lambda block: self._candidates(ranker, usage, block, liking, is_cold),
                blocks,
                thread_count(None),
            )
        )
        items, self._unseen, members, logs = (
            np.concatenate(p, -2) for p in zip(*parts, strict=True)
        )
        self._members, self._logs = members, logs
        self.powers = [n for n, size in enumerate(usage.sizes[FIRST_CONTEXT:]) if size]
        self.powers += [len(usage.sizes) - FIRST_CONTEXT] * (len(logs) > len(self.powers))
        self._standing = [each[items] for each in standing(ranker.tastes, usage)]
        self._shares = usage.shares[items]
        found = (items[lists.owners] == lists.wanted[:, None]) & self._unseen[lists.owners]
        rows, self._places = np.nonzero(found)
        self._owners, counts = lists.owners[rows], np.bincount(lists.owners)
        self._gains = np.append(1 / np.log2(np.arange(_DEPTH) + 2), np.zeros(items.shape[1]))
        self._ideal = np.cumsum(self._gains)[np.minimum(counts, _DEPTH) - 1]

    @staticmethod
    def _candidates(
        ranker: Ranker, usage: Usage, situations: np.ndarray, liking: Liking, is_cold: bool
    ) -> tuple[np.ndarray, ...]:
        histories = seen = usage.histories(situations)
        if is_cold:
            situations = np.where(np.arange(len(usage.sizes)) == USER, -1, situations)
            histories = usage.histories(situations)
        values = [histories.weights, histories.situated][: 1 + bool(usage.contexts)] * (not is_cold)
        members = [
            ranker.tastes.scores((histories.starts, histories.items, each), unit, len(usage.shares))
            for each in values
            for unit in np.eye(MEMBERS).tolist()
        ]
        logs = [each for _, each in log_factors(usage, situations, histories, liking(situations))]
        even = sum(members[:MEMBERS], np.zeros((len(situations), len(usage.shares)), np.float32))
        even = ranker.warm.floored(even, usage.shares)
        if logs:  # take in what lighter or heavier powers would list
            first = np.zeros(even.shape, bool)
            for power in (0, 1, 10):
                tried = weighed(even.copy(), (power * each for each in logs))
                tried[seen.cells] = -np.inf
                np.put_along_axis(first, best_of(tried, _CANDIDATES // 2)[0], True, 1)
            even = np.where(first, np.inf, even)
        even[seen.cells] = -np.inf
        items, scores = best_of(even, _CANDIDATES * (2 + bool(logs)) // 2)
        taken = (
            np.reshape([np.take_along_axis(each, items, 1) for each in group], (-1, *items.shape))
            for group in (members, logs)
        )
        return items, scores > -np.inf, *(each.astype(np.float32) for each in taken)

    def ndcg(self, blend: Blend) -> np.ndarray:
        """By list."""
        weights = np.outer([1, blend.situated], blend.members).ravel()[: len(self._members)]
        tastes = np.einsum("m,mlc->lc", weights.astype(np.float32), self._members)
        scores = blend.floored(tastes * blend.leaning(*self._standing), self._shares)
        logs = (
            p * each for p, each in zip(blend.powers[self.powers].tolist(), self._logs, strict=True)
        )
        rows = (weighed(scores, logs) * self._unseen)[self._owners]
        ranks = (rows >= rows[np.arange(len(rows)), self._places, None]).sum(axis=1) - 1
        return np.bincount(self._owners, self._gains[ranks], len(self._ideal)) / self._ideal

    def tuned(self, start: Blend, free: Sequence[int]) -> Blend:
        """Step one weight at a time, while that gains most of a standard error."""
        best, reached = start, self.ndcg(start)
        for _ in range(3):
            before = best
            for place in free:
                moves = np.outer([-2, -0.8, 0.8, 2], np.arange(len(best.steps)) == place)
                tried = np.clip(best.steps + moves, -places.MOST_STEP, places.MOST_STEP)
                gains = np.array([self.ndcg(Blend(steps)) for steps in tried]) - reached
                sure = gains.sum(axis=1) - 0.7 * np.linalg.norm(gains, axis=1)
                if sure.max() > 1e-9:
                    best, reached = Blend(tried[sure.argmax()]), reached + gains[sure.argmax()]
            if best is before:
                break
        return best


def _held_out(
    ratings: Ratings, liked: np.ndarray, described: Sequence[Attribute], random: np.random.Generator
) -> tuple[np.ndarray, _Lists]:
    """Which rows are held out, as whole pairs, and the lists that they make."""
    counts = np.bincount(ratings.codes[:, USER])
    users = random.permutation(np.flatnonzero(counts > 1))
    users = users[np.cumsum(1 - (1 - _HELD) ** counts[users]) <= _LISTS]
    rows = np.flatnonzero(np.isin(ratings.codes[:, USER], users))
    keys, pairs = levels_of(ratings.codes[rows], (USER, ITEM))
    rows, held = rows[(random.random(len(keys)) < _HELD)[pairs]], np.zeros(len(liked), bool)
    held[rows] = True
    codes, _, wanted = _as_lists(ratings.codes[rows[liked[rows]]], described)
    situations, owners = distinct_rows(codes)
    order = random.permutation(len(situations))
    owners = np.argsort(order)[owners]
    kept = owners < 2 * _LISTS
    return held, _Lists(situations[order[: 2 * _LISTS]], owners[kept], wanted[kept])


def _as_lists(codes: np.ndarray, described: Sequence[Attribute]) -> _Lists:
    """A list for each row."""
    return _Lists(situations_of(described, codes), np.arange(len(codes)), codes[:, ITEM])


def _odds(
    ranker: Ranker, usage: Usage, lists: _Lists, are_seen: bool, random: np.random.Generator
) -> np.ndarray:
    """A logistic regression of some uses against three times as many items, drawn evenly.

    Of those, it takes the ones that are in the user's history, or the ones that are not.
    """
    situations, items = lists.situations[:_ODDS_LISTS], len(usage.shares)
    scores = ranker.scores(usage, situations, histories := usage.histories(situations), None)
    owners, wanted = (each[lists.owners < len(situations)] for each in lists[1:])
    is_seen = np.zeros(scores.shape, bool)
    is_seen[histories.cells] = True
    rows, others = np.tile(owners, 3), random.integers(items, size=3 * len(owners))
    rows, others = histories.cells if are_seen else (rows, others)
    weights = np.append(
        np.ones(len(owners)), (is_seen[rows, others] == are_seen) * (3 / items if are_seen else 1.0)
    )
    rows, picks = np.append(owners, rows), np.append(wanted, others)
    shares = scores[rows, picks] / scores.sum(axis=1)[rows]
    design = np.column_stack([log_over_even(shares, items), np.ones(len(shares))])
    is_use, odds = np.arange(len(shares)) < len(owners), np.zeros(2)
    for _ in range(10):
        chances = expit(design @ odds)
        curvature = design.T * weights * chances * (1 - chances) @ design + np.eye(2)
        odds += np.linalg.solve(
            curvature, design.T @ (weights * (is_use - chances)) + _ODDS[0] - odds
        )
    return np.array([np.clip(odds[0], 0.2, 10), np.clip(odds[1], -30, 30)])


@one_blas_thread()
def fit_ranker(
    ratings: Ratings,
    feedback: Feedback,
    usage: Usage,
    attributes: Sequence[Attribute],
    liking_from: Callable[[Ratings], Liking],
    seed: int,
) -> Ranker:
    """`usage` is that of all the ratings. `liking_from` fits a model of some of them."""
    random, sizes = np.random.default_rng(seed), usage.sizes
    warm, cold = map(Blend, np.zeros((2, places.POWERS + len(sizes) - FIRST_CONTEXT + 1)))
    held, lists = _held_out(ratings, feedback.liked(ratings.values), of_items(attributes), random)
    for attribute in attributes:  # a history mostly says what they would
        warm.steps[places.POWERS + attribute.column - FIRST_CONTEXT] = -2
    if len(lists.situations) < _FEWEST_LISTS:
        warm.steps[-1] = cold.steps[-1] = 2  # so few uses say no more than the ratings do
        return Ranker(Tastes.fitted(usage.everyone(), seed), warm, cold, _ODDS)
    known = ratings.take(~held)
    rest = Usage(known.codes, feedback.weights(known.values), sizes, attributes)
    ranker, liking = (
        Ranker(Tastes.fitted(rest.everyone(), seed), warm, cold, _ODDS),
        liking_from(known),
    )
    trial = _Trial(ranker, rest, lists, liking, is_cold=False)
    powers = [places.POWERS + number for number in trial.powers]
    free = [*powers[::-1], *range(MEMBERS), places.TILT, places.FLOOR]
    free += [places.TAIL] * (len(ranker.tastes.head) < sizes[ITEM])
    warm = trial.tuned(warm, free + [places.SITUATED] * bool(usage.contexts))
    if powers:
        cold = _Trial(ranker, rest, lists, liking, is_cold=True).tuned(cold, powers)
    ranker = ranker._replace(warm=warm, cold=cold)
    if feedback.counts and known.values.any():
        uses = np.flatnonzero(known.values > 0)
        again = _as_lists(known.codes[random.choice(uses, _ODDS_LISTS)], of_items(attributes))
        odds = np.array(
            [_odds(ranker, rest, each, each is again, random) for each in (lists, again)]
        )
        repeats = np.unique(keys_of(ratings.codes[held], (USER, ITEM))[0], return_counts=True)[1]
        odds[0, 1] += np.log(((repeats == 1).sum() + 1) / (repeats.sum() + 1))  # of a new pair
        ranker = ranker._replace(odds=odds)
    if held.mean() < _NO_LOSS:
        return ranker
    return ranker._replace(tastes=Tastes.fitted(usage.everyone(), seed))
