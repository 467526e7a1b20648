"""Choosing the constants of adaptation, by adapting to known contexts that were left out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from usermodel.affect.frame import LABEL
from usermodel.affect.general import discriminative, label_shares, tempered
from usermodel.engine import Evidence, independent_runs
from usermodel.learning.adaptation.default_method import usual
from usermodel.learning.adaptation.tunable_leaves import Tuning
from usermodel.model.network import Network
from usermodel.model.schema import Recipe

_FOLDS, _MOST_CONTEXTS, _MOST_ROWS = 4, 12, 1500
_LABELS, _TRIALS = 25, 4
_TRUST = 0.4
# The first of each is the choice when there is nothing to go by, and is left only for a clear gain.
_TEMPERS, _POWERS = (0.5, 0.25, 1.0), (0.1, 0.3, 1.0)
_CLEAR = 0.9


class Constants(NamedTuple):
    temper: float
    recipe: Recipe


class Trial:
    """A left-out context, with the model of the others, and a few draws of labels to adapt on."""

    def __init__(
        self, model: Network, evidence: Evidence, cues: Sequence[str], random: np.random.Generator
    ) -> None:
        evidence = evidence[np.sort(independent_runs(model, evidence).rows[:_MOST_ROWS])]
        self.model, self.tuning = model, Tuning(model, evidence, cues, LABEL, biased=True)
        count = len(self.tuning.labelled)
        self.truth = np.eye(self.tuning.states)[self.tuning.labels[self.tuning.labelled]]
        # Labels come from half of the tenths of the recording, and the other half is scored.
        tenths = np.arange(count) * 10 // max(count, 1)
        self.scored = np.array([random.permutation(10)[tenths] < 5 for _ in range(_TRIALS)]).T
        draws = np.where(self.scored, 2, random.random(self.scored.shape))
        ranks = draws.argsort(axis=0).argsort(axis=0)
        self.clamped = ~self.scored & (ranks < _LABELS)

    def loss(self, temper: float, recipe: Recipe | None) -> float:
        """The Brier score after adapting by the recipe, or without adapting."""
        candidates = self.tuning.candidate_of(tempered(self.model, temper))
        if recipe:
            candidates = usual(self.tuning, candidates, recipe, self.clamped)
        squares = ((self.tuning.at_labels(candidates) - self.truth[:, None]) ** 2).sum(axis=-1)
        return float((squares * self.scored).sum() / max(self.scored.sum(), 1))


def trials(
    network: Network,
    evidence: Evidence,
    contexts: Sequence[np.ndarray],
    cues: Sequence[str],
    seed: int,
) -> list[Trial]:
    """Some of the contexts that have labels, each with a model that has not seen it."""
    random = np.random.default_rng(seed)
    labelled = [rows for rows in contexts if (evidence.values[LABEL][rows] >= 0).any()]
    order, found = random.permutation(len(labelled)), list[Trial]()
    for fold in range(min(_FOLDS, len(labelled)) if len(labelled) > 1 else 0):
        out = order[fold::_FOLDS]
        rest = np.concatenate([rows for number, rows in enumerate(labelled) if number not in out])
        model = discriminative(network, evidence[rest], cues)
        found += [
            Trial(model, evidence[labelled[n]], cues, random)
            for n in out[: _MOST_CONTEXTS // _FOLDS]
        ]
    return found


def first_unless_beaten(losses: Sequence[float]) -> int:
    best = int(np.argmin(losses))
    return best if losses[best] < _CLEAR * losses[0] else 0


def unadapted_losses(left_out: Sequence[Trial]) -> list[float]:
    return [sum(trial.loss(temper, None) for trial in left_out) for temper in _TEMPERS]


def choose(network: Network, evidence: Evidence, left_out: Sequence[Trial]) -> Constants:
    temper = _TEMPERS[first_unless_beaten(unadapted_losses(left_out))]

    def best(recipes: list[Recipe]) -> Recipe:
        losses = [sum(trial.loss(temper, recipe) for trial in left_out) for recipe in recipes]
        return recipes[first_unless_beaten(losses)]

    recipe = best([Recipe(trust=_TRUST, power=power) for power in _POWERS])
    recipe = best(
        [recipe, recipe.model_copy(update={"trust": 0.1}), recipe.model_copy(update={"trust": 0.8})]
    )
    shares = tuple(label_shares(network, evidence).tolist())
    recipes = [recipe.model_copy(update={"shares": shares}), recipe] if left_out else [recipe]
    return Constants(temper, best(recipes))
