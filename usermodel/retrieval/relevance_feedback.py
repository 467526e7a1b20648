"""The search for a set of images, from marks of relevant and irrelevant ones."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from scipy.special import softmax

from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.retrieval.space import FeatureSpace

Method = Literal["auto", "query_vector", "reweighting", "svm"]
METHODS = ("query_vector", "reweighting", "svm")
_BACKGROUND, _FAINT = 100, 0.1  # random images, and the weight with which they are irrelevant
_SHARPNESS = 1.0
_STRETCH, _AT_ONCE = 256, 32  # rows that stay near the core; supports
_MOST_KEPT = 30_000_000  # likenesses


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() or 1)


class Gathering:
    """A search for a set of images, as `Collection.gather` starts it.

    `method` is one of `METHODS`, or "auto": a blend, by how each foretold the marks.
    """

    def __init__(self, space: FeatureSpace, method: Method, prior: np.ndarray, seed: int) -> None:
        check_count("seed", seed, least=0)
        check_choice("method", method, ("auto", *METHODS))
        self.space, self.method, self.prior = space, method, prior
        self.marks: dict[int, bool] = {}
        self._kept: dict[int, np.ndarray] = {}
        self._shuffled = np.random.default_rng(seed).permutation(space.size)
        self._random = self._shuffled[:_BACKGROUND]
        self._scores, self._merit = np.zeros((len(METHODS), space.size)), np.array([0.0, 0, 3])

    @property
    def relevant(self) -> list[int]:
        """The images that are marked relevant."""
        return [image for image, good in self.marks.items() if good]

    @property
    def weights(self) -> dict[str, float]:
        """Each method's share in the ranking."""
        found = (
            softmax(self._merit) if self.method == "auto" else np.equal(METHODS, self.method) * 1.0
        )
        return dict(zip(METHODS, found.tolist(), strict=True))

    def weigh(self, factors: np.ndarray) -> None:
        """Take evidence from elsewhere on which images are relevant.

        Parameters
        ----------
        factors
            A likelihood above 0 for each image.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> gathering = pictures.gather()
        >>> gathering.weigh(np.array([1, 1, 9, 1]))
        >>> gathering.display(1)
        [2]
        """
        self.prior = self.prior * factors

    def mark(self, relevant: Iterable[int] = (), irrelevant: Iterable[int] = ()) -> None:
        """Take the person's marks. A later mark of an image replaces the earlier.

        Parameters
        ----------
        relevant
            Images that belong to the set.
        irrelevant
            Images that do not.

        Raises
        ------
        UserModelError
            If an image is unknown, or is in both.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> gathering = pictures.gather()
        >>> gathering.mark(relevant=[3], irrelevant=[0])
        >>> gathering.relevant
        [3]
        """
        good, bad = self.space.rows(relevant), self.space.rows(irrelevant)
        if both := sorted({*good.tolist()} & {*bad.tolist()}):
            raise UserModelError(f"The images {both} are marked both relevant and irrelevant.")
        new_good, new_bad = (rows[~np.isin(rows, list(self.marks))] for rows in (good, bad))
        if len(new_good) and len(new_bad) and self.relevant:
            order = self._scores[:, new_good, None] > self._scores[:, None, new_bad]
            self._merit += min(len(new_good), len(new_bad)) * order.mean(axis=(1, 2))
        self.marks |= dict.fromkeys(good.tolist(), True) | dict.fromkeys(bad.tolist(), False)
        good, bad = (
            np.array(self.relevant, int),
            np.array([image for image, each in self.marks.items() if not each], int),
        )
        if not len(good):  # so nothing is known but what to keep away from
            self._scores[:] = _standard(self.space.squared(bad)[-1].min(axis=0, initial=1))
            return
        for number, name in enumerate(METHODS):
            if self.method in ("auto", name):
                self._scores[number] = _standard(getattr(self, f"_{name}")(good, bad))

    def _query_vector(self, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
        """Rocchio's: towards the relevant images, and a little away from the others."""
        pulls = np.repeat([-1 / len(good), 0.25 / max(len(bad), 1)], [len(good), len(bad)])
        return self.space.pulled(np.append(good, bad), pulls)

    def _reweighting(self, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
        """A feature counts by how much less it varies among the relevant images than in general."""
        scores = np.zeros(self.space.size)
        for each in self.space.groups.values():
            usual = each[self._random].var(axis=0) + 1e-9
            weights = (len(good) + 2) / (len(good) * each[good].var(axis=0) / usual + 2)
            middle = each[good].mean(axis=0)
            for first in range(0, len(each), _STRETCH):
                away = each[first : first + _STRETCH] - middle
                scores[first : first + _STRETCH] -= np.square(away, out=away) @ weights
        return scores

    def _svm(self, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
        from sklearn.svm import SVC

        rows = np.concatenate([good, bad, np.setdiff1d(self._random, list(self.marks))])
        if len(rows) == len(good):
            return np.zeros(self.space.size)
        places = np.arange(len(rows))
        weights = np.where(places < len(self.marks), 10, _FAINT)
        svm = SVC(kernel="precomputed").fit(self._likeness(rows, rows), places < len(good), weights)
        return self._summed(
            dict(zip(rows[svm.support_].tolist(), svm.dual_coef_[0].tolist(), strict=True))
        )

    def _likeness(self, some: Any, others: np.ndarray | slice) -> np.ndarray:
        found = self.space.squared(some, others)
        return np.exp(np.multiply(found, -_SHARPNESS, out=found), out=found).mean(axis=0)

    def _summed(self, supports: dict[int, float]) -> np.ndarray:
        """Every image's likeness to the supports, weighted. Most of them stay for many rounds."""
        self._kept = {image: row for image, row in self._kept.items() if image in supports}
        total, new = np.zeros(self.space.size), [i for i in supports if i not in self._kept]
        for image, row in self._kept.items():
            total += supports[image] * row
        for first in range(0, len(new), _AT_ONCE):
            some = new[first : first + _AT_ONCE]
            for image, row in zip(some, self._likeness(some, slice(None)), strict=True):
                total += supports[image] * row
                if len(self._kept) * self.space.size < _MOST_KEPT:
                    self._kept[image] = row.copy()
        return total

    def ranking(self) -> np.ndarray:
        """Rank the images that have no mark.

        Returns
        -------
        numpy.ndarray
            The images, the best first, and equals in a random order.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> len(pictures.gather(examples=[0]).ranking())
        3
        """
        fading_prior = np.log(self.prior) / (1 + len(self.marks))
        scores = list(self.weights.values()) @ self._scores + fading_prior
        order = self._shuffled[np.argsort(-scores[self._shuffled], kind="stable")]
        return order[~np.isin(order, list(self.marks))]

    def display(self, count: int = 20) -> list[int]:
        """Choose the images to show next.

        Parameters
        ----------
        count
            How many to show, at most.

        Returns
        -------
        list[int]
            The best images that have no mark.

        Raises
        ------
        UserModelError
            If `count` is below 1.

        Examples
        --------
        >>> from usermodel.retrieval import Collection
        >>> pictures = Collection([[0], [1], [8], [9]], tags=["joust", "duel", "beach", "sea"])
        >>> pictures.gather(examples=[0]).display(1)
        [1]
        """
        check_count("count", count)
        return self.ranking()[:count].tolist()
