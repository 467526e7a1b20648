"""Ensembles that weigh their members for the new context."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.base import BaseEstimator
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from usermodel.errors import UserModelError, check_choice, check_count
from usermodel.transfer.base import Probabilistic
from usermodel.transfer.classifiers import TakingWeights
from usermodel.transfer.corrections import Completed, Rebiased, likeliest_weights, logs_of
from usermodel.transfer.members import Member, Model, Rows, Vote, shares, train

Groups = Sequence[Sequence[int | str]] | None
_POOLS_SAY, _STEP = 16.0, 0.3  # in log-odds: of a unanimous pool, and of one round of boosting


def members_of(estimator: Any, groups: Groups, rows: Rows) -> list[Member]:
    """A member for each group of cues' names or positions; by default, for each cue."""
    count = rows.X.shape[1]
    names = rows.named.names if rows.named else ()
    positions: dict[Any, int] = {name: n for n, name in enumerate(names) if isinstance(name, str)}
    positions |= {position: position for position in range(count)}
    groups = [[cue] for cue in range(count)] if groups is None else groups
    if not len(groups) or not all(len(group) and {*group} <= {*positions} for group in groups):
        raise UserModelError(
            f"Each of `groups` must list names of columns, or positions of cues, below {count}."
        )
    return [train(estimator, rows, columns=[positions[cue] for cue in group]) for group in groups]


class _Evidence(NamedTuple):
    """The known classes' log-shares, plus a weighted sum of how far each member moves them."""

    members: Sequence[Model]
    prior: np.ndarray
    weights: np.ndarray

    def terms(self, X: Any) -> np.ndarray:
        chances = np.array([member(X) for member in self.members])
        return (logs_of(chances) - self.prior) * chances.any(axis=2, keepdims=True)

    def __call__(self, X: Any) -> np.ndarray:
        return softmax(self.prior + np.tensordot(self.weights, self.terms(X), 1), axis=1)


class WeightedEnsemble(Probabilistic):
    """A member for each of the `groups` of cues, trained once, and weighed for each context.

    It sums the members' log-probabilities by weight, and the new labels also set each class's bias.
    NaN is a missing cue. A member that lacks one sits the row out.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    groups
        The cues of each member, by name or position. By default each cue is a group.
    weighting
        By "accuracy" above chance on the new labels, by low "entropy", which needs no labels, or as
        "factors" whose weights are fitted together.

    Attributes
    ----------
    weights_
        After `adapt`: each member's weight.

    Examples
    --------
    >>> from usermodel.transfer import WeightedEnsemble
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = WeightedEnsemble().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _missing = True

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        groups: Groups = None,
        weighting: Literal["accuracy", "entropy", "factors"] = "accuracy",
    ) -> None:
        self.estimator, self.groups, self.weighting = estimator, groups, weighting

    @property
    def _needs_labels(self) -> bool:  # type: ignore[override]
        return self.weighting != "entropy"

    def _general(self, known: Rows) -> Model:
        check_choice("weighting", self.weighting, ("accuracy", "entropy", "factors"))
        members = members_of(self.estimator, self.groups, known)
        even = np.full(len(members), 1 / len(members))
        pool = _Evidence(members, logs_of(np.bincount(known.y) / known.size), even)
        # The weights' sum is 1 if the members repeat each other, and their number if independent.
        mean = pool.terms(known.X).mean(axis=0, keepdims=True)
        total = likeliest_weights(pool.prior, mean, known.y, np.ones(1))
        return pool._replace(weights=even * np.clip(total, 1, len(members)))

    def _adapted(self, few: Rows, rows: Any) -> Model:
        pool = self.general_
        if self.weighting == "entropy":
            chances = shares(np.array([each(rows) for each in pool.members]))
            weights = np.log(few.classes) - entropy(chances, axis=2).mean(axis=1)
        elif self.weighting == "accuracy":
            chances = np.array([each(few.X) for each in pool.members])
            there, lead = chances.any(axis=2), (chances.argmax(axis=2) == few.y) - 1 / few.classes
            weights = (lead * there).sum(axis=1) / (there.sum(axis=1) + 1)
        else:
            weights = likeliest_weights(pool.prior, pool.terms(few.X), few.y, pool.weights, least=0)
        self.weights_ = shares(np.maximum(weights, 0))
        if self.weighting != "factors":
            weights = self.weights_ * pool.weights.sum()
        return Rebiased.of(pool._replace(weights=weights), few)


class DiversityEnsemble(Probabilistic):
    """Members trained on resamples of the new labels, twice: first to find wrong labels.

    A label is wrong if nine tenths of the members that did not see it disagree with it.

    Parameters
    ----------
    estimator
        Any scikit-learn classifier; by default, logistic regression on standardised cues.
    members
        The number of members.
    seed
        The seed of every random choice. The same seed gives the same result.

    Attributes
    ----------
    removed_
        After `adapt`: the positions of the labels that were found wrong.

    Examples
    --------
    >>> from usermodel.transfer import DiversityEnsemble
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = DiversityEnsemble(members=5).fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse = True

    def __init__(
        self, estimator: BaseEstimator | None = None, members: int = 25, seed: int = 0
    ) -> None:
        self.estimator, self.members, self.seed = estimator, members, seed

    def _resampled(self, rows: Rows) -> tuple[list[Member], np.ndarray]:
        random = np.random.default_rng(self.seed)
        seen = random.random((self.members, rows.size)) < 0.6
        return [train(self.estimator, rows.take(each)) for each in seen], seen

    def _adapted(self, few: Rows, rows: Any) -> Model:
        check_count("members", self.members)
        members, seen = self._resampled(few)
        against = np.array([member(few.X).argmax(axis=1) != few.y for member in members])
        wrong = (against & ~seen).sum(axis=0) > 0.9 * (~seen).sum(axis=0)
        wrong &= np.bincount(few.y, ~wrong)[few.y] > 1  # no class is emptied
        self.removed_ = np.flatnonzero(wrong)
        own = Vote(self._resampled(few.take(~wrong))[0], np.ones(self.members))
        return Completed.of(own, self.general_, few)


class _Ballot(NamedTuple):
    member: Model

    def __call__(self, X: Any) -> np.ndarray:
        scores = self.member(X)
        return np.eye(scores.shape[1])[scores.argmax(axis=1)]


class _Odds(NamedTuple):
    vote: Vote

    def __call__(self, X: Any) -> np.ndarray:
        return softmax(self.vote(X), axis=1)


class BoostedPool(Probabilistic):
    """Boosts each known context, pools the weak classifiers, and boosts among them on new labels.

    Nothing is trained in `adapt`. It starts from the whole pool's vote, and each round adds a
    little weight to the member that most lowers the log-loss.

    Parameters
    ----------
    estimator
        The weak classifier; by default, a tree with a leaf for each class, which picks each split
        among a random few of the cues.
    rounds
        The most rounds of boosting, in each context and in `adapt`.
    seed
        The seed of every random choice. The same seed gives the same result.

    Examples
    --------
    >>> from usermodel.transfer import BoostedPool
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = BoostedPool().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _derives_cues = True

    def __init__(
        self, estimator: BaseEstimator | None = None, rounds: int = 30, seed: int = 0
    ) -> None:
        self.estimator, self.rounds, self.seed = estimator, rounds, seed

    def _general(self, known: Rows) -> Model:
        learner = self._classifier()
        if learner is None:
            leaves = max(known.classes, 2)
            learner = DecisionTreeClassifier(max_leaf_nodes=leaves, max_features="sqrt")
        elif not has_fit_parameter(learner, "sample_weight"):
            learner = TakingWeights(learner)
        booster = AdaBoostClassifier(learner, n_estimators=self.rounds)
        booster.set_params(random_state=self.seed)
        members, weights = [], []
        for context in known.by_context():
            boosted = train(booster, context.with_cues(context.X)).classifier
            weak = getattr(boosted, "estimators_", [boosted])
            members += [_Ballot(Member(each, range(known.classes))) for each in weak]
            weights += list(shares(getattr(boosted, "estimator_weights_", np.ones(1))[: len(weak)]))
        return Vote(members, weights)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        pool, truth = self.general_, np.eye(few.classes)[few.y]
        ballots = np.array([member(few.X) for member in pool.members])
        weights = _POOLS_SAY * shares(np.array(pool.weights))
        for _ in range(self.rounds):
            lacking = truth - softmax(np.tensordot(weights, ballots, 1), axis=1)
            edges = np.tensordot(ballots, lacking, 2)
            if edges.max() <= np.sqrt(few.size) / 3:  # chance alone gives some member as much
                break
            weights[edges.argmax()] += _STEP
        return _Odds(Vote(pool.members, weights))
