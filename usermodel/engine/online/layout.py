"""How a tracker's beliefs are laid out and what they mean, as data that a store can keep."""

import json
from dataclasses import replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

from usermodel.engine.compiler.observation_pattern import ObservationPattern, choose_patterns
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.online.belief_format import BeliefFormat
from usermodel.model.elimination import volume
from usermodel.model.lineage import lineage_of
from usermodel.model.network import Network
from usermodel.model.past import Past
from usermodel.model.structure import Family, Structure

USUALLY = 0.9  # the share of events that an action or a cue is expected at
_PLAIN = Family._fields.index("input")  # the fields that a layout's text always has
_SMALL = 1000  # numbers, below which keeping groups apart gains nothing
_GAIN = 4  # how many times smaller they must be apart


class Meaning(NamedTuple):
    """All that makes a variable's states the states that they are."""

    states: tuple[str, ...]
    lasts: str
    bins: Any
    lineage: str | None


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def tag_for(text: str) -> int:
    digest = blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


class Layout:
    """A live plan, with its variables' meanings. `text` says it all, and `tag` is its digest."""

    def __init__(self, plan: Plan, meanings: tuple[Meaning, ...]) -> None:
        self.plan, self.meanings = plan, meanings
        structure = plan.structure
        families = [each if any(each[_PLAIN:]) else each[:_PLAIN] for each in structure.families]
        described = [families, structure.sessions_apart, plan.patterns, plan.targets]
        self.text = json.dumps([*described, meanings, *structure.pasts])
        self.tag = tag_for(self.text)
        self.form = BeliefFormat(plan, self.tag)

    @classmethod
    def from_text(cls, text: str) -> "Layout":
        families, apart, patterns, targets, meanings, *pasts = _frozen(json.loads(text))
        structure = Structure(
            tuple(Family(*each) for each in families),
            apart,
            tuple((name, Past(*past)) for name, past in pasts),
        )
        plan = Plan(
            structure, tuple(map(ObservationPattern, patterns)), frozenset(), targets, live=True
        )
        return cls(plan, tuple(Meaning(*each) for each in meanings))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {family.name: number for number, family in enumerate(self.plan.structure.families)}


def layouts_of(network: Network) -> tuple[Layout, ...]:
    """The usual layout; and if that needs some variables at every event, one that does not."""
    structure, variables = network.structure, list(network.variables.values())
    usual = {v for v in structure.inner if v not in structure.usually_hidden or variables[v].derive}
    chosen = choose_patterns(structure, dict.fromkeys(usual, USUALLY))
    patterns = tuple(max(pattern, ObservationPattern.SOMETIMES) for pattern in chosen)
    targets = tuple((network.numbers[name],) for name in network.reported)
    plans = [Plan(structure, patterns, frozenset(), targets, live=True)]

    narrow = replace(
        plans[0],
        patterns=tuple(
            ObservationPattern.ALWAYS if s == ObservationPattern.SWITCHES else s for s in patterns
        ),
    )
    hidden = {v for v in structure.carried if patterns[v] != ObservationPattern.SWITCHES}
    joined, apart = (
        sum(volume(structure.axis(v) for v in cluster if v in hidden) for cluster in plan.clusters)
        for plan in (plans[0], narrow)
    )
    if joined > max(_SMALL, _GAIN * apart):
        plans.insert(0, narrow)
    meanings = tuple(
        Meaning(v.states or (), v.lasts, v.bins, lineage_of(network.variables, v.name))
        for v in variables
    )
    return tuple(Layout(plan, meanings) for plan in plans)
