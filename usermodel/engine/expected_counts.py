"""The expectation step: sufficient statistics of every table, summed over a log."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.conditionals.slabs import EffectsSlabs
from usermodel.engine.evidence import Evidence
from usermodel.engine.impossible import Impossible
from usermodel.engine.kernels.event_key import HELD
from usermodel.engine.runtime.passes import BlockResult, Passes
from usermodel.model.network import Network

_BUCKETS_AN_OCTAVE, _OCTAVES = 4, 30  # gaps from 2**-30 to 2**30 seconds


@dataclass(frozen=True)
class Statistics:
    """What a log says of each (variable, part). Those of parts of a log add up.

    The part "forgetting" is as `forgetting_buckets` gives it, and "effects" is a list of
    `Examples`.
    """

    log_likelihood: float
    parts: dict[tuple[str, str], Any]

    def __add__(self, other: "Statistics") -> "Statistics":
        parts = self.parts | other.parts
        for key in self.parts.keys() & other.parts.keys():
            parts[key] = self.parts[key] + other.parts[key]
        return Statistics(self.log_likelihood + other.log_likelihood, parts)


def forgetting_buckets(gaps: Any, stepped: Any, outcomes: np.ndarray) -> np.ndarray:
    """Counts and total gaps, with axes (count or gap, kept or redrawn, stepped, bucket of gaps)."""
    size = 2 * _OCTAVES * _BUCKETS_AN_OCTAVE + 1
    octaves = np.log2(np.clip(gaps, 2.0**-_OCTAVES, 2.0**_OCTAVES)) + _OCTAVES
    buckets = (octaves * _BUCKETS_AN_OCTAVE).astype(np.int64) + size * stepped.astype(np.int64)
    columns = [*outcomes.T, *(outcomes.T * gaps)]
    return np.array([np.bincount(buckets, each, 2 * size) for each in columns]).reshape(
        2, 2, 2, size
    )


def _of_tables(plan: Plan, flat: np.ndarray) -> Iterable[tuple[tuple[str, str], np.ndarray]]:
    for number, part in list(plan.tables)[:-1]:
        if part not in ("weight", "bias", "drift"):
            name, counts = plan.structure.families[number].name, plan.window(flat, number, part)
            yield (
                ((name, "table"), counts[..., :-1]) if part == "lookup" else ((name, part), counts)
            )


def _of_evidence(result: BlockResult) -> Iterable[tuple[tuple[str, str], Any]]:
    block, parameters, posterior = result.block, result.parameters, result.output[:, 1:]
    plan, variables = parameters.plan, {each.name: each for each in parameters.variables}
    for leaf in parameters.leaves:
        values, slots = block.coded.values[leaf.name], block.coded.slots(leaf)
        found = leaf.kind.statistics(values, slots, leaf.table, posterior[:, leaf.span])
        shape = np.shape(variables[leaf.name].table)  # type: ignore[arg-type]
        found = found.reshape(*(shape[axis] for axis in leaf.order), found.shape[-1])
        yield (leaf.name, "table"), found.transpose(*np.argsort(leaf.order), -1)
    for conditional in parameters.conditionals:
        if isinstance(conditional, EffectsSlabs):
            examples = conditional.examples(
                *block.coded.read_for(conditional), posterior, block.rows
            )
            yield (conditional.variable.name, "effects"), examples
    for position, number in enumerate(plan.ruled, start=1):
        variable = parameters.variables[number]
        if "keep" in variable.auto or "half_life" in variable.auto:
            link, fades = plan.structure.families[number].looks_back, variable.half_life != np.inf
            gaps = block.gaps[:, link - 1] if fades else np.zeros(len(posterior))
            outcomes = posterior[:, plan.evidence["forgetting", number].span]
            stepped = block.keys[:, position] & HELD == 0
            yield (variable.name, "forgetting"), forgetting_buckets(gaps, stepped, outcomes)


class _Counted(NamedTuple):
    statistics: Statistics
    flat: np.ndarray  # of the tables
    impossible: np.ndarray

    def merged(self, other: "_Counted") -> "_Counted":
        flat = np.add(self.flat, other.flat, out=self.flat)
        rows = np.append(self.impossible, other.impossible)
        return _Counted(self.statistics + other.statistics, flat, rows)


class ExpectedCounts:
    """The E-step on one log, which is planned and batched once, however many passes follow.

    The log is `complete` if it hides nothing that is not a leaf. `overlapping` says whether any
    event may go back to a paused session or copy.
    """

    def __init__(self, network: Network, evidence: Evidence, threads: int | None = None) -> None:
        self._passes = Passes(network, evidence, "expected_counts", threads=threads)
        plan, self.overlapping = self._passes.plan, self._passes.overlapping
        needed = plan.structure.inner - plan.structure.barren.intersection(plan.conditional)
        always = (plan.patterns[v] == ObservationPattern.ALWAYS for v in needed)
        self.complete = not plan.soft and all(always)

    def under(self, network: Network, again: bool = True) -> Statistics:
        """The statistics under these numbers. Raises `Impossible` if any event is.

        `again` keeps the batches for another pass.
        """
        plan, none = self._passes.plan, np.empty(0, np.int64)

        def consume(result: BlockResult) -> _Counted:
            total = float(result.output[:, 0].sum())
            impossible = result.first_impossible() if total == -np.inf else none
            statistics = Statistics(total, dict(_of_evidence(result)))
            return _Counted(statistics, result.counts, impossible)

        found = self._passes.run(network, consume, again, merge=_Counted.merged)
        nothing = Statistics(0.0, {})
        total, flat, impossible = found[0] if found else (nothing, np.zeros(plan.table_size), none)
        if len(impossible):
            raise Impossible(impossible)
        return total + Statistics(0.0, dict(_of_tables(plan, flat)))
