"""Fitting an affect model's networks to known contexts."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from usermodel.affect import general, left_out, outline
from usermodel.affect.classifier import Fitted, Outside
from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.known import Known, read_known
from usermodel.affect.measure import OwnMeasure, measure_for
from usermodel.affect.scores import Scorer, score_codes, score_leaves
from usermodel.affect.trees import Trees
from usermodel.engine import Evidence
from usermodel.learning.adaptation.periods import Periods
from usermodel.learning.adaptation.pooled_method import from_every_label
from usermodel.learning.adaptation.tunable_leaves import Tuning
from usermodel.model.network import Network
from usermodel.model.schema import Pool, Recipe

_FOLDS = 4
_MOST_IN_TRIAL, _MOST_SCORES = 1500, 60_000  # periods; and periods times states in all the trials
_LEAST_TRIALS, _MOST_TRIALS = 6, 40
_TRUST, _POWER = 0.4, 0.6  # for adapting that does without the pool


class Trained(NamedTuple):
    general: Network
    contexts: dict[str, Network]
    classifier: Fitted | None


class _Experts:
    """Fits the general tables and the scorer to some of the known periods."""

    def __init__(self, known: Known, counted: Network, scorer: Scorer, redundancy: float) -> None:
        self.known, self.counted, self.scorer, self.redundancy = known, counted, scorer, redundancy

    def fit(self, periods: np.ndarray) -> tuple[Network, tuple[tuple[float, ...], ...]]:
        """A plain network with both at full weight, and the bias that each would need."""
        periods = periods[self.known.labels[periods] >= 0]
        evidence, cues = self.known.own.evidence[periods], outline.cues_of(self.counted)
        network = general.discriminative(self.counted, evidence, cues, self.redundancy)
        self.scorer.fit(periods)
        leaves, bias = score_leaves(general.label_shares(network, evidence))
        offsets = network[LABEL].bias or (), tuple(bias.tolist())
        return network.with_variables([replace(network[LABEL], bias=None), *leaves]), offsets

    def evidence(self, view: Periods, periods: np.ndarray) -> Evidence:
        """Some periods, with the scores of the last fit."""
        evidence = view.evidence[periods]
        codes = score_codes(self.scorer.probabilities(view, periods))
        return replace(evidence, values={**evidence.values, **codes})


def _trials(experts: _Experts, seed: int) -> list[left_out.Trial]:
    """Contexts that have labels, each with experts that have not seen it. One is cut in parts."""
    known, random = experts.known, np.random.default_rng(seed)
    units = [periods for periods in known.contexts if (known.labels[periods] >= 0).any()]
    if len(units) == 1:
        units = [
            part for part in np.array_split(units[0], _FOLDS) if (known.labels[part] >= 0).any()
        ]
    if len(units) < 2:
        return []
    order = random.permutation(len(units))
    sizes = np.cumsum([min(len(units[number]), _MOST_IN_TRIAL) for number in order])
    affordable = np.searchsorted(sizes * known.network[LABEL].size, _MOST_SCORES)
    tried, found = order[: np.clip(affordable, _LEAST_TRIALS, _MOST_TRIALS)], []
    for fold in range(min(_FOLDS, len(units))):
        rest = [
            periods for number, periods in enumerate(units) if number not in order[fold::_FOLDS]
        ]
        network, offsets = experts.fit(np.concatenate(rest))
        for periods in (_window(units[number], known.labels) for number in tried[fold::_FOLDS]):
            views = (experts.evidence(view, periods) for view in (known.own, known.live))
            found.append(left_out.Trial(network, offsets, *views))
    return found


def _window(periods: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of a long context, the stretch around its middle label."""
    labelled = np.flatnonzero(labels[periods] >= 0)
    start = labelled[len(labelled) // 2] - _MOST_IN_TRIAL // 2
    return periods[max(min(start, len(periods) - _MOST_IN_TRIAL), 0) :][:_MOST_IN_TRIAL]


def _weighted(network: Network, tuned: left_out.Tuned) -> Network:
    """The general network, with the weights that were evolved, and its recipe for adapting."""
    pool, cues = tuned.pool, outline.cues_of(network)
    bias = np.array(pool.general[:2]) @ np.array(pool.offsets) + pool.general[2:]
    label = replace(network[LABEL], keep=tuned.keep, bias=tuple((bias - bias.max()).tolist()))
    leaves = [
        replace(network[name], weight=pool.general[name in pool.scores])
        for name in outline.leaves_of(network)
    ]
    power = pool.scale * _POWER / len(cues) ** 0.5
    recipe = Recipe(trust=_TRUST, power=power, pool=pool, fill=tuned.fill)
    return replace(network, recipe=recipe).with_variables([label, *leaves])


def _paced(plain: Network, known: Known, scorer: Scorer) -> Network:
    """The plain network as one that reads rows: with its pace, and all that feeds its scores."""
    pace = [known.network[name] for name in (outline.TIME, outline.PACE) if name in known.network]
    label = replace(plain[LABEL], steps_on=(outline.PACE,))
    fed = scorer.variables([plain[name] for name in outline.scores_of(plain)])
    return outline.with_leaves(plain, [label, *pace, *fed])


def _for_context(
    plain: Network, paced: Network, evidence: Evidence, edges: dict[str, Any]
) -> Network:
    assert plain.recipe.pool
    tuning = Tuning(plain, evidence, outline.leaves_of(plain), LABEL, biased=True)
    tuned = tuning.network_of(from_every_label(tuning, plain.recipe.pool))
    leaves = [
        replace(paced[name], table=tuned[name].table, weight=tuned[name].weight)
        for name in tuning.leaves
    ]
    leaves = [
        replace(v, bins=edges[v.name], calibrate=None) if v.name in edges else v for v in leaves
    ]
    label = replace(paced[LABEL], bias=tuned[LABEL].bias)
    return replace(paced, recipe=paced.recipe.spent()).with_variables([label, *leaves])


def train(
    frame: Recordings,
    contexts: dict[str, np.ndarray],
    absence: Collection[str],
    seed: int,
    classifier: Any,
    measure: OwnMeasure,
) -> Trained:
    known = read_known(frame, list(contexts.values()), absence)
    chosen = measure_for(measure, known.network[LABEL])
    counted = general.with_transitions(known.own.network, known.own.evidence)
    shares = general.label_shares(counted, known.own.evidence)
    stay = general.usual_stay(counted, shares, max(map(len, known.contexts)))
    # Labels that lie close together repeat each other, and are worth less than their number.
    redundancy = max(stay * np.mean(known.labels >= 0) / left_out.USUAL_STAY, 1.0)
    outside = None if classifier is None else Outside(classifier, known, frame, seed)
    experts = _Experts(known, counted, outside or Trees(known, stay, redundancy, seed), redundancy)
    trials = _trials(experts, seed)

    network, offsets = experts.fit(np.arange(len(known.labels)))
    pool = Pool(
        scores=outline.scores_of(network),
        offsets=offsets,
        shares=tuple(shares.tolist()),
        length=_usual_length(known.contexts),
        measure=chosen,
    )
    plain = _weighted(network, left_out.tune(trials, pool, stay, seed))
    paced = _paced(plain, known, experts.scorer)
    networks = {
        name: _for_context(plain, paced, experts.evidence(known.own, periods), edges)
        for name, periods, edges in zip(contexts, known.contexts, known.edges, strict=True)
    }
    return Trained(paced, networks, outside.fitted if outside else None)


def _usual_length(contexts: Sequence[np.ndarray]) -> float:
    """The periods in a recording that is whole, if short."""
    return min(float(np.quantile([len(each) for each in contexts], 0.25)), _MOST_IN_TRIAL)
