"""The search for a set of images, from marks of relevant and irrelevant ones."""

from collections.abc import Iterable

import numpy as np
from scipy.special import softmax

from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.retrieval.space import Space

METHODS = ("query_vector", "reweighting", "svm")
_BACKGROUND, _FAINT = 100, 0.1  # random images, and the weight with which they are irrelevant
_SHARPNESS = 1.0


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() or 1)


class Gathering:
    """`method` is one of `METHODS`, or "auto": a blend, by how each foretold the marks."""

    def __init__(self, space: Space, method: str, prior: np.ndarray, seed: int) -> None:
        check_count("seed", seed, least=0)
        check_choice("method", method, ("auto", *METHODS))
        self.space, self.method, self.prior = space, method, prior
        self.marks: dict[int, bool] = {}
        self._shuffled = np.random.default_rng(seed).permutation(space.size)
        self._random = self._shuffled[:_BACKGROUND]
        self._scores, self._merit = np.zeros((len(METHODS), space.size)), np.array([0.0, 0, 3])

    @property
    def relevant(self) -> list[int]:
        return [image for image, good in self.marks.items() if good]

    @property
    def weights(self) -> dict[str, float]:
        found = (
            softmax(self._merit) if self.method == "auto" else np.equal(METHODS, self.method) * 1.0
        )
        return dict(zip(METHODS, found.tolist(), strict=True))

    def weigh(self, factors: np.ndarray) -> None:
        """Take likelihoods that each image is relevant."""
        self.prior = self.prior * factors

    def mark(self, relevant: Iterable[int] = (), irrelevant: Iterable[int] = ()) -> None:
        """A later mark of an image replaces the earlier."""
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
        found = self.space.squared(np.append(good, bad))[-1]
        away = found[len(good) :].mean(axis=0) if len(bad) else 0
        return 0.25 * away - found[: len(good)].mean(axis=0)

    def _reweighting(self, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
        """A feature counts by how much less it varies among the relevant images than in general."""
        scores = np.zeros(self.space.size)
        for each in self.space.groups.values():
            usual = each[self._random].var(axis=0) + 1e-9
            weights = (len(good) + 2) / (len(good) * each[good].var(axis=0) / usual + 2)
            scores += each @ (2 * weights * each[good].mean(axis=0))
            scores -= np.einsum("if,if,f->i", each, each, weights.astype(np.float32))
        return scores

    def _svm(self, good: np.ndarray, bad: np.ndarray) -> np.ndarray:
        from sklearn.svm import SVC

        rows = np.concatenate([good, bad, np.setdiff1d(self._random, list(self.marks))])
        if len(rows) == len(good):
            return np.zeros(self.space.size)
        places = np.arange(len(rows))

        def kernel(some: np.ndarray, others: np.ndarray | slice) -> np.ndarray:
            return np.exp(-_SHARPNESS * self.space.squared(some, others)).mean(axis=0)

        weights = np.where(places < len(self.marks), 10, _FAINT)
        svm = SVC(kernel="precomputed").fit(kernel(rows, rows), places < len(good), weights)
        parts = np.array_split(np.arange(len(svm.support_)), len(svm.support_) // 32 + 1)
        return np.sum(
            [svm.dual_coef_[0, p] @ kernel(rows[svm.support_[p]], slice(None)) for p in parts],
            axis=0,
        )

    def ranking(self) -> np.ndarray:
        """The images that have no mark, the best first, and equals in a random order."""
        scores = list(self.weights.values()) @ self._scores + np.log(self.prior) / (
            1 + len(self.marks)
        )
        order = self._shuffled[np.argsort(-scores[self._shuffled], kind="stable")]
        return order[~np.isin(order, list(self.marks))]

    def display(self, count: int = 20) -> list[int]:
        check_count("count", count)
        return self.ranking()[:count].tolist()
