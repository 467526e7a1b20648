"""Scoring a recommender on held-out ratings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from usermodel.argument_types import TableSource
from usermodel.errors import LogError, UserModelError, check_choice, check_count
from usermodel.events.columns.times import read_times
from usermodel.events.log import Log
from usermodel.model.schema import LogKeys
from usermodel.recommend.crosses import levels_of
from usermodel.recommend.methods import Method
from usermodel.recommend.ratings import ITEM, USER, are_uses, open_ratings, values_of
from usermodel.recommend.recommender import Recommender
from usermodel.recommend.vocabulary import Vocabulary

Split = Literal["row", "pair", "time"]
_MOST_LISTS = 1000


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`context_helps` if it lowers the error by two standard errors, over users and over rows."""

    rmse: float
    mae: float
    precision: float
    recall: float
    ndcg: float
    rmse_without_context: float
    context_helps: bool

    def __repr__(self) -> str:
        verdict = "helps" if self.context_helps else "does not clearly help"
        return (
            f"RMSE {self.rmse:.3f}, MAE {self.mae:.3f}; precision {self.precision:.3f}, recall "
            f"{self.recall:.3f}, NDCG {self.ndcg:.3f}. Context {verdict}: without it, RMSE is "
            f"{self.rmse_without_context:.3f}."
        )


def _held_out(log: Log, codes: np.ndarray, split: str, share: float, seed: int) -> np.ndarray:
    if split == "time":
        if not (column := log.find("timestamp")):
            raise LogError(f"{log.name} has no column `timestamp` to split by.")
        times = read_times(log, column, LogKeys())
        return times > np.quantile(times, 1 - share)
    units = levels_of(codes, (USER, ITEM))[1] if split == "pair" else np.arange(len(log))
    places = np.random.default_rng(seed).permutation(units.max() + 1)
    return places[units] < share * units.max()


def ranking_scores(ranked: list[str], liked: set[str], n: int) -> tuple[float, float, float]:
    """Precision, recall and NDCG of one list."""
    hits, discounts = np.array([item in liked for item in ranked]), 1 / np.log2(np.arange(n) + 2)
    gain = hits @ discounts[: len(hits)] / discounts[: len(liked)].sum()
    return hits.sum() / n, hits.sum() / len(liked), gain


def evaluate(
    ratings: TableSource,
    method: Method = "auto",
    split: Split = "row",
    *,
    context: Iterable[str] | None = None,
    holdout: float = 0.2,
    n: int = 10,
    seed: int = 0,
) -> Evaluation:
    """Score a method on held-out ratings, and tell whether context helps it.

    Lists are scored for up to 1,000 users' situations. An item is liked if its held-out rating is
    at least the mean. Lists leave out what the user has rated, unless most held-out rows repeat a
    known pair. For implicit feedback, errors are on uses and on random items.

    Parameters
    ----------
    ratings
        A table as `Recommender.fit` takes it.
    method
        The model of the ratings, one of `METHODS`.
    split
        Whether to hold out by "row", by user-item "pair", or the latest by "time", which needs the
        column `timestamp`.
    context
        The context columns, as in `Recommender`.
    holdout
        The share to hold out, between 0 and 1.
    n
        The length of the lists that precision, recall and NDCG are measured on.
    seed
        The seed of every random choice. The same seed gives the same result.

    Returns
    -------
    Evaluation
        The errors, the scores of the lists, and the error without context.

    Raises
    ------
    UserModelError
        If an option is not valid, a column is missing, or every rating or none is held out.

    Examples
    --------
    >>> from usermodel.recommend import evaluate
    >>> ratings = pd.DataFrame({"user": list("abcde") * 8, "item": ["jaws", "up"] * 20})
    >>> evaluate(ratings.assign(rating=[1, 5] * 20)).rmse < 1
    True
    """
    check_choice("split", split, get_args(Split))
    check_count("n", n)
    model, log = Recommender(method, context=context, seed=seed), open_ratings(ratings)
    vocabulary = Vocabulary.for_log(log, model.context)
    values, codes, names = values_of(log), vocabulary.encode(log), vocabulary.names
    held = _held_out(log, codes, split, float(np.clip(holdout, 0, 1)), seed)
    if held.all() or not held.any() or not 0 < holdout < 1:
        raise UserModelError("That holds out every rating or none. Change `holdout` or `split`.")
    known, test = log[np.flatnonzero(~held)], log[np.flatnonzero(held)]
    blind = Recommender("no_context" if method == "auto" else method, context=[], seed=seed)
    models, random = (model.fit(known), blind.fit(known)), np.random.default_rng(seed)
    errors, users = np.array([m.predict(test) - values[held] for m in models]), codes[held, USER]
    if are_uses(values):
        others = random.choice(names["item"], len(test))
        unused = test.with_columns({str(log.find("item")): pa.array(others)})
        errors, users = np.hstack([errors, [m.predict(unused) for m in models]]), np.tile(users, 2)
    gains = errors[1] ** 2 - errors[0] ** 2
    spread = gains - gains.mean()  # summed by user, it vanishes where the users are few
    doubt = max(np.linalg.norm(np.bincount(users, spread)), np.linalg.norm(spread))

    pairs = levels_of(codes, (USER, ITEM))[1]
    again = np.isin(pairs, pairs[~held])
    seen = bool(again[held].mean() > 0.5)
    good = values >= min(values[~held].mean(), values[~held].max())  # a mean can round upwards
    liked: dict[tuple[int, ...], set[str]] = {}
    for user, item, *situation in codes[held & good & (seen | ~again)].tolist():
        liked.setdefault((user, *situation), set()).add(names["item"][item])
    lists, keys = [], list(liked)
    for key in (keys[number] for number in random.permutation(len(keys))[:_MOST_LISTS]):
        given = zip(vocabulary.columns[2:], key[1:], strict=True)
        situation = {column: names[column][code] for column, code in given if code >= 0}
        top = model.top(names["user"][key[0]], situation, n, seen=seen)
        lists.append(ranking_scores([each.item for each in top], liked[key], n))
    precision, recall, ndcg = np.mean(lists or [(0, 0, 0)], axis=0).tolist()
    rmse, without = np.sqrt((errors**2).mean(axis=1)).tolist()
    helps = bool(gains.sum() > 2 * doubt)
    return Evaluation(rmse, float(abs(errors[0]).mean()), precision, recall, ndcg, without, helps)
