"""How far to trust the words, the descriptions and the discriminant, by held-out labels."""

from collections.abc import Sequence

import numpy as np

from usermodel.engine import lifetimes
from usermodel.learning import weights
from usermodel.learning.described.recipes import Trust
from usermodel.learning.described.self_training import Scored
from usermodel.learning.described.texts import TextCue
from usermodel.learning.folds import folds_of
from usermodel.model.network import Network

_LEAST_LABELS = 20
_MOST_EVENTS = 20_000  # that are scored
_STRETCH = 50  # events of a long life that are scored together
_PULL = np.array([20.0, 100.0, 100.0])  # towards the usual values, on the logs of the three


def trusted(
    network: Network,
    name: str,
    sample: Scored,
    cues: Sequence[TextCue],
    guesses: np.ndarray,
    threads: int | None,
) -> Trust | None:
    """The trust in the cues, or None if the labels are too few to say."""
    from scipy.optimize import minimize

    evidence = sample.evidence
    labels = evidence.values.get(name, np.zeros(0))
    if np.count_nonzero(labels >= 0) < _LEAST_LABELS:
        return None
    folds, trials = folds_of(network, evidence, weights.FOLDS, weights.ENOUGH), []
    scored = _with_labels(network, name, sample)
    for fold in range(weights.FOLDS):
        out, whole = folds == fold, []
        if not (labels[held := np.flatnonzero(out & scored)] >= 0).any():
            continue
        for cue in cues:
            learnt = cue.learn(guesses * ~out[:, None], labels >= 0)
            described = cue.described_scores(cue.anchored(np.where(out, -1, labels)))
            whole.append((cue.word_scores(learnt), described, cue.linear_scores(learnt)))
        own, texts = sample.part(held)
        parts = [
            np.array([each[used] for each in part]) for part, used in zip(whole, texts, strict=True)
        ]
        loss = weights.label_loss(network, own.evidence, {name: labels[held]}, threads)
        trials.append((own, parts, loss))
    usual = np.log(cues[0].recipe.trust)
    names = [cue.variable.name for cue in cues if "weight" in cue.variable.auto]

    def total(logs: np.ndarray) -> float:
        (weight, *trust), found = np.exp(logs), _PULL @ (logs - usual) ** 2
        for own, parts, loss in trials:
            own.set([np.tensordot([1.0, *trust], each, 1) for each in parts])
            found += loss(dict.fromkeys(names, weight))
        return float(found)

    options = {"xatol": 0.05, "fatol": np.inf, "maxfev": 80}
    options["initial_simplex"] = np.vstack([usual, usual - 0.7 * np.eye(3)])  # type: ignore[assignment]
    bounds = [np.log(weights.RANGE), *[np.log([0.01, 20])] * 2]
    found = minimize(total, usual, method="Nelder-Mead", bounds=bounds, options=options)
    return Trust(*(float(f"{each:.3g}") for each in np.exp(found.x)))


def _with_labels(network: Network, name: str, sample: Scored) -> np.ndarray:
    """The events of some of the variable's lives that have a label."""
    variable, evidence = network[name], sample.evidence
    lives = lifetimes(network, evidence, variable.lasts, variable.per)
    numbers = lives.by_row(np.cumsum(lives.steps() % _STRETCH == 0))
    chosen = np.unique(numbers[evidence.present(variable)])
    every = -(-np.isin(numbers, chosen).sum() // _MOST_EVENTS)
    return np.isin(numbers, chosen[::every])
