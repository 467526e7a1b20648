"""A network's numbers, laid out as its plan says."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.compiler.plan import Plan
from usermodel.engine.conditionals.slabs import Conditional
from usermodel.engine.kernels.event_key import RULE
from usermodel.engine.kernels.instructions import SUM_PRODUCT
from usermodel.engine.kernels.memory import address_of, aligned_floats
from usermodel.engine.runtime.drift import drift_of
from usermodel.model.elimination import FIRST_COPY, SESSION
from usermodel.model.forgetting import Rates
from usermodel.model.kinds import LeafKind, leaf_kind
from usermodel.model.network import Network

FAINT = 8  # the offset among the constants of a probability too small to matter
_STRIPS = 12
_LEAST_WEIGHT = 1e-300  # in place of 0, so that a zero in a table stays a zero
_LEAST_SHARE = 1e-100  # an input may bring a value that its shares rule out


def one_hot_offset(plan: Plan, lenient: bool = False) -> tuple[int, int]:
    """Where the constants hold a 1 between long runs of 0, and where a run of 1s starts.

    Read from the right place, this strip is any row of any identity matrix.
    """
    size = max(family.size for family in plan.structure.families)
    start = _STRIPS + 3 * size * lenient
    return start + size, start + 2 * size


@lru_cache(maxsize=16)
def _constants(plan: Plan, plain: bool) -> np.ndarray:
    middle, ones = one_hot_offset(plan, lenient=True)
    size, one = ones - middle, float(plain)
    constants = aligned_floats(ones + size)
    constants[:_STRIPS] = [1.0] * 4 + [0.0] * 4 + [1e-100 if plain else np.log(1e-100)] * 4
    for lenient, zero in ((False, -np.inf), (True, -1e100)):
        middle, ones = one_hot_offset(plan, lenient)
        constants[middle - size : ones] = 0.0 if plain else zero
        constants[middle] = constants[ones : ones + size] = one
    return constants


class Leaf(NamedTuple):
    """A leaf that computes its own likelihood. `table` has axes (slot, state, row)."""

    name: str
    number: int
    kind: LeafKind
    span: slice  # of the evidence
    indexes: list[int]  # the parents that choose the slot
    order: list[int]  # of the table's parent axes
    table: np.ndarray
    prepared: np.ndarray
    weight: float

    def slots(self, plan: Plan, codes: np.ndarray) -> np.ndarray:
        """For each event's codes, the joint state of the parents that are always observed."""
        slots = np.zeros(len(codes), np.int64)
        for parent in self.indexes:
            slots = slots * plan.structure.families[parent].size + codes[:, parent]
        return slots


class Parameters:
    """Tables in plain numbers or in logs, the rules for keys, and the leaves of other kinds."""

    def __init__(self, plan: Plan, network: Network, mode: int) -> None:
        self.plan, self.variables = plan, list(network.variables.values())
        self.constants = _constants(plan, mode == SUM_PRODUCT)
        self.tables = aligned_floats(plan.table_size)
        self.floor = 1.0
        self._drifts = {v: drift_of(self.variables[v], network.variables) for v in plan.drifting}
        with np.errstate(divide="ignore", under="ignore"):
            for variable, part in list(plan.tables)[:-1]:
                self._fill(variable, part, mode == SUM_PRODUCT)
        plain_leaves = (leaf for leaf in plan.computed if leaf not in plan.conditional)
        self.leaves = [self._leaf(leaf) for leaf in plain_leaves]
        self.conditionals = [Conditional.of(plan, network.variables, v) for v in plan.conditional]
        self.network = network
        self._steps = [np.array(plan.structure.families[v].steps_on, np.int64) for v in plan.ruled]
        self._rules = np.array(
            list(map(self._rule, plan.ruled, self._steps, plan.key_mask[1:])), RULE
        )
        self.rules = address_of(self._rules)

    def _fill(self, number: int, part: str, plain: bool) -> None:
        variable = self.variables[number]
        weight = max(float(variable.weight or 0), _LEAST_WEIGHT)
        if part == "weight":
            # An input that is asked for still has no share in the likelihood.
            self.tables[self.plan.tables[number, part].offset] = weight * (not variable.is_input)
            return
        if part == "drift":
            goes = self._drifts[number].goes
            self.tables[self.plan.tables[number, part].span] = goes if plain else np.log(goes)
            return
        if part == "bias":
            logs = np.subtract(variable.bias or 0, max(variable.bias or [0]))
            self.tables[self.plan.tables[number, part].span] = np.exp(logs) if plain else logs
            self.floor *= np.exp(logs.min())
            return
        table = np.asarray(
            variable.transition if part == "transition" else variable.table_or_shares
        )
        window = self.plan.window(self.tables, number, part)
        if number in self.plan.open_leaves:
            window[...] = np.log(np.maximum(table, _LEAST_SHARE) if variable.is_input else table)
            return
        if part == "lookup":
            window[..., -1], window = float(plain), window[..., :-1]
        if plain:
            window[...] = table if weight == 1 else table**weight
            self.floor *= float(table.min(initial=1.0, where=table > 0)) ** weight
        else:
            window[...] = np.log(table) * weight

    def _leaf(self, number: int) -> Leaf:
        plan, variable = self.plan, self.variables[number]
        parents, scope = plan.structure.families[number].parents, plan.computed[number]
        indexes = [
            parent for parent in parents if plan.patterns[parent] == ObservationPattern.ALWAYS
        ]
        order = [parents.index(v) for v in (*indexes, *(axis.variable for axis in scope))]
        span, kind = plan.evidence["leaves", scope].span, leaf_kind(variable.kind)
        table = np.asarray(variable.table).transpose(*order, -1)
        slots = int(np.prod(table.shape[: len(indexes)]))
        table = table.reshape(slots, span.stop - span.start, table.shape[-1])
        weight = max(float(variable.weight or 0), _LEAST_WEIGHT)
        return Leaf(
            variable.name, number, kind, span, indexes, order, table, kind.prepare(table), weight
        )

    def _rule(self, number: int, steps: np.ndarray, mask: int) -> tuple[float, ...]:
        plan, variable = self.plan, self.variables[number]
        structure, forgetting = plan.structure, plan.evidence.get(("forgetting", number))
        drift = plan.evidence.get(("drift", (number, SESSION)))
        stepping, pattern = plan.evidence.get(("stepping", number)), plan.patterns[number]
        varies = number in plan.memos if pattern > ObservationPattern.NEVER else False
        varies |= pattern == ObservationPattern.SWITCHES or number in plan.clocks
        is_idle = not (varies or plan.live or len(steps))
        return (
            number,
            pattern == ObservationPattern.SWITCHES and number not in plan.general,
            number in structure.carried,
            structure.families[number].looks_back,
            plan.memos.get(number, -1),
            plan.forced.get(number, -1),
            number in structure.lifelong,
            bool(variable.previous),
            address_of(steps),
            len(steps),
            forgetting.offset if forgetting else -1,
            stepping.offset if stepping else -1,
            drift.offset if drift else -1,
            plan.clocks.get(number, -1),
            plan.pins.get((number, FIRST_COPY), -1),
            0 if is_idle else int(mask),
            *Rates.of(variable),
            self._drifts[number].per_step if drift else 0.0,
        )
