"""What a network says before it meets a log, and the maximisation step that weighs the two."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from usermodel.engine import Evidence, Statistics, lifetimes, median_gap
from usermodel.learning import forgetting
from usermodel.learning.terms.effects import EffectsPrior
from usermodel.learning.terms.preparation import runnable, some_derived
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.kind import Prior
from usermodel.model.network import Network
from usermodel.model.variable import Variable

_PASSES = 6


class Priors:
    """The prior of everything that may be learnt, and `start`, the network that they amount to.

    `pooled` has the tables whose rows are the same for all values of a `per` key, with those axes.
    """

    def __init__(
        self,
        network: Network,
        evidence: Evidence,
        forget: float = 0.0,
        counted: Network | None = None,
    ) -> None:
        """`counted` is the network after `prepared`. Without it, terms have only stand-ins."""
        self.given, network = network, counted or runnable(network)
        self.effects: dict[str, EffectsPrior] = {}
        self.tables: dict[tuple[str, str], Prior] = {}
        self.pooled: dict[tuple[str, str], tuple[int, ...]] = {}
        self.outcomes: dict[str, np.ndarray] = {}
        started, values = [], dict(evidence.values)
        if any(each.past and not each.is_input for each in network.variables.values()):
            values = {**some_derived(network, evidence).values, **values}
        for name, variable in network.variables.items():
            changes: dict[str, Any] = {}
            variable = faded(variable, 1 - forget)
            for part in (part for part in variable.parts if part not in variable.fixed):
                if not (name in values or KINDS[variable.kind].starts_from_prior):
                    continue
                rows = tuple(network[parent].size for parent in variable.given(part))
                axes = np.flatnonzero([each in network.copy_keys for each in variable.given(part)])
                if len(axes) and getattr(variable, part) is None:
                    self.pooled[name, part] = tuple(axes.tolist())
                own = replace(variable, strength=None) if (name, part) in self.pooled else variable
                prior = KINDS[variable.kind].prior(own, part, rows, values.get(name))
                self.tables[name, part], changes[part] = prior, prior.table
            if variable.effects and "effects" not in variable.fixed:
                written = self.given[name].coefficients is not None
                self.effects[name] = EffectsPrior.of(
                    network, variable, written, values.get(name), forget
                )
                changes["coefficients"] = self.effects[name].start
            if forgetting.learns_forgetting(variable):
                runs = (
                    lifetimes(network, evidence, variable.lasts, variable.per)
                    if variable.per
                    else None
                )
                gap = median_gap(network, evidence, runs) or 1.0
                self.outcomes[name] = forgetting.prior_outcomes(variable, gap)
                variable = forgetting.started(variable, gap)
            weight = 1.0 if variable.weight is None else variable.weight
            started.append(replace(variable, weight=weight, **changes))
        self.start = network.with_variables(started)

    def with_effects(self, effects: dict[str, EffectsPrior]) -> "Priors":
        """A copy in which these take the place of their namesakes."""
        other = copy(self)
        other.effects = self.effects | effects
        return other

    def holding(self, names: Collection[str]) -> "Priors":
        """A copy that leaves these variables' tables as it finds them."""
        other = copy(self)
        other.tables = {key: each for key, each in self.tables.items() if key[0] not in names}
        return other

    def only(self, name: str, parts: Collection[str]) -> "Priors":
        """A copy that learns nothing but these parts of one variable, such as "forgetting"."""
        other = copy(self)
        other.tables = {k: v for k, v in self.tables.items() if k[0] == name and k[1] in parts}
        other.outcomes = {
            k: v for k, v in self.outcomes.items() if k == name and "forgetting" in parts
        }
        other.effects = {}
        return other

    def only_pooled(self) -> "Priors":
        """A copy that leaves all but the pooled tables as it finds them."""
        other = copy(self)
        other.tables = {key: self.tables[key] for key in self.pooled}
        other.effects, other.outcomes = {}, {}
        return other

    def about(self, shared: Network, strength: float) -> "Priors":
        """A copy that pools nothing. The `shared` rows are the prior, worth `strength` events."""
        other = copy(self)
        other.tables, other.pooled = dict(self.tables), {}
        for name, part in self.pooled:
            variable, prior = shared[name], self.tables[name, part]
            worth = strength * KINDS[variable.kind].counts_per_event
            worth = worth if variable.strength is None else variable.strength
            other.tables[name, part] = prior._replace(
                table=getattr(variable, part),
                worth=np.full(prior.worth.shape, worth),
                guessed=False,
            )
        return other

    def log_density(self, network: Network) -> float:
        """The prior's part of the objective. A leaf's weight tempers its prior like its events."""
        total = sum(
            forgetting.log_prior(network[name], each) for name, each in self.outcomes.items()
        )
        for (name, part), prior in self.tables.items():
            variable = network[name]
            density = KINDS[variable.kind].log_prior(getattr(variable, part), prior)
            repeats = prod(prior.table.shape[axis] for axis in self.pooled.get((name, part), ()))
            total += density / repeats * float(variable.weight or 0)
        for name, effects in self.effects.items():
            if found := network[name].coefficients:
                total += effects.log_density(found) * float(network[name].weight or 0)
        return total

    def refuted(self, network: Network) -> list[str]:
        """The variables whose written guess this estimate has left far behind."""
        return [
            name
            for (name, part), prior in self.tables.items()
            if getattr(self.given[name], part) is not None
            if KINDS[network[name].kind].refutes(getattr(network[name], part), prior)
        ]

    def lost_precision(self, before: Network, after: Network) -> bool:
        """Whether a step was so long that it must be taken again from where it ended."""
        return any(
            KINDS[after[name].kind].lost_precision(
                getattr(before[name], part), getattr(after[name], part)
            )
            for name, part in self.tables
        )

    def collapses(self, network: Network, least: float = 0.0) -> dict[str, float]:
        """By variable, the log-likelihood owed to rows on heaps of over `least` equal values."""
        gains = {}
        for (name, part), prior in self.tables.items():
            variable = network[name]
            events = variable.counts.get(part, np.zeros(()))
            each = KINDS[variable.kind].collapse(getattr(variable, part), prior)
            if gain := float((each * events * (events > least)).sum()):
                gains[name] = gain * float(variable.weight or 0)
        return gains

    def maximise(
        self,
        network: Network,
        statistics: Statistics,
        passes: int = _PASSES,
        tolerance: float = 0.0,
        threads: int | None = None,
    ) -> Network:
        """The best network for statistics that were gathered under this one.

        Effects are only improved: for so many `passes`, or until they gain under `tolerance`.
        """
        variables = dict(network.variables)
        for (name, part), prior in self.tables.items():
            variable, found = variables[name], statistics.parts.get((name, part))
            if found is not None:
                if axes := self.pooled.get((name, part)):
                    found = np.broadcast_to(found.sum(axis=axes, keepdims=True), found.shape)
                prior = KINDS[variable.kind].update(found, getattr(variable, part), prior)
            counts = {**variable.counts, part: np.asarray(prior.worth)}
            variables[name] = replace(variable, counts=counts, **{part: prior.table})  # type: ignore[arg-type]
        for name, effects in self.effects.items():
            current, examples = (
                variables[name].coefficients,
                statistics.parts.get((name, "effects")),
            )
            if current and examples:
                better = effects.maximised(current, examples, passes, tolerance, threads)
                variables[name] = replace(variables[name], coefficients=better)
        for name, outcomes in self.outcomes.items():
            if (buckets := statistics.parts.get((name, "forgetting"))) is not None:
                variables[name] = forgetting.updated(variables[name], buckets, outcomes)
        return network.with_variables(variables.values())


def faded(variable: Variable, share: float) -> Variable:
    """The variable with this share of the events that earlier fits counted."""
    counts = {
        part: each * ([1, 1, share, share] if part == "forgetting" else share)
        for part, each in variable.counts.items()
        if part not in variable.fixed
    }
    if meaning := variable.meaning:
        variable = replace(variable, meaning=replace(meaning, events=meaning.events * share))
    return replace(
        variable, counts={**variable.counts, **{k: np.asarray(v) for k, v in counts.items()}}
    )
