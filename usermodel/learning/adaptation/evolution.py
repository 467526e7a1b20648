"""Differential evolution, with each generation scored in one call."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from usermodel.learning.adaptation.tunable_leaves import Candidates, Tuning

POPULATION = 32
_MISTAKEN = 0.05  # the share of labels taken to be wrong, which bounds the pull of each
_BIAS_STEP = 0.1  # nats an event: a bias adds up along a sequence, so a little goes far


class Evolved(NamedTuple):
    candidate: Candidates
    progress: tuple[float, ...] = ()  # the best loss in each generation


def evolve(
    losses: Callable[[np.ndarray], np.ndarray],
    spread: np.ndarray,
    generations: int,
    random: np.random.Generator,
    elite: int = 1,
) -> tuple[np.ndarray, tuple[float, ...]]:
    """The change from zero with the least loss, and the best loss in each generation.

    `losses` scores a population (candidate, parameter). The first is drawn with this `spread`, and
    includes zero, so the best is never worse than no change. The result is the `elite`'s mean.
    """
    from scipy.optimize import differential_evolution

    first = np.clip(random.standard_normal((POPULATION, len(spread))), -3, 3) * spread
    first[0], progress = 0.0, [np.inf]

    def score(population: np.ndarray) -> np.ndarray:
        found = losses(population.T)
        progress.append(min(progress[-1], float(found.min())))
        return found

    found = differential_evolution(
        score,
        np.outer(spread, [-8, 8]),
        maxiter=generations,
        init=first,
        rng=random,
        vectorized=True,
        updating="deferred",
        polish=False,
        tol=0,
    )
    best = np.argsort(found.population_energies, kind="stable")[:elite]
    return found.population[best].mean(axis=0), tuple(progress[1:])


def evolve_weights(
    tuning: Tuning, start: Candidates, penalty: float, random: np.random.Generator
) -> Evolved:
    """Evolve a weight for each leaf and a bias for each state, against a smooth, penalised loss."""
    tuning, leaves = tuning.only_labelled_runs(), len(tuning.leaves)
    truth = tuning.labels[tuning.labelled]

    def changed(steps: np.ndarray) -> Candidates:
        logs, weights, bias = start.take([0] * len(steps))
        shift = _BIAS_STEP * steps[:, leaves:] if tuning.biased else 0
        return Candidates(logs, weights * np.exp(steps[:, :leaves]), bias + shift)

    def losses(steps: np.ndarray) -> np.ndarray:
        right = tuning.at_labels(changed(steps))[np.arange(len(truth)), :, truth]
        fit = -np.log(_MISTAKEN + (1 - _MISTAKEN) * right).sum(axis=0)
        return fit + penalty * (steps**2).sum(axis=1)

    spread = np.full(leaves + tuning.states * tuning.biased, 0.4 / np.sqrt(penalty))
    best, progress = evolve(losses, spread, 25, random)
    return Evolved(changed(best[None]), progress)


def evolve_tables(tuning: Tuning, start: Candidates, random: np.random.Generator) -> Evolved:
    """Evolve every observation probability against the number of errors on the labels."""
    tuning, shape = tuning.only_labelled_runs(), start.logs.shape[1:]
    truth, sharing = tuning.labels[tuning.labelled], tuning.tied_sums(np.ones_like(start.logs))

    def changed(steps: np.ndarray) -> Candidates:
        logs = start.logs + tuning.tied_sums(steps.reshape(-1, *shape)) / np.sqrt(sharing)
        return start.take([0] * len(steps))._replace(logs=tuning.normalised(logs)[0])

    def losses(steps: np.ndarray) -> np.ndarray:
        errors = (tuning.at_labels(changed(steps)).argmax(axis=-1) != truth[:, None]).sum(axis=0)
        return errors + 1e-3 * (steps**2).mean(axis=1)  # of equals, the least changed

    best, progress = evolve(losses, np.full(start.logs.size, 0.5), 60, random)
    return Evolved(changed(best[None]), progress)
