"""Finding the known contexts that a new one is like, by its cues or by its descriptors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from usermodel.affect.frame import LABEL, Recordings
from usermodel.affect.outline import cues_of, leaves_of
from usermodel.errors import UserModelError, check_choice, listing, quote
from usermodel.events.columns.encode import code_variable
from usermodel.events.columns.reader import Reader
from usermodel.events.values import text_of
from usermodel.model.network import Network
from usermodel.model.variable import Variable

Profile = dict[str, list[int]]  # by cue, the count of each state under the general model's edges
_HUGE = 1e100  # a descriptor that is larger counts as unknown, since its square may overflow


def profile_of(general: Network, frame: Recordings) -> Profile:
    cues = [replace(general[name], calibrate=None) for name in cues_of(general)]
    cues = [cue for cue in cues if frame.log.find(cue.column or cue.name)]
    if not cues:
        return {}
    reader = Reader(
        frame.reading(replace(general, variables={cue.name: cue for cue in cues})), frame.log
    )
    return {
        c.name: np.bincount(code_variable(c, reader) + 1, minlength=c.size + 1)[1:].tolist()
        for c in cues
    }


def likeness(profile: Profile, known: Mapping[str, Profile]) -> dict[str, float]:
    """The probability of each known context, taking the rows as worth ten independent ones."""
    if not known:
        raise UserModelError("The model has no fitted context to recognise. Call fit or adapt.")
    scores = np.zeros(len(known))
    for number, other in enumerate(known.values()):
        for cue, counts in profile.items():
            shares = np.add(other.get(cue, np.zeros(len(counts))), 0.5)
            scores[number] += np.log(shares / shares.sum()) @ counts * 10 / max(sum(counts), 10)
    chances = np.exp(scores - scores.max())
    ranked = sorted(
        zip(known, (chances / chances.sum()).tolist(), strict=True), key=lambda pair: -pair[1]
    )
    return dict(ranked)


def checked_descriptors(
    descriptors: Mapping[str, Any] | None, contexts: Collection[str]
) -> dict[str, dict[str, Any]]:
    for name, each in (descriptors or {}).items():
        check_choice("a described context", text_of(name), contexts)
        if not isinstance(each, Mapping):
            raise UserModelError(f"Describe {quote(name)} by a mapping, such as {{'age': 30}}.")
    return {text_of(name): dict(each) for name, each in (descriptors or {}).items()}


def similarities(
    wanted: Mapping[str, Any], described: Mapping[str, Mapping[str, Any]]
) -> np.ndarray:
    """Weights that sum to 1. Numbers differ in standard deviations, and other values by 2 or 0."""
    distances = np.zeros(len(described))
    for key, value in wanted.items():
        theirs = [each.get(key) for each in described.values()]
        if all(each is None for each in theirs):
            keys = dict.fromkeys(k for each in described.values() for k in each)
            raise UserModelError(
                f"No context has the descriptor {key!r}. They have {listing(keys) or 'none'}."
            )
        try:
            numbers = np.array([value, *theirs], float) if isinstance(value, Real) else None
        except (TypeError, ValueError):
            numbers = None
        if numbers is None or not (np.abs(numbers[1:]) < _HUGE).any():
            distances += [4.0 * (str(each) != str(value)) for each in theirs]
        else:
            numbers[np.abs(numbers) >= _HUGE] = np.nan
            squares = ((numbers[1:] - numbers[0]) / (np.nanstd(numbers[1:]) or 1)) ** 2
            distances += np.nan_to_num(squares, nan=4.0)
    weights = np.exp(distances.min() - distances)
    return weights / weights.sum()


def _comparable(network: Network, cue: Variable) -> Variable:
    """A context's own form of a general cue, unless it has none or its table has other axes."""
    own = network.variables.get(cue.name, cue)
    alike = (own.kind, own.parents, own.size) == (cue.kind, cue.parents, cue.size)
    return own if alike else cue


def blended(general: Network, networks: Sequence[Network], weights: np.ndarray) -> Network:
    """The general network with the weighted mean of these contexts' tables, weights and biases."""

    def mean(name: str, key: str) -> Any:
        values = [getattr(_comparable(each, general[name]), key) for each in networks]
        return np.tensordot(weights, np.array(values), 1)

    biases = [each[LABEL].bias or np.zeros(general[LABEL].size) for each in networks]
    variables = [replace(general[LABEL], bias=tuple((weights @ np.array(biases)).tolist()))]
    for name in leaves_of(general):
        variables.append(
            replace(general[name], table=mean(name, "table"), weight=float(mean(name, "weight")))
        )
    return replace(general, recipe=general.recipe.spent()).with_variables(variables)
