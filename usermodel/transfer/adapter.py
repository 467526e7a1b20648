"""The default: cheap ways to adapt, weighed by how they do on labels that they have not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.utils import gen_batches

from usermodel.errors import check_count
from usermodel.transfer.base import Probabilistic
from usermodel.transfer.members import Model, Rows, folds, shares, stacked
from usermodel.transfer.spaces import MOST_ROWS, Regression, Space, likeness, targets

_NOISE = 0.3  # of a label
_SHARPNESSES = np.geomspace(1 / 8, 8, 13)  # from scores to log-probabilities
_USUAL_SHARPNESS = 8.0
_ROUNDS, _MOST_LABELS = 8, 4000
_SOFTNESS = 0.5  # weights follow this power of the held-out likelihood
_STARTS = {
    "labels alone": (0.0, 0.0),
    "labels with a hint": (0.1, 0.2),
    "known and labels": (0.7, 0.0),
    "aligned and labels": (0.0, 0.7),
}


@dataclass(frozen=True, repr=False)
class Choice:
    """Each candidate's weight and held-out accuracy. `gain` is the blend's over "known".

    The weights were set on the same labels, so the gain is a little optimistic.
    """

    weights: dict[str, float]
    accuracies: dict[str, float]
    gain: float | None

    @property
    def chosen(self) -> str:
        return max(self.weights, key=self.weights.__getitem__)

    def __repr__(self) -> str:
        if self.gain is None:
            return f"Without labels to judge by: {self.chosen}."
        lines = [
            f"  {name}: weight {weight:.2f}, held-out accuracy {self.accuracies[name]:.2f}"
            for name, weight in sorted(self.weights.items(), key=lambda pair: -pair[1])
        ]
        return "\n".join([f"Mostly {self.chosen}; {self.gain:+.1%} on held-out labels.", *lines])


class _Known(NamedTuple):
    """The known contexts as one, and with each in its own space."""

    space: Space
    pooled: Regression
    aligned: Regression
    shares: np.ndarray
    means: np.ndarray  # (class, cue), in `space`

    def drift(self, X: Any) -> float:
        """From 0 to 1: how much of these rows' move is not a mere change in the classes' shares."""
        Z = self.space(X)
        found = np.bincount(self.pooled(Z[:MOST_ROWS]).argmax(axis=1), minlength=len(self.shares))
        mean = np.asarray(Z[:MOST_ROWS].mean(axis=0)).ravel()
        left, whole = (np.sum((mean - s @ self.means) ** 2) for s in (shares(found), self.shares))
        return float(min(1, 3 * left / max(whole, 1e-12)))

    def scores(self, X: Any, own: Space) -> np.ndarray:
        return np.stack([self.pooled(self.space(X)), self.aligned(own(X))])


class _Blend(NamedTuple):
    """Probabilities, from some of each known model's scores and a kernel on the new rows."""

    known: _Known
    trust: np.ndarray
    space: Space
    anchors: Any = None
    duals: Any = None

    def __call__(self, X: Any) -> np.ndarray:
        return np.vstack([self._batch(X[rows]) for rows in gen_batches(X.shape[0], MOST_ROWS)])

    def _batch(self, X: Any) -> np.ndarray:
        found = np.tensordot(self.trust, self.known.scores(X, self.space), 1)
        if self.anchors is not None:
            found += likeness(self.space(X), self.anchors) @ self.duals
        return softmax(found, axis=1)


class _Candidate(NamedTuple):
    name: str
    trust: tuple[float, float]  # in the pooled and the aligned model
    duals: np.ndarray
    scores: np.ndarray  # at the labelled rows


class _Context:
    """A new context's rows, of which the first are labelled, with what all candidates share."""

    def __init__(self, known: _Known, rows: Any, y: np.ndarray, space: Space) -> None:
        self.y, self.anchors = y, space(rows)
        self.priors, self.kernel = known.scores(rows, space), likeness(self.anchors, self.anchors)
        self.wanted = targets(y, len(known.shares))
        counts = np.bincount(y, minlength=len(known.shares))
        # Equal counts were chosen by class, so they say nothing of the shares.
        self.shares = shares(counts * (np.ptp(counts) > 0) + 2 * len(counts) * known.shares)
        self.importance = np.ones(len(y)) if np.ptp(counts) else len(counts) * known.shares[y]
        self.unseen = known.shares[counts == 0].sum()
        self.guessing = len(self.kernel) > 2 * len(y)
        if self.guessing:
            self.inverse = np.linalg.inv(self.kernel + _NOISE * np.eye(len(self.kernel)))

    def candidates(self, shown: np.ndarray) -> Iterator[_Candidate]:
        """Each way to adapt, given the labels of the rows `shown`."""
        count, nothing = len(self.y), np.zeros_like(self.priors[0])
        yield _Candidate("known", (1, 0), nothing, self.priors[0, :count])
        yield _Candidate("aligned", (0, 1), nothing, self.priors[1, :count])
        among = np.linalg.inv(self.kernel[np.ix_(shown, shown)] + _NOISE * np.eye(len(shown)))
        for name, trust in _STARTS.items():
            prior, duals = np.tensordot(trust, self.priors, 1), nothing.copy()
            duals[shown] = among @ (self.wanted[shown] - prior[shown])
            scores = prior + self.kernel[:, shown] @ duals[shown]
            yield _Candidate(name, trust, duals, scores[:count])
            if self.guessing:
                duals, scores = self._self_trained(prior, scores, shown)
                yield _Candidate(f"{name}, self-trained", trust, duals, scores[:count])

    def _self_trained(
        self, prior: np.ndarray, first: np.ndarray, shown: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Refit to guessed labels, each row's next guess coming from the other rows alone."""
        scores, classes = first, len(self.shares)
        for _ in range(_ROUNDS):
            wanted = _balanced(scores, self.shares) - 1 / classes
            wanted[shown] = self.wanted[shown]
            duals = self.inverse @ (wanted - prior)
            scores = (first + wanted - duals / np.diagonal(self.inverse)[:, None]) / 2
        return duals, wanted - _NOISE * duals


def _balanced(scores: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Firm guesses, moved towards the usual shares so that no class takes over."""
    guesses = softmax(4 * scores / max(scores.std(), 1e-12), axis=1) + 1e-12
    for _ in range(4):
        guesses *= usual / guesses.mean(axis=0)
        guesses /= guesses.sum(axis=1, keepdims=True)
    return guesses


def _sharpened(
    scores: np.ndarray, y: np.ndarray, importance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For scores (candidate, row, class): the best factor for each, and its log-likelihood."""
    spreads = np.maximum(scores.std(axis=(1, 2)), 1e-3)
    factors = _SHARPNESSES[:, None] / spreads
    logs = log_softmax(factors[..., None, None] * scores, axis=-1)
    right = np.exp(logs[:, :, np.arange(len(y)), y])
    fits = np.log(0.98 * right + 0.02 / scores.shape[-1]) @ importance
    fits -= np.log(_SHARPNESSES)[:, None] ** 2
    return _SHARPNESSES[fits.argmax(axis=0)] / spreads, fits.max(axis=0)


class Adapter(Probabilistic):
    """Adapts a classifier to a new context from a few labels, unlabelled rows, or both.

    It blends several cheap ways to adapt, by how each does on labels that it has not seen.

    Parameters
    ----------
    seed
        The seed of every random choice. The same seed gives the same result.

    Attributes
    ----------
    choice_
        After `adapt`: the weight of each way, and the gain over not adapting.

    Examples
    --------
    >>> from usermodel.transfer import Adapter
    >>> X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]] * 3), ["low", "low", "high", "high"] * 3
    >>> adapted = Adapter().fit(X, y).adapt(X + 1, y)
    >>> adapted.predict([[-1], [3]]).tolist()
    ['low', 'high']
    """

    _sparse, _needs_labels = True, False

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def _general(self, known: Rows) -> Model:
        check_count("seed", self.seed, least=0)
        random, space = np.random.default_rng(self.seed), Space.of(known.X)
        pooled = aligned = Regression.of(space(known.X), known, random)
        if known.contexts.any() and not sparse.issparse(known.X):
            parts = [Space.of(each.X, space)(each.X) for each in known.by_context()]
            ordered = known.take(np.argsort(known.contexts, kind="stable"))
            aligned = Regression.of(stacked(parts), ordered, random)
        members = np.eye(known.classes)[known.y]
        means = (space(known.X).T @ members / members.sum(axis=0)).T
        self._known_ = _Known(space, pooled, aligned, members.mean(axis=0), means)
        return _Blend(self._known_, np.array([_USUAL_SHARPNESS, 0]), space)

    def _adapted(self, few: Rows, rows: Any) -> Model:
        known, space = self._known_, Space.of(rows, self._known_.space)
        if not few.size:
            aligned = known.drift(rows) / 2
            self.choice_ = Choice({"known": 1 - aligned, "aligned": aligned}, {}, None)
            return _Blend(known, _USUAL_SHARPNESS * np.array([1 - aligned, aligned]), space)
        random = np.random.default_rng(self.seed)
        others = few.size + random.permutation(rows.shape[0] - few.size)
        labelled = np.sort(random.permutation(few.size)[:_MOST_LABELS])
        few, kept = few.take(labelled), np.append(labelled, others[: max(MOST_ROWS - few.size, 0)])
        context = _Context(known, rows[kept], few.y, space)
        candidates = list(context.candidates(np.arange(few.size)))
        unseen = np.zeros((len(candidates), few.size, few.classes))
        for held in folds(few.y, 10 if few.size < 500 else 3):
            for number, each in enumerate(context.candidates(np.flatnonzero(~held))):
                unseen[number, held] = each.scores[held]
        sharpness, fits = _sharpened(unseen, few.y, context.importance)
        # The labels cannot show how a candidate fails the classes that they lack.
        blind = 2 * few.size * min(context.unseen / (1 - context.unseen), 1.5)
        fits -= blind * np.array([1 - sum(each.trust) for each in candidates])
        weights = softmax(_SOFTNESS * fits)
        factors, names = weights * sharpness, [each.name for each in candidates]
        right = (unseen.argmax(axis=-1) == few.y).mean(axis=1)
        blended = np.mean(np.tensordot(factors, unseen, 1).argmax(axis=1) == few.y)
        self.choice_ = Choice(
            dict(zip(names, weights.tolist(), strict=True)),
            dict(zip(names, right.tolist(), strict=True)),
            float(blended - right[0]),
        )
        duals = np.tensordot(factors, [each.duals for each in candidates], 1)
        trust = factors @ np.array([each.trust for each in candidates])
        return _Blend(known, trust, space, context.anchors, duals)
