"""Ensembles that pick a member, for the new context or for each row."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from usermodel.errors import check_choice, check_count
from usermodel.transfer.base import Probabilistic
from usermodel.transfer.corrections import Completed, Rebiased
from usermodel.transfer.measures import importance_weights
from usermodel.transfer.members import Model, Rows, Vote, best_of, fit_of, shares, train
from usermodel.transfer.retraining import WithEstimator, pooled
from usermodel.transfer.spaces import Space
from usermodel.transfer.weighing import Groups, members_of

_KNOWN_LABELS = 6  # a specialist's skill in the known contexts counts as this many new labels


def _per_context(estimator: Any, known: Rows) -> Vote:
    """A model of all the known contexts, with half of the vote, and then one of each."""
    contexts = known.by_context()
    members = [train(estimator, each) for each in contexts if len(contexts) > 1]
    return Vote([train(estimator, known), *members], [len(contexts)] + [1] * len(members))


class _Local(NamedTuple):
    pool: Vote
    space: Space | None  # None compares rows by the members' outputs
    neighbours: Any = None
    right: Any = None  # (member, labelled row)

    def views(self, X: Any) -> tuple[np.ndarray, Any]:
        chances = np.array([member(X) for member in self.pool.members])
        return chances, np.hstack(list(chances)) if self.space is None else self.space(X)

    def __call__(self, X: Any) -> np.ndarray:
        chances, places = self.views(X)
        near = self.neighbours.kneighbors(places, return_distance=False)
        merits = self.right[:, near].sum(axis=2) + np.log(self.pool.weights)[:, None]
        return np.einsum("mr,mrc->rc", softmax(merits, axis=0), chances)


class DynamicSelection(Probabilistic):
    """For each row, the known contexts' models that are best on the nearest new labels.

    A model of all the contexts together competes too. The choice is soft, as a few labels seldom
    single one model out: each label that a model gets right multiplies its say by up to e.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    neighbours
        How many of the nearest labels judge the models.
    by
        Whether nearness goes by the "cues", or by the models' "outputs".

    Examples
    --------
    >>> from usermodel.transfer import DynamicSelection
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = DynamicSelection().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = True

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        neighbours: int = 7,
        by: Literal["cues", "outputs"] = "cues",
    ) -> None:
        self.estimator, self.neighbours, self.by = estimator, neighbours, by

    def _general(self, known: Rows) -> Model:
        check_choice("by", self.by, ("cues", "outputs"))
        return _per_context(self.estimator, known)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        local = _Local(self.general_, Space.of(rows) if self.by == "cues" else None)
        chances, places = local.views(few.X)
        neighbours = NearestNeighbors(n_neighbors=min(self.neighbours, few.size)).fit(places)
        return local._replace(neighbours=neighbours, right=chances[:, np.arange(few.size), few.y])


class _Cascade(NamedTuple):
    members: Sequence[Model]
    skill: np.ndarray  # (member, class)

    @classmethod
    def of(cls, members: Sequence[Model], rows: Rows) -> "_Cascade":
        """A member's skill at a class is its expected F1 score, on the rows that it can judge."""
        said, truth = np.array([each(rows.X) for each in members]), np.eye(rows.classes)[rows.y]
        there = said.any(axis=2, keepdims=True)
        return cls(
            members, 2 * (said * truth).sum(axis=1) / ((said + truth * there).sum(axis=1) + 1)
        )

    def __call__(self, X: np.ndarray) -> np.ndarray:
        chances, rows = np.array([member(X) for member in self.members]), np.arange(len(X))
        there = chances.any(axis=2)
        found = np.tensordot(self.skill.mean(axis=1) ** 2, chances, 1)  # if no specialist claims it
        for each in np.argsort(-self.skill.max(axis=0)):  # the hardest class has the last word
            opinion = chances[(there * (1 + self.skill[:, each, None])).argmax(axis=0), rows]
            found = np.where((opinion.argmax(axis=1) == each)[:, None], opinion, found)
        return found


class Specialists(Probabilistic):
    """Each class has as its specialist the best of the `groups` of cues that a row does not lack.

    All the groups together are a candidate too. The specialist of the hardest class is asked first.
    The new labels set each member's bias for each class, and revise its skill.
    NaN is a missing cue.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    groups
        The cues of each member, by name or position. By default each cue is a group.

    Examples
    --------
    >>> from usermodel.transfer import Specialists
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = Specialists().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _missing = True

    def __init__(self, estimator: BaseEstimator | None = None, groups: Groups = None) -> None:
        self.estimator, self.groups = estimator, groups

    def _general(self, known: Rows) -> Model:
        members = members_of(self.estimator, self.groups, known)
        if len(members) > 1:
            every = sorted({cue for member in members for cue in member.columns or ()})
            members.insert(0, train(self.estimator, known, columns=every))
        return _Cascade.of(members, known)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        new = _Cascade.of([Rebiased.of(each, few) for each in self.general_.members], few)
        trust = few.size / (few.size + _KNOWN_LABELS)
        return new._replace(skill=trust * new.skill + (1 - trust) * self.general_.skill)


class SampleSelecting(WithEstimator):
    """Retrains on the new labels and on those known rows that help most on held-out labels.

    It tries all, none, each context's, those near the old boundary, and those like the new rows.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.

    Attributes
    ----------
    chosen_
        After `adapt`: which of the known rows were used.

    Examples
    --------
    >>> from usermodel.transfer import SampleSelecting
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = SampleSelecting().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = _keeps_rows = True

    def _adapted(self, few: Rows, rows: Any) -> Model:
        known = self.known_
        sure, like = self.general_(known.X).max(axis=1), importance_weights(known.X, rows)
        choices = {"all": sure >= 0, "none": sure < 0}
        choices["near the boundary"] = sure <= np.quantile(sure, 0.25)
        choices["like the new rows"] = like >= np.quantile(like, 0.75)
        for number, name in enumerate(self.contexts_ if len(self.contexts_) > 1 else ()):
            choices[f"context {name}"] = known.contexts == number
        ways: dict[str, Any] = {
            name: partial(pooled, self.estimator, known.take(chosen), np.ones(chosen.sum()))
            for name, chosen in choices.items()
        }
        self.chosen_, model = best_of(ways, few)
        return Completed.of(model, self.general_, few) if self.chosen_ == "none" else model


class StackedEnsemble(Probabilistic):
    """The best of a list of ways that grows by one for every `step` labels.

    In order: the vote of a model for each known context and one for them all; the best of those;
    that together with a model of the new labels; that model alone.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    step
        The number of labels for which one more way is tried.

    Attributes
    ----------
    members_, chosen_
        After `adapt`: the names of the ways that were tried, and of the best.

    Examples
    --------
    >>> from usermodel.transfer import StackedEnsemble
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = StackedEnsemble().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = True

    def __init__(self, estimator: BaseEstimator | None = None, step: int = 5) -> None:
        self.estimator, self.step = estimator, step

    def _general(self, known: Rows) -> Model:
        return _per_context(self.estimator, known)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        check_count("step", self.step)

        def best(some: Rows) -> Model:
            chances = shares(np.array([member(some.X) for member in self.general_.members]))
            return self.general_.members[fit_of(chances, some.y).argmax()]

        ways: dict[str, Any] = {
            "vote": lambda some: self.general_,
            "best context": best,
            "best context and own": lambda some: Vote([best(some), ways["own"](some)], [1, 1]),
            "own": lambda some: Completed.of(train(self.estimator, some), self.general_, some),
        }
        self.members_ = list(ways)[: 1 + (few.size - 1) // self.step]
        self.chosen_, model = best_of({name: ways[name] for name in self.members_}, few)
        return model
