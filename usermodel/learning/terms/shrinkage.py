"""Finding how far to shrink each term, by the loss on users that the weights were not fitted to.

Each round fits the weights a little further, and moves each term's log precision one step against
the sign of the held-out loss's slope. That slope is taken with a diagonal Hessian. A step halves
when its sign turns.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usermodel.engine import Examples
from usermodel.learning.folds import GROUPS, clear_gain
from usermodel.learning.terms.descent import descend
from usermodel.learning.terms.effects import OFF, EffectsPrior
from usermodel.learning.terms.optimiser import Data, Penalty, minimise
from usermodel.learning.terms.support import DENSE

FOLDS = 5  # a fold is every fifth group
_ENOUGH = 10_000  # held-out events, up to which further folds are used
_EPOCHS, _ROUNDS, _PASSES, _FIRST_PASSES = 4, 6, 8, 16
_TOLERANCE = 1e-7
_LOWEST = 1.0  # precision


class _Fold:
    """Weights that are fitted without one fold, and judged on it."""

    def __init__(
        self,
        prior: EffectsPrior,
        weights: np.ndarray,
        examples: Sequence[Examples],
        groups: np.ndarray,
        fold: int,
        threads: int | None,
    ) -> None:
        out = (groups >= 0) & (groups % FOLDS == fold)
        seen, self.held = _among(examples, (groups >= 0) & ~out), _among(examples, out)
        self._seen, self._held = Data(seen, threads), Data(self.held, threads)
        self._absent, self.events = _absent(seen, prior), self._held.events
        start = np.where(self._absent, prior.start.weights, weights)
        self.weights = descend(seen, replace(prior.penalty, held=self._absent), start, _EPOCHS)
        self._curvature = np.zeros(len(weights))

    def advance(self, prior: EffectsPrior, passes: int) -> tuple[float, np.ndarray]:
        """The held-out loss, and by term how much more shrinkage would lower it."""
        penalty = replace(prior.penalty, held=self._absent)
        found = minimise(self._seen, penalty, self.weights, passes, _TOLERANCE, prior.unit)
        self.weights, self._curvature = found.weights, found.curvature
        loss = self._held.loss(self.weights, 1)
        pull = loss.gradient * (self.weights - penalty.mean) / (found.curvature + penalty.precision)
        return loss.value, np.array([pull[span].sum() for span in prior.start.sparsity.spans()])

    def follow(self, old: Penalty, new: Penalty) -> None:
        """Move the weights part of the way to where another penalty will take them."""
        share = np.sqrt((self._curvature + old.precision) / (self._curvature + new.precision))
        self.weights = old.mean + (self.weights - old.mean) * share


def search(
    prior: EffectsPrior,
    weights: np.ndarray,
    examples: Sequence[Examples],
    groups: np.ndarray,
    must_gain: bool,
    threads: int | None,
) -> tuple[EffectsPrior, np.ndarray]:
    """The prior with the shrinkage found, and weights that suit it. `groups` is by row of the log.

    Terms that `must_gain` are all shrunk to nothing, unless they clearly beat the prior's mean.
    """
    folds = list[_Fold]()
    while len(folds) < FOLDS and sum(fold.events for fold in folds) < _ENOUGH:
        folds.append(_Fold(prior, weights, examples, groups, len(folds), threads))
    shrinkage = np.array(prior.start.shrinkage)
    sought = list(prior.sought)
    steps, last_signs = np.ones(len(sought)), np.zeros(len(sought))
    lowest, best, best_weights = np.inf, prior, [weights] * len(folds)
    for turn in range(_ROUNDS):
        shrinkage[sought] = [float(f"{each:.3g}") for each in shrinkage[sought]]
        prior = prior.with_shrinkage(shrinkage.tolist())
        losses, pulls = zip(
            *(f.advance(prior, _PASSES if turn else _FIRST_PASSES) for f in folds), strict=True
        )
        if sum(losses) < lowest:
            lowest, best, best_weights = sum(losses), prior, [fold.weights for fold in folds]
        signs = np.sign(np.sum(pulls, axis=0)[sought])
        steps, last_signs = np.where(signs * last_signs < 0, steps / 2, steps), signs
        shrinkage[sought] = np.maximum(shrinkage[sought] * np.exp(signs * steps), _LOWEST)
        following = prior.with_shrinkage(shrinkage.tolist()).penalty
        for fold in folds:
            fold.follow(prior.penalty, following)
    if must_gain and not _gains(folds, best_weights, prior.start.weights, groups):
        shrinkage[sought] = OFF
        return prior.with_shrinkage(shrinkage.tolist()), prior.start.weights
    return best, descend(examples, best.penalty, np.mean(best_weights, axis=0), _EPOCHS)


def _among(examples: Sequence[Examples], rows: np.ndarray) -> list[Examples]:
    return [replace(each, events=each.events[rows[each.rows[each.events]]]) for each in examples]


def _absent(examples: Sequence[Examples], prior: EffectsPrior) -> np.ndarray:
    """The weights that these examples alone would not have given a place."""
    counts = np.zeros(len(prior.start.weights))
    if examples[0].kind != "discrete":
        return counts != 0
    for each in examples:
        each.add_counts(counts)
    starts, present = examples[0].model.starts, (counts != 0) | (prior.start.weights != 0)
    in_row, lengths = np.diff(np.append(0, np.cumsum(present))[starts]), np.diff(starts)
    return ~(present | np.repeat(in_row > DENSE * examples[0].model.size, lengths))


def _gains(
    folds: Sequence[_Fold], weights: Sequence[np.ndarray], plain: np.ndarray, groups: np.ndarray
) -> bool:
    """Whether the held-out loss is lower than with the `plain` weights, and not by chance."""
    gains, sizes = np.zeros((2, GROUPS))
    for fold, own in zip(folds, weights, strict=True):
        for each in fold.held:
            group = groups[each.rows[each.events]]
            gains += np.bincount(group, each.losses(plain) - each.losses(own), GROUPS)
            sizes += np.bincount(group, each.mass, GROUPS)
    return clear_gain(gains, sizes)
