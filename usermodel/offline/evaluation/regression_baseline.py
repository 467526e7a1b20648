"""Logistic or linear regression on the evidence so far: the baseline for most targets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

MOST_CLASSES = 50  # the rarer labels share one more
_MOST_WEIGHTS = 100_000  # of a view, for which the commonest features are kept
_ITERATIONS, _PATIENCE, _FARTHEST = 60, 5, 5.0

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Design(NamedTuple):
    """Some events' `levels` and `numbers` (event, feature), and `views` of them (example, event).

    An example's features are each view's sum of events. They are never formed, as the product is
    far denser than its factors.
    """

    levels: Any
    numbers: np.ndarray
    views: tuple[Any, ...]

    @classmethod
    def joined(cls, designs: Sequence["Design"]) -> "Design":
        levels, numbers, views = zip(*designs, strict=True)
        return cls(
            sparse.vstack(levels, format="csr"),
            np.vstack(numbers),
            tuple(sparse.block_diag(each, format="csr") for each in zip(*views, strict=True)),
        )


class Features(NamedTuple):
    """The levels that are `kept`, the numbers' `centre` and `spread`, and each view's columns."""

    kept: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    allowed: np.ndarray

    @classmethod
    def fit(cls, design: Design, allowed: np.ndarray, outputs: int) -> "Features":
        """`allowed` (view, level or number) marks what each view may use."""
        counts = np.bincount(design.levels.indices, minlength=design.levels.shape[1])
        kept = np.argsort(-counts, kind="stable")[: _MOST_WEIGHTS // outputs]
        kept = np.sort(kept[counts[kept] > 1])
        numbers = np.ma.masked_invalid(design.numbers)
        centre, spread = (np.ma.filled(each, 0.0) for each in (numbers.mean(0), numbers.std(0)))
        allowed = np.hstack([allowed[:, kept], allowed[:, len(counts) :]])
        return cls(kept, centre, np.where(spread > 0, spread, 1.0), allowed)

    def of(self, design: Design) -> list[Any]:
        """For each view, a matrix (event, feature)."""
        scaled = np.nan_to_num((design.numbers - self.centre) / self.spread)
        blocks = design.levels[:, self.kept], sparse.csr_array(scaled.clip(-_FARTHEST, _FARTHEST))
        matrix = sparse.hstack(blocks, format="csr")
        return [matrix if each.all() else matrix[:, np.flatnonzero(each)] for each in self.allowed]


class Linear(NamedTuple):
    """Outputs are `start` plus `weights`: a row of intercepts, and then each view's rows."""

    features: Features
    start: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        design: Design,
        allowed: np.ndarray,
        labels: np.ndarray,
        check: np.ndarray,
        start: np.ndarray,
        loss: Loss,
    ) -> "Linear":
        """Descend on the other examples for as long as the loss falls on those of the `check`."""
        from scipy.optimize import minimize

        features = Features.fit(design, allowed, len(start))
        matrices = features.of(design)
        # Steps are scaled to each feature's spread, so that common and rare ones learn together.
        energies = (
            each.power(2).T @ view.power(2).sum(axis=0)
            for each, view in zip(matrices, design.views, strict=True)
        )
        steps = (np.concatenate([[len(labels)], *energies])[:, None] + 100.0) ** -0.5
        best, least, stale = np.zeros((len(steps), len(start))), np.inf, 0

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best, least, stale
            weights = flat.reshape(best.shape) * steps
            losses, slopes = loss(start + _outputs(design, matrices, weights), labels)
            stale += 1
            if (checked := losses[check].sum()) < least:
                best, least, stale = weights, checked, 0
            slopes[check] = 0
            by_view = (m.T @ (v.T @ slopes) for m, v in zip(matrices, design.views, strict=True))
            gradient = np.vstack([slopes.sum(axis=0), *by_view]) + weights
            return losses[~check].sum() + np.square(weights).sum() / 2, (gradient * steps).ravel()

        def stop_if_stale(_: np.ndarray) -> None:
            if stale >= _PATIENCE:
                raise StopIteration

        options = {"maxiter": _ITERATIONS, "maxcor": 5, "ftol": 1e-4}
        minimize(
            objective,
            best.ravel(),
            jac=True,
            method="L-BFGS-B",
            callback=stop_if_stale,
            options=options,
        )
        return cls(features, start, best)

    def outputs(self, design: Design) -> np.ndarray:
        return self.start + _outputs(design, self.features.of(design), self.weights)


def _outputs(design: Design, matrices: list[Any], weights: np.ndarray) -> np.ndarray:
    intercepts, *blocks = np.split(weights, np.cumsum([1, *(m.shape[1] for m in matrices[:-1])]))
    terms = zip(design.views, matrices, blocks, strict=True)
    return intercepts + sum(view @ (matrix @ block) for view, matrix, block in terms)


def _softmax(outputs: np.ndarray) -> np.ndarray:
    odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _cross_entropy(outputs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slopes, own = _softmax(outputs), (np.arange(len(labels)), labels)
    losses = -np.log(slopes[own] + 1e-300)
    slopes[own] -= 1
    return losses, slopes


def _squared_error(outputs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    errors = outputs - labels[:, None]
    return errors[:, 0] ** 2 / 2, errors


class LogisticRegression(NamedTuple):
    """Each state has one of the `classes`, and `shares` of that. `heads` are their commonest."""

    linear: Linear
    classes: np.ndarray
    shares: np.ndarray
    heads: np.ndarray

    @classmethod
    def fit(
        cls, design: Design, allowed: np.ndarray, labels: np.ndarray, check: np.ndarray, size: int
    ) -> "LogisticRegression":
        counts = np.bincount(labels, minlength=size) + 0.5
        order = np.argsort(-counts, kind="stable")
        classes = np.minimum(np.argsort(order), MOST_CLASSES)
        totals = np.bincount(classes, counts)
        linear = Linear.fit(design, allowed, classes[labels], check, np.log(totals), _cross_entropy)
        return cls(linear, classes, counts / totals[classes], order[: len(totals)])

    def judge(self, design: Design, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each label's probability, and the most probable state."""
        chances = _softmax(self.linear.outputs(design))
        own = chances[np.arange(len(labels)), self.classes[labels]] * self.shares[labels]
        return own, self.heads[(chances * self.shares[self.heads]).argmax(axis=1)]


class LinearRegression(NamedTuple):
    linear: Linear
    centre: float
    spread: float

    @classmethod
    def fit(
        cls, design: Design, allowed: np.ndarray, labels: np.ndarray, check: np.ndarray
    ) -> "LinearRegression":
        centre, spread = float(labels.mean()), float(labels.std()) or 1.0
        scaled = (labels - centre) / spread
        linear = Linear.fit(design, allowed, scaled, check, np.zeros(1), _squared_error)
        return cls(linear, centre, spread)

    def predict(self, design: Design) -> np.ndarray:
        return self.centre + self.spread * self.linear.outputs(design)[:, 0]
