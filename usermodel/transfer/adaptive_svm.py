"""Adaptive SVMs (Yang, Yan and Hauptmann, 2007), and the SVMs that they are compared with."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from usermodel.errors import UserModelError, check_choice, check_count, listing
from usermodel.transfer.auxiliaries import CRITERIA, Criterion, History, ratings
from usermodel.transfer.base import MaxMargin
from usermodel.transfer.classifiers import svm_shape
from usermodel.transfer.columns import Columns, Matrix, as_pandas, names_of
from usermodel.transfer.dual import signs_of, solve_dual
from usermodel.transfer.members import Member, Model, Rows, Vote

Kernel = Literal["linear", "rbf"]
_BATCH, _MOST_PRECOMPUTED = 2000, 6000  # rows


def usual_gamma(X: Any) -> float:
    """scikit-learn's "scale"."""
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return 1 / (X.shape[1] * variance) if variance > 0 else 1.0


class _Expansion(NamedTuple):
    """Scores as a kernel's sums over some rows, for all classes in one product."""

    kernel: str
    gamma: float
    anchors: Any
    duals: np.ndarray  # (anchor, class)
    bias: np.ndarray
    rows: Any = None  # the anchors among the rows that it was trained on

    def products(self, X: Any) -> np.ndarray:
        return pairwise_kernels(X, self.anchors, self.kernel, filter_params=True, gamma=self.gamma)

    def __call__(self, X: Any) -> np.ndarray:
        batches = gen_batches(X.shape[0], _BATCH)
        return np.vstack([self.products(X[rows]) @ self.duals for rows in batches]) + self.bias


class _VoteMargins(NamedTuple):
    """A one-against-one SVM's votes as margins, in the same order.

    A class that wins all its pairs is near 1, and one that loses any is near -1.
    """

    member: Member

    def __call__(self, X: Any) -> np.ndarray:
        unanimous = len(self.member.classifier.classes_) - 1
        lead = self.member(X) - (unanimous - 0.5)
        return np.tanh(4 * lead) + 0.01 * lead


class _KernelSVM(MaxMargin):
    _sparse = True
    C: float
    kernel: Kernel
    gamma: float | None

    def _start(self, X: Any) -> None:
        check_choice("kernel", self.kernel, get_args(Kernel))
        if not self.C > 0:
            raise UserModelError(f"C must be above 0, not {self.C}.")
        self.gamma_ = self.gamma or usual_gamma(X)

    def _solved(self, rows: Rows, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The duals (row, class) and biases of an SVM for each class against the rest."""
        X, svm = rows.X, SVC(C=self.C, kernel=self.kernel, gamma=self.gamma_)
        if rows.size <= _MOST_PRECOMPUTED:  # then all classes share one matrix
            X = pairwise_kernels(X, None, self.kernel, filter_params=True, gamma=self.gamma_)
            svm.set_params(kernel="precomputed")
        elif sparse.issparse(X):  # libsvm takes only narrow indices
            narrow = X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)
            X = sparse.csr_array(narrow, X.shape)
        duals, bias = np.zeros((rows.size, rows.classes)), np.zeros(rows.classes)
        for each, signs in enumerate(signs_of(rows.y, rows.classes)):
            if rows.classes == 2 and each:
                duals[:, 1], bias[1] = -duals[:, 0], -bias[0]
            elif np.ptp(signs):
                found = svm.fit(X, signs, weights).dual_coef_
                duals[svm.support_, each] = found.toarray() if sparse.issparse(found) else found
                bias[each] = svm.intercept_[0]
            else:
                bias[each] = signs[0]
        return duals, bias

    def _svm(self, rows: Rows, weights: np.ndarray | None = None) -> _Expansion:
        duals, bias = self._solved(rows, weights)
        support = duals.any(axis=1) | (not duals.any())
        return _Expansion(self.kernel, self.gamma_, rows.X[support], duals[support], bias, support)

    def _general(self, known: Rows) -> Model:
        self._start(known.X)
        return self._svm(known)


class AdaptiveSVC(_KernelSVM):
    """Adds to the auxiliary classifiers' mean score the least change that fits the new labels.

    Parameters
    ----------
    auxiliaries
        Fitted classifiers of any kind; with them, `adapt` needs no `fit`. Otherwise `fit` trains an
        SVM for each context.
    weights
        Each auxiliary's weight in the mean. By default they are equal.
    C
        The cost of a new label on the wrong side of the margin. A small one stays nearer to the
        auxiliaries.
    kernel
        "rbf" or "linear".
    gamma
        The RBF kernel's coefficient; by default, scikit-learn's "scale".
    select
        How to rate the auxiliaries, so as to keep the best: on the new labels ("sample"), on the
        known contexts ("prior"), by their scores' "distribution", by agreement with their
        "aggregation", or by a regression on those two ("meta"). By default all are kept.
    count
        How many auxiliaries `select` keeps.

    Attributes
    ----------
    ratings_
        After `adapt` with `select`: each auxiliary's rating.

    Examples
    --------
    >>> from usermodel.transfer import AdaptiveSVC
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = AdaptiveSVC().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        auxiliaries: Sequence[BaseEstimator] | None = None,
        *,
        weights: Sequence[float] | None = None,
        C: float = 3.0,
        kernel: Kernel = "rbf",
        gamma: float | None = None,
        select: Criterion | None = None,
        count: int = 3,
    ) -> None:
        self.auxiliaries, self.weights = auxiliaries, weights
        self.select, self.count = select, count
        self.C, self.kernel, self.gamma = C, kernel, gamma

    def _given(self) -> list[Model]:
        for each in self.auxiliaries or ():
            if not hasattr(each, "classes_"):
                raise UserModelError(
                    "Each auxiliary must be a fitted classifier. Wrap it in scikit-learn's "
                    "FrozenEstimator to keep it so through `clone`."
                )
            if not set(each.classes_) & set(self.classes_):
                raise UserModelError(f"An auxiliary knows none of {listing(self.classes_)}.")
        members: list[Model] = []
        for each in self.auxiliaries or ():
            member = Member(each, list(self.classes_), margins=True, named=self._named_)
            votes = svm_shape(each) and len(each.classes_) > 2
            members.append(_VoteMargins(member) if votes else member)
        return members

    def _columns_of(self, X: Any) -> Columns | None:
        """An array's columns are those of the first auxiliary that has as many names."""
        if named := Columns.of(X, text=bool(self.auxiliaries)):
            return named
        for names in map(names_of, self.auxiliaries or ()):
            if names and np.shape(X)[1:] == (len(names),):
                return Columns(tuple(names))
        return None

    def _mean(self, members: Sequence[Model]) -> Vote:
        weights = np.ones(len(members)) if self.weights is None else np.array(self.weights, float)
        if weights.shape != (len(members),) or weights.min() < 0 or not weights.sum() > 0:
            raise UserModelError(f"Give {len(members)} weights, of 0 or more, and not all 0.")
        return Vote(members, weights / weights.sum())

    def _general(self, known: Rows) -> Model:
        check_choice("select", self.select or CRITERIA[0], CRITERIA)
        self._start(known.X)
        members = self._given() or [self._svm(each) for each in known.by_context()]
        wanted = self.select in ("prior", "meta")
        self.history_ = History.of(members, known, own=not self.auxiliaries) if wanted else None
        return self._mean(members)

    def adapt(
        self, X: Matrix | None = None, y: ArrayLike | None = None, unlabelled: Matrix | None = None
    ) -> Self:
        """Adapt to a new context. With `auxiliaries`, this needs no `fit` first.

        Parameters
        ----------
        X
            The cues of the labelled rows.
        y
            Their classes.
        unlabelled
            More rows of the new context, on which `select` rates the auxiliaries.

        Returns
        -------
        Self
            A new estimator for that context. This one stays as it is.

        Raises
        ------
        NotFittedError
            If there are no auxiliaries, and `fit` has not been called.
        ValueError
            If there are no labels, an auxiliary is not fitted, or the cues are not the known ones.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from usermodel.transfer import AdaptiveSVC
        >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
        >>> AdaptiveSVC([GaussianNB().fit(X, y)]).adapt(X + 1, y).predict([[-1], [3]]).tolist()
        ['low', 'high']
        """
        if hasattr(self, "classes_") or not self.auxiliaries or X is None:
            return super().adapt(X, y, unlabelled)
        ready, X = type(self)(**self.get_params(deep=False)), as_pandas(X)
        ready._named_ = ready._columns_of(X)
        rows, labels = ready._valid(X, y)
        known = [getattr(each, "classes_", labels) for each in self.auxiliaries]
        ready.classes_, ready.contexts_ = np.unique(np.concatenate([labels, *known])), np.zeros(0)
        ready._start(rows)
        ready._was_sparse_, ready.history_ = sparse.issparse(rows), None
        ready.general_ = ready.model_ = ready._mean(ready._given())
        return ready.adapt(X, y, unlabelled)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        start: Any = self.general_
        if self.select:
            check_count("count", self.count)
            scores = np.array([member(rows) for member in start.members])
            self.ratings_ = ratings(self.select, scores, few.y, self.history_)
            ranks = np.argsort(np.argsort(-self.ratings_))
            weights = np.where(ranks < self.count, start.weights, 0)
            start = Vote(start.members, weights / weights.sum())
        change = _Expansion(self.kernel, self.gamma_, few.X, np.empty(0), np.empty(0))
        gram, bounds = change.products(few.X) + 1, np.full(few.size, float(self.C))  # 1: the bias
        signs = signs_of(few.y, few.classes)
        # A class without labels has nothing to hold it up, so it is asked for no margin.
        lacking = (signs > 0).any(axis=1, keepdims=True) - signs * start(few.X).T
        found = zip(signs, lacking, strict=True)
        duals = np.transpose([y * solve_dual(gram * np.outer(y, y), m, bounds) for y, m in found])
        return Vote([start, change._replace(duals=duals, bias=duals.sum(axis=0))], [1, 1])


class CrossDomainSVC(_KernelSVM):
    """Retrains on the new labels and the old support vectors (Jiang and others, 2008).

    Parameters
    ----------
    beta
        How fast an old vector's weight falls with distance. The weight is the mean, over the new
        labels, of exp(-beta * gamma * squared distance).
    C
        The cost of a row on the wrong side of the margin. It must be above 0.
    kernel
        "rbf" or "linear".
    gamma
        The RBF kernel's coefficient; by default, scikit-learn's "scale".

    Examples
    --------
    >>> from usermodel.transfer import CrossDomainSVC
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = CrossDomainSVC().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        *,
        beta: float = 1.0,
        C: float = 3.0,
        kernel: Kernel = "rbf",
        gamma: float | None = None,
    ) -> None:
        self.beta, self.C, self.kernel, self.gamma = beta, C, kernel, gamma

    def _general(self, known: Rows) -> Model:
        model: Any = super()._general(known)
        self.support_ = known.take(model.rows)
        return model

    def _adapted(self, few: Rows, rows: Any) -> Model:
        near = rbf_kernel(self.support_.X, few.X, gamma=self.beta * self.gamma_).mean(axis=1)
        return self._svm(self.support_.joined(few), np.append(near + 1e-9, np.ones(few.size)))


class AggregateSVC(_KernelSVM):
    """The baseline that retrains on every known row and the new labels.

    Parameters
    ----------
    C
        The cost of a row on the wrong side of the margin. It must be above 0.
    kernel
        "rbf" or "linear".
    gamma
        The RBF kernel's coefficient; by default, scikit-learn's "scale".

    Examples
    --------
    >>> from usermodel.transfer import AggregateSVC
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = AggregateSVC().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _keeps_rows = True

    def __init__(
        self, *, C: float = 3.0, kernel: Kernel = "rbf", gamma: float | None = None
    ) -> None:
        self.C, self.kernel, self.gamma = C, kernel, gamma

    def _adapted(self, few: Rows, rows: Any) -> Model:
        return self._svm(self.known_.joined(few))


class EnsembleSVC(_KernelSVM):
    """The baseline that averages the known contexts' SVM and one of the new labels alone.

    Parameters
    ----------
    C
        The cost of a row on the wrong side of the margin. It must be above 0.
    kernel
        "rbf" or "linear".
    gamma
        The RBF kernel's coefficient; by default, scikit-learn's "scale".

    Examples
    --------
    >>> from usermodel.transfer import EnsembleSVC
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = EnsembleSVC().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self, *, C: float = 3.0, kernel: Kernel = "rbf", gamma: float | None = None
    ) -> None:
        self.C, self.kernel, self.gamma = C, kernel, gamma

    def _adapted(self, few: Rows, rows: Any) -> Model:
        return Vote([self.general_, self._svm(few)], [0.5, 0.5])
