"""Evolving the pool's weights on known contexts, each read by a model that has not seen it.

This is what calibrates the model. Neighbouring rows repeat one piece of evidence, and people
differ, so no count says what a cue is worth on a stranger. Left-out contexts do.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from usermodel.affect.frame import LABEL
from usermodel.affect.outline import leaves_of
from usermodel.engine import CandidateSmoother, Evidence
from usermodel.learning.adaptation import experts
from usermodel.learning.adaptation.evolution import evolve
from usermodel.learning.adaptation.measures import losses
from usermodel.learning.adaptation.pooled_method import stepped
from usermodel.learning.adaptation.population import pooled_likelihoods
from usermodel.learning.adaptation.tunable_leaves import RULED_OUT, Tuning
from usermodel.model.network import Network
from usermodel.model.schema import Measure, Pool

Task = Literal["smooth", "filter"]

_LABELS, _MOST_DRAWS = 25, 4  # that a left-out context is adapted with
_MOST_SCORES = 60_000  # periods times states, over all the draws
# Where evolution starts, for a label that stays for `USUAL_STAY` periods.
USUAL_STAY = 20.0
_GENERAL, _ADAPTED = (0.15, 0.2), (0.1, 0.2, 0.05, 0.2, 0.03, 0.7, 0.0)
_FORGETTING = np.array([3.0, 0.3, 1.0, 6.0, 12.0])  # times in a stay that the label is drawn afresh
_TEMPERS = 2.0 ** (np.array([0, -1, 1, -2, 2, -3, 3, -5]) * 0.6)
_FINER = np.linspace(1.0, 0.5, 8)
_PENALTY = 0.01  # in contexts, on the square of a step
_GENERATIONS = 4  # and one more for each weight
_SPREAD, _BIAS_SPREAD = 0.7, 2.0  # of the first generation, in steps
_ELITE = 8  # the best candidates, whose mean owes less to chance than the very best
_BLOCKS = 20


class Trial(NamedTuple):
    """A left-out context's periods, ranked both ways, and experts that were fitted to others."""

    network: Network
    offsets: tuple[tuple[float, ...], ...]
    own: Evidence
    live: Evidence


class Tuned(NamedTuple):
    pool: Pool
    keep: float
    fill: tuple[float, float]


class _Draw(NamedTuple):
    evidence: Evidence
    scores: np.ndarray  # (period, expert, state)
    scored: np.ndarray  # which periods' labels judge it


class _Arena:
    """Draws end to end, on which a population of weights is scored in one pass."""

    def __init__(self, network: Network, draws: Sequence[_Draw], tasks: Sequence[Task]) -> None:
        self.network, self.tasks = replace(network, variables={LABEL: network[LABEL]}), tasks
        self.scores = np.concatenate([draw.scores for draw in draws])
        runs = [np.diff(draw.evidence.users, prepend=-1) != 0 for draw in draws]
        self.evidence = Evidence(
            (np.cumsum(np.concatenate(runs)) - 1).astype(np.int32), None, None, {}, {}
        )
        self.labels = np.concatenate([draw.evidence.values[LABEL] for draw in draws])
        self.scored = np.flatnonzero(np.concatenate([draw.scored for draw in draws]))
        counts = np.array([draw.scored.sum() for draw in draws])
        self.weights = np.repeat(1 / np.maximum(counts, 1), counts) / np.count_nonzero(counts)
        self._smoothers: dict[int, list[CandidateSmoother]] = {}

    def losses(
        self,
        weights: np.ndarray,
        keep: float,
        measure: Measure = "log_loss",
        given: np.ndarray | None = None,
    ) -> np.ndarray:
        """Each candidate's loss, with the labels at the `given` periods as evidence."""
        network = self.network.with_variables([replace(self.network[LABEL], keep=keep)])
        if len(weights) not in self._smoothers:
            self._smoothers[len(weights)] = [
                CandidateSmoother(network, self.evidence, (LABEL,), len(weights), self.scored, task)
                for task in self.tasks
            ]
        likelihoods = pooled_likelihoods(self.scores, weights)
        if given is not None:
            known = np.eye(likelihoods.shape[-1])[self.labels[given], None]
            likelihoods[given] = np.maximum(known, RULED_OUT)
        found = []
        for smoother in self._smoothers[len(weights)]:
            smoother.use(network)
            beliefs = smoother.smooth(likelihoods)
            found.append(losses(beliefs, self.labels[self.scored], self.weights, measure))
        return np.mean(found, axis=0)


def _tuning(trial: Trial, evidence: Evidence, keep: float) -> Tuning:
    network = trial.network.with_variables([replace(trial.network[LABEL], keep=keep)])
    return Tuning(network, evidence, leaves_of(network), LABEL, biased=True)


def _unadapted(trial: Trial, evidence: Evidence, pool: Pool) -> _Draw:
    tuning, pool = _tuning(trial, evidence, 1.0), pool.model_copy(update={"offsets": trial.offsets})
    scores = experts.at_events(tuning, experts.general_experts(tuning, pool)[:2])
    return _Draw(evidence, scores, tuning.labels >= 0)


def _sides(count: int, bunched: bool, random: np.random.Generator) -> list[np.ndarray]:
    """Ways to choose which of so many labelled periods are scored; labels come from the others."""
    blocks = np.arange(count) * _BLOCKS // count
    if not bunched:
        halves = [
            (blocks + random.integers(2)) % 2 == 0,
            random.permutation(_BLOCKS)[blocks] % 2 == 0,
        ]
        return [side for half in halves for side in (half, ~half)]
    tenths, late = random.permutation(_BLOCKS // 2)[blocks // 2] % 2 == 0, blocks >= _BLOCKS // 2
    return [late, tenths, ~late, ~tenths] if random.integers(2) else [tenths, late, ~tenths, ~late]


def _adapted(
    trial: Trial, pool: Pool, keep: float, count: int, bunched: bool, random: np.random.Generator
) -> list[_Draw]:
    """The context as it is adapted from each of a few draws of labels."""
    tuning = _tuning(trial, trial.own, keep)
    scored = np.array(_sides(len(tuning.labelled), bunched, random)[:count]).T
    ranks = np.where(scored, 2, random.random(scored.shape)).argsort(axis=0).argsort(axis=0)
    pool = pool.model_copy(update={"offsets": trial.offsets})
    found = experts.own_experts(tuning, pool, ~scored & (ranks < _LABELS))
    judges = np.zeros((len(trial.own), count), bool)
    judges[tuning.labelled] = scored
    return [
        _Draw(trial.own, experts.at_events(tuning, each), judges[:, draw])
        for draw, each in enumerate(found)
    ]


def _on_grid(
    loss: Callable[[np.ndarray, float], np.ndarray],
    weights: np.ndarray,
    stay: float,
    penalty: float,
) -> tuple[float, float]:
    """The `keep`, and the factor on all the weights, that have the least loss together."""
    keeps = np.exp(-_FORGETTING / stay)
    found = np.array([loss(np.outer(_TEMPERS, weights), keep) for keep in keeps])
    found += penalty * np.add.outer(
        np.log(_FORGETTING / _FORGETTING[0]) ** 2, np.log(_TEMPERS) ** 2
    )
    row, column = np.unravel_index(found.argmin(), found.shape)
    return float(keeps[row]), float(_TEMPERS[column])


def first_guess(pool: Pool, stay: float) -> Tuned:
    """The weights for when no context can be left out."""
    states, scale = len(pool.shares), min(USUAL_STAY / stay, 1.0)
    adapted = np.array([*_ADAPTED, *[0.0] * states])
    adapted[: experts.USUAL_SHARES] *= scale
    general = (*(scale * each for each in _GENERAL), *[0.0] * states)
    pool = pool.model_copy(
        update={"general": general, "adapted": tuple(adapted.tolist()), "scale": scale}
    )
    return Tuned(pool, float(np.exp(-_FORGETTING[0] / stay)), (1.0, 1.0))


def _temper(arena: _Arena, weights: np.ndarray, keep: float, penalty: float) -> float:
    found = arena.losses(np.outer(_TEMPERS, weights), keep) + penalty * np.log(_TEMPERS) ** 2
    return float(_TEMPERS[found.argmin()])


def _evolved(
    arena: _Arena,
    start: np.ndarray,
    keep: float,
    pool: Pool,
    penalty: float,
    random: np.random.Generator,
) -> np.ndarray:
    """New weights for the experts that the arena has, and biases if the measure favours a state."""
    count, states = arena.scores.shape[1], len(pool.shares)
    held = np.r_[:count, experts.EXPERTS : experts.EXPERTS + states]
    free = held[:count] if pool.measure == "log_loss" else held
    spread, whole = np.where(free < experts.EXPERTS, _SPREAD, _BIAS_SPREAD), np.zeros(held[-1] + 1)
    whole[held] = start

    def changed(steps: np.ndarray) -> np.ndarray:
        all_steps = np.zeros((len(steps), len(whole)))
        all_steps[:, free] = steps
        return stepped(whole, all_steps)[:, held]

    def loss(steps: np.ndarray) -> np.ndarray:
        size = ((steps / spread) ** 2).sum(axis=1) / 2
        return arena.losses(changed(steps), keep, pool.measure) + penalty * size

    generations = len(free) + _GENERATIONS
    return changed(evolve(loss, spread, generations, random, _ELITE)[0][None])[0]


def tune(trials: Sequence[Trial], pool: Pool, stay: float, seed: int) -> Tuned:
    """The pool with its weights, and the label's `keep`, for a label that stays so many periods."""
    pool, keep, fill = first_guess(pool, stay)
    if not trials:
        return Tuned(pool, keep, fill)
    first_keep = keep  # with which the experts are found
    random, network = np.random.default_rng(seed), trials[0].network
    penalty, states = _PENALTY / len(trials), len(pool.shares)
    draws_live = [_unadapted(trial, trial.live, pool) for trial in trials]
    draws = [*draws_live, *(_unadapted(trial, trial.own, pool) for trial in trials)]
    unadapted, general = _Arena(network, draws, ("smooth", "filter")), np.array(pool.general)
    temper = _temper(unadapted, general, keep, penalty)
    general, scale = general * temper, pool.scale * float(np.clip(temper, 0.5, 1.5))
    pool = pool.model_copy(update={"general": tuple(general.tolist()), "scale": scale})

    count = _MOST_SCORES // (states * sum(len(trial.own) for trial in trials))
    count = min(max(count, 1), _MOST_DRAWS)
    draws = [draw for trial in trials for draw in _adapted(trial, pool, keep, count, False, random)]
    adapting, adapted = _Arena(network, draws, ("smooth",)), np.array(pool.adapted)
    adapted[: experts.USUAL_SHARES] *= scale / first_guess(pool, stay).pool.scale

    # Candidates share one pass only if they share `keep`, so that is found between two evolutions.
    adapted = _evolved(adapting, adapted, keep, pool, penalty, random)
    keep, temper = _on_grid(partial(adapting.losses, measure=pool.measure), adapted, stay, penalty)
    adapted = _evolved(adapting, adapted * temper, keep, pool, penalty, random)
    general = general * _temper(unadapted, general, keep, penalty)
    general = _evolved(unadapted, general, keep, pool, penalty, random)
    if pool.measure == "log_loss":  # a stranger's numbers are ranked live, which is less sure
        live = _Arena(network, draws_live, ("smooth", "filter"))
        general = general * _FINER[live.losses(np.outer(_FINER, general), keep).argmin()]

    chance = _LABELS * len(draws) / len(adapting.labels)
    given = np.flatnonzero((adapting.labels >= 0) & (random.random(len(adapting.labels)) < chance))
    fill = _on_grid(partial(adapting.losses, given=given), adapted, stay, 0.0)

    draws = [
        draw for trial in trials for draw in _adapted(trial, pool, first_keep, count, True, random)
    ]
    apart = _Arena(network, draws, ("smooth",))
    bunched = _evolved(apart, adapted, keep, pool, penalty, random)
    bunched = _evolved(apart, bunched, keep, pool, penalty, random)
    weights = {"general": general, "adapted": adapted, "bunched": bunched}
    written = {name: tuple(each.tolist()) for name, each in weights.items()}
    return Tuned(pool.model_copy(update=written), keep, fill)
