"""Scoring a recommender on held-out ratings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from usermodel.argument_types import TableSource
from usermodel.errors import LogError, UserModelError, check_choice, check_count
from usermodel.events.columns.times import read_times
from usermodel.events.log import Log
from usermodel.model.schema import LogKeys
from usermodel.recommend.attributes import emptied, of_items
from usermodel.recommend.crosses import levels_of
from usermodel.recommend.fitted import read_ratings
from usermodel.recommend.headers import open_to_fit
from usermodel.recommend.methods import Method
from usermodel.recommend.ratings import ITEM, USER, Feedback
from usermodel.recommend.recommender import Recommender

Split = Literal["row", "pair", "time"]
_MOST_LISTS = 1000


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well a method did on held-out ratings, as `evaluate` found.

    Attributes
    ----------
    rmse, mae
        The errors of the predicted ratings.
    precision, recall, ndcg
        The scores of the lists.
    rmse_without_context
        The error of a model that does not see the contexts.
    context_helps
        Whether context lowers the error by two standard errors, over users and over rows.
    """

    rmse: float
    mae: float
    precision: float
    recall: float
    ndcg: float
    rmse_without_context: float
    context_helps: bool
    has_context: bool = True

    def __repr__(self) -> str:
        verdict = "helps" if self.context_helps else "does not clearly help"
        context = f" Context {verdict}: without it, RMSE is {self.rmse_without_context:.3f}."
        return (
            f"RMSE {self.rmse:.3f}, MAE {self.mae:.3f}; precision {self.precision:.3f}, recall "
            f"{self.recall:.3f}, NDCG {self.ndcg:.3f}.{context * self.has_context}"
        )


def _held_out(log: Log, codes: np.ndarray, split: str, share: float, seed: int) -> np.ndarray:
    if split == "time":
        if not (column := log.find("timestamp")):
            raise LogError(f"{log.name} has no `timestamp` to split by. Name one in `columns`.")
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
    columns: Mapping[str, str] | None = None,
    holdout: float = 0.2,
    n: int = 10,
    seed: int = 0,
) -> Evaluation:
    """Score a method on held-out ratings, and tell whether context helps it.

    Lists are scored for up to 1,000 users' situations. An item is liked if its held-out rating is
    at least the mean, or is a count. Lists leave out what the user has rated, unless most held-out
    rows repeat a known pair. For implicit feedback, errors are on uses and on random items.

    Parameters
    ----------
    ratings
        A table as `Recommender.fit` takes it.
    method
        The model of the ratings, one of `METHODS`.
    split
        Whether to hold out by "row", by user-item "pair", or the latest by "time", which needs the
        column `timestamp`.
    context, columns
        The context columns, and any unusual headers, as in `Recommender`.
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
    model = Recommender(method, context=context, columns=columns, seed=seed)
    log, model.columns = open_to_fit(ratings, model.columns, model.context or ())[0], {}
    whole = read_ratings(log, {}, method, model.context, seed)
    vocabulary, (codes, values), names = whole.vocabulary, whole.ratings, whole.vocabulary.names
    fixed = [vocabulary.columns[each.column] for each in whole.attributes]
    held = _held_out(log, codes, split, float(np.clip(holdout, 0, 1)), seed)
    if held.all() or not held.any() or not 0 < holdout < 1:
        raise UserModelError("That holds out every rating or none. Change `holdout` or `split`.")
    known, test = log[np.flatnonzero(~held)], log[np.flatnonzero(held)]
    blind = Recommender(method, context=None if fixed else [], seed=seed)
    contexts = [str(log.find(name)) for name in vocabulary.columns[2:] if name not in fixed]
    hidden = known.renamed({name: f"(column {number})" for number, name in enumerate(contexts)})
    models, random = (model.fit(known), blind.fit(hidden)), np.random.default_rng(seed)
    truth = values[held] > 0 if whole.implicit else values[held]
    errors, users = np.array([m.predict(test) - truth for m in models]), codes[held, USER]
    if whole.implicit:
        others = {"item": pa.array(random.choice(names["item"], len(test)))}
        others |= {
            str(log.find(vocabulary.columns[each.column])): pa.nulls(len(test), pa.string())
            for each in of_items(whole.attributes)
        }
        unused = test.with_columns(others)
        errors, users = np.hstack([errors, [m.predict(unused) for m in models]]), np.tile(users, 2)
    gains = errors[1] ** 2 - errors[0] ** 2
    spread = gains - gains.mean()  # summed by user, it vanishes where the users are few
    doubt = max(np.linalg.norm(np.bincount(users, spread)), np.linalg.norm(spread))

    pairs = levels_of(codes, (USER, ITEM))[1]
    again = np.isin(pairs, pairs[~held])
    seen = bool(again[held].mean() > 0.5)
    good = Feedback.of(values[~held], whole.implicit).liked(values)
    codes = emptied(of_items(whole.attributes), codes)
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
    mae = float(abs(errors[0]).mean())
    return Evaluation(rmse, mae, precision, recall, ndcg, without, helps, bool(contexts))
