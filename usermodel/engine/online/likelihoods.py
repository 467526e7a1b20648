"""The row of log-likelihoods for one event's numbers, texts and soft evidence."""

from array import array
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from usermodel import stand_ins
from usermodel.engine.conditionals.effects import without_term
from usermodel.engine.conditionals.inputs import event_bags
from usermodel.engine.kernels.interpreter import interpreter
from usermodel.engine.runtime.parameters import Leaf, Parameters


class _Bundle:
    """Leaves that one call can weigh, as if each were an event with slots of its own."""

    def __init__(self, leaves: dict[int, Leaf], sizes: list[int], row: np.ndarray) -> None:
        first, *others = leaves.values()
        self.numbers, self.kind, self.weight = list(leaves), first.kind, first.weight
        tables = [leaf.prepared for leaf in leaves.values()]
        self.prepared = np.concatenate(tables) if others else first.prepared
        self.slots = np.array(list(accumulate(map(len, tables[:-1]), initial=0)))
        self.part = row[first.span]
        self._weigh: Callable[..., None] = self._weigh_until_compiled
        self.out = np.zeros((len(leaves), len(self.part))) if others else self.part[None]
        self.indexed = [
            (turn, int(self.slots[turn]), [(parent, sizes[parent]) for parent in leaf.indexes])
            for turn, leaf in enumerate(leaves.values())
            if leaf.indexes
        ]

    def _weigh_until_compiled(self, *given: Any) -> None:
        if ready := interpreter.is_ready():
            self._weigh = self.kind.add_log_likelihood
        with stand_ins.wanted(not ready):
            self.kind.add_log_likelihood(*given)

    def add(self, codes: "array[int]", others: Mapping[int, Any]) -> None:
        for turn, first, parents in self.indexed:
            slot = 0
            for parent, size in parents:
                slot = slot * size + codes[parent]
            self.slots[turn] = first + slot
        values = self.kind.value_type.bundled(list(map(others.get, self.numbers)))
        self._weigh(values, self.slots, self.prepared, self.weight, self.out)
        if len(self.numbers) > 1:
            self.part += np.add.reduce(self.out)
            self.out.fill(0.0)


class EventLikelihoods:
    """One thread at a time may use it."""

    def __init__(self, parameters: Parameters) -> None:
        plan, alike = parameters.plan, dict[object, dict[int, Leaf]]()
        for leaf in parameters.leaves:
            apart = leaf.name if parameters.variables[leaf.number].meaning else None
            key = leaf.kind, leaf.span.start, leaf.weight, leaf.prepared.shape[1:], apart
            alike.setdefault(key, {})[leaf.number] = leaf
        sizes = [family.size for family in plan.structure.families]
        self._parameters = parameters
        self._row = np.zeros(plan.evidence_size)
        self._bundles = [_Bundle(leaves, sizes, self._row) for leaves in alike.values()]
        self._soft = {number: self._row[plan.evidence["soft", number].span] for number in plan.soft}
        self._leaves = [slab.span for (part, _), slab in plan.evidence.items() if part == "leaves"]
        numbers = parameters.network.numbers
        self._conditionals = [
            (each, [(numbers[variable.name], variable) for variable in each.inputs])
            for each in parameters.conditionals
        ]
        self.always = bool(self._conditionals)  # whether an event with only states needs a row

    def row(
        self, codes: "array[int]", others: Mapping[int, Any], muted: tuple[str, int] | None = None
    ) -> bytes:
        """`others` are the values that are not one state. `muted` is as in `Moment`."""
        self._row.fill(0.0)
        for bundle in self._bundles:
            if not others.keys().isdisjoint(bundle.numbers):
                bundle.add(codes, others)
        for conditional, named in self._conditionals:
            number, variable = conditional.number, conditional.variable
            if codes[number] < 0 and conditional.observed_only:
                continue
            read = conditional.read(event_bags(named, codes, others), 1)
            if muted and muted[0] == variable.name:
                read = without_term(read, muted[1])
            row = np.frombuffer(codes, np.int32)[None]
            values = row[:, number] if variable.discrete else np.array([others[number]], float)
            conditional.write(read, row, values, self._row[None])
        for number, part in self._soft.items():
            if number in others:
                with np.errstate(divide="ignore"):
                    np.log(others[number], out=part)
        return self._row.tobytes()

    def rows(self, codes: np.ndarray, numbers: Mapping[int, np.ndarray]) -> np.ndarray:
        """`row` for many events, of which only these leaves' numbers are not states."""
        rows = np.zeros((len(codes), len(self._row) * bool(numbers)))
        for leaf in (each for each in self._parameters.leaves if each.number in numbers):
            leaf.kind.add_log_likelihood(
                numbers[leaf.number],
                leaf.slots(self._parameters.plan, codes),
                leaf.prepared,
                leaf.weight,
                rows[:, leaf.span],
            )
        return rows

    def relative(self, row: bytes) -> bytes:
        """A row whose leaves' best states have 0, so that a far outlier drowns no other term."""
        logs = np.frombuffer(row).copy()
        for span in self._leaves if row else ():
            logs[span] -= best if (best := logs[span].max()) > -np.inf else 0.0
        return logs.tobytes()
