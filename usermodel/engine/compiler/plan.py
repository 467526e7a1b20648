"""Where everything lives, for one network and one way of observing it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.kernels.event_key import HELD, MEMO, PINNED
from usermodel.model.elimination import (
    FIRST_COPY,
    NOW,
    SESSION,
    USER,
    Axis,
    in_memory_order,
    volume,
)
from usermodel.model.structure import Structure


class Slab(NamedTuple):
    """A stretch of a flat array, holding a tensor with these axes, outermost first."""

    offset: int
    axes: tuple[Axis, ...]

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + volume(self.axes))


class GroupRecord(NamedTuple):
    """One cluster's part of an event's record, by offset.

    The belief is normalised within each joint state of the cluster's lifelong variables, a block.
    Each block's probability is kept apart, also as a log, so that a profile never underflows.
    """

    variables: tuple[int, ...]
    blocks: tuple[int, ...]
    belief: int
    scale: int  # what each block was multiplied by
    share: int
    log_share: int


class Allocator:
    """Hands out consecutive slabs."""

    def __init__(self, start: int = 0, multiple: int = 1) -> None:
        self.end, self.multiple = start, multiple

    def take(self, axes: Iterable[Axis]) -> Slab:
        slab = Slab(self.end, tuple(axes))
        self.end += -(-volume(slab.axes) // self.multiple) * self.multiple
        return slab


_FEW_PACES = 2
KEPT_OR_REDRAWN = Axis(2, -1)
WAIT_COLUMN = 1  # of the output, for a log-likelihood that belongs to the user's next event


@dataclass(frozen=True)
class Plan:
    """`soft` variables may have soft evidence. Outputs hold the joint belief of each target.

    The events of a `live` plan can force variables to hold their values or to start afresh. The
    caller supplies a likelihood, at most 1, over the joint states of the variables `supplied`.
    Unless it `resumes`, no event goes back to a paused session or copy. The `general`
    variables are axes even at events that show them, so that one program serves every pattern.
    """

    structure: Structure
    patterns: tuple[ObservationPattern, ...]
    soft: frozenset[int] = frozenset()
    targets: tuple[tuple[int, ...], ...] = ()
    live: bool = False
    biased: frozenset[int] = frozenset()
    supplied: tuple[int, ...] = ()
    resumes: bool = True
    general: frozenset[int] = frozenset()

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(
            (
                self.structure,
                self.patterns,
                self.soft,
                self.targets,
                self.live,
                self.biased,
                self.supplied,
                self.resumes,
                self.general,
            )
        )

    @cached_property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        structure = self.structure
        return structure.groups(
            [v for v in structure.inner if self.patterns[v] != ObservationPattern.ALWAYS],
            self.supplied,
        )

    @cached_property
    def clusters(self) -> list[tuple[int, ...]]:
        """The carried variables of each part of a record."""
        return [cluster for group in self.groups for cluster in self.structure.clusters(group)]

    @cached_property
    def projected(self) -> frozenset[int]:
        """The variables of the groups that have several clusters, and so are approximate."""
        split = (group for group in self.groups if len(self.structure.clusters(group)) > 1)
        return frozenset().union(*split)

    @cached_property
    def drifting(self) -> list[int]:
        return [v for v, f in enumerate(self.structure.families) if f.drifts and self.resumes]

    @cached_property
    def blended(self) -> frozenset[int]:
        """The variables whose stepping or holding is evidence, and does not choose the program.

        If many step on different things, there would be a program for each subset of them.
        """
        unsure = {
            variable: family.steps_on
            for variable, family in enumerate(self.structure.families)
            if family.steps_on and family.looks_back != NOW
            if all(self.patterns[each] != ObservationPattern.ALWAYS for each in family.steps_on)
        }
        return frozenset(unsure if len(set(unsure.values())) > _FEW_PACES else ())

    @cached_property
    def key_mask(self) -> np.ndarray:
        """The bits of an event's key that choose its program."""
        words = [~HELD if variable in self.blended else -1 for variable in self.ruled]
        return np.array([-1, *words]).astype(np.uint16)

    @property
    def defers(self) -> bool:
        """Whether an event's outputs leave its waits out. A live one has none until it closes."""
        return bool(self.structure.waits) and not self.live

    @cached_property
    def open_leaves(self) -> frozenset[int]:
        """Discrete leaves whose whole row is needed, and not just the observed entry."""
        return self.soft.union(*self.targets) - self.structure.inner

    def _leaves(self, looked_up: bool) -> list[int]:
        return [
            variable
            for variable, family in enumerate(self.structure.families)
            if family.leaf and not family.input
            if looked_up == (family.discrete and not family.conditional)
            if self.patterns[variable] != ObservationPattern.NEVER
            and variable not in self.open_leaves
        ]

    @cached_property
    def looked_up(self) -> list[int]:
        """Observed discrete leaves. Their tables have a last row of ones, for a missing value."""
        return self._leaves(looked_up=True)

    @cached_property
    def computed(self) -> dict[int, tuple[Axis, ...]]:
        """The other observed leaves, with the parents that their likelihood is given over."""
        families, axis = self.structure.families, self.structure.axis
        return {
            leaf: self._laid_out(
                axis(v)
                for v in families[leaf].parents
                if self.patterns[v] != ObservationPattern.ALWAYS
            )
            for leaf in self._leaves(looked_up=False)
        }

    def _laid_out(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        """Axes that can be indexed go outermost, which leaves the rest contiguous."""
        ordered = in_memory_order(axes)
        return tuple(
            sorted(
                ordered, key=lambda axis: self.patterns[axis.variable] < ObservationPattern.SWITCHES
            )
        )

    @cached_property
    def conditional(self) -> list[int]:
        """The variables whose tables lie among the evidence, as they change with each event."""
        needed = sorted(self.structure.inner | self.open_leaves | set(self.computed))
        return [variable for variable in needed if self.structure.families[variable].conditional]

    def parts_of(self, variable: int) -> tuple[str, ...]:
        return ("table", "transition") if self.structure.families[variable].previous else ("table",)

    def table_axes(self, variable: int, part: str) -> tuple[Axis, ...]:
        """The axes of a table as the network holds it. USER stands for either previous event."""
        family, axis = self.structure.families[variable], self.structure.axis
        previous = family.previous if part == "transition" else ()
        return (*(axis(v, USER) for v in previous), *map(axis, (*family.parents, variable)))

    @cached_property
    def tables(self) -> dict[tuple[int, str], Slab]:
        """The slab of each "table", "transition", "lookup", "weight", "bias" and "drift"."""
        allocator, slabs = Allocator(multiple=4), {}
        for variable in sorted((self.structure.inner | self.open_leaves) - set(self.conditional)):
            for part in self.parts_of(variable):
                slabs[variable, part] = allocator.take(
                    self._laid_out(self.table_axes(variable, part))
                )
        for leaf in self.looked_up:
            *parents, own = self.table_axes(leaf, "table")
            slabs[leaf, "lookup"] = allocator.take(
                [Axis(own.size + 1, leaf), *self._laid_out(parents)]
            )
        for leaf in sorted(self.open_leaves):
            slabs[leaf, "weight"] = allocator.take([])
        for variable in sorted(self.biased):
            slabs[variable, "bias"] = allocator.take([self.structure.axis(variable)])
        for variable in self.drifting:
            slabs[variable, "drift"] = allocator.take([self.structure.axis(variable)])
        return slabs | {(-1, "end"): allocator.take([])}

    def window(self, flat: np.ndarray, variable: int, part: str) -> np.ndarray:
        """A table's slab of a flat array, viewed with the axes that the network gives it."""
        slab = self.tables[variable, part]
        whole = flat[slab.span].reshape([axis.size for axis in slab.axes])
        order = [axis[1:] for axis in slab.axes]
        return whole.transpose([order.index(axis[1:]) for axis in self.table_axes(variable, part)])

    @property
    def table_size(self) -> int:
        return self.tables[-1, "end"].offset

    @cached_property
    def evidence(self) -> dict[tuple[str, object], Slab]:
        """The slabs of an event's row of log-likelihoods. Leaves with equal parents share one."""
        allocator, families = Allocator(), self.structure.families
        slabs: dict[tuple[str, object], Slab] = {}
        if self.supplied:
            slabs["supplied", None] = allocator.take(map(self.structure.axis, self.supplied))
        for scope in dict.fromkeys(self.computed.values()):
            slabs["leaves", scope] = allocator.take(scope)
        for variable in (each for each in self.conditional if each not in self.computed):
            for part in self.parts_of(variable):
                self.structure.check_size(axes := self._laid_out(self.table_axes(variable, part)))
                slabs[part, variable] = allocator.take(axes)
        for variable in sorted(self.soft):
            slabs["soft", variable] = allocator.take([self.structure.axis(variable)])
        for variable, family in enumerate(families):
            if family.forgets:
                slabs["forgetting", variable] = allocator.take([KEPT_OR_REDRAWN])
        for variable in sorted(self.blended):
            slabs["stepping", variable] = allocator.take([KEPT_OR_REDRAWN])
        for variable, age in product(self.drifting, self.structure.ages[1:]):
            slabs["drift", (variable, age)] = allocator.take([KEPT_OR_REDRAWN])
        return slabs

    @cached_property
    def evidence_size(self) -> int:
        return sum(volume(slab.axes) for slab in self.evidence.values())

    @cached_property
    def marginals(self) -> dict[tuple[int, ...], Slab]:
        """The slab of each target in an event's row of output, after its log-likelihood."""
        allocator = Allocator(start=1 + self.defers)
        return {target: allocator.take(map(self.structure.axis, target)) for target in self.targets}

    @cached_property
    def memos(self) -> dict[int, int]:
        """The first code column of the memo of each variable that can be corrected."""
        families = self.structure.families
        lasting = [v for v, family in enumerate(families) if family.looks_back != NOW]
        holding = [v for v in lasting if not families[v].previous or families[v].steps_on]
        return {v: len(families) + MEMO * number for number, v in enumerate(holding)}

    @cached_property
    def output_size(self) -> int:
        return 1 + self.defers + sum(volume(slab.axes) for slab in self.marginals.values())

    @cached_property
    def forced(self) -> dict[int, int]:
        """The code column of each variable's forced bits."""
        start = len(self.structure.families) + MEMO * len(self.memos)
        return {v: start + number for number, v in enumerate(self.ruled)} if self.live else {}

    @cached_property
    def clocks(self) -> dict[int, int]:
        """The code column that counts each drifting variable's steps."""
        start = len(self.structure.families) + MEMO * len(self.memos) + len(self.forced)
        return {v: start + number for number, v in enumerate(self.drifting)}

    @cached_property
    def pins(self) -> dict[tuple[int, int], int]:
        """By lifelong variable and age, the code column of its value before a later correction."""
        structure = self.structure
        start = len(structure.families) + MEMO * len(self.memos) + len(self.forced)
        pairs = product(sorted(structure.lifelong), structure.ages[FIRST_COPY - USER :])
        of_copies = {pair: column for column, pair in enumerate(pairs, start + len(self.clocks))}
        return {(v, SESSION): self.memos[v] + PINNED for v in structure.lifelong} | of_copies

    @cached_property
    def code_size(self) -> int:
        structure = self.structure
        kept = MEMO * len(self.memos) + len(self.forced) + len(self.clocks)
        return len(structure.families) + kept + len(structure.lifelong) * len(structure.copies)

    def decoded_column(self, axis: Axis) -> int:
        """Where the most probable path keeps an axis's state, after an event's other codes."""
        return self.code_size + axis.age * len(self.structure.families) + axis.variable

    @cached_property
    def ruled(self) -> list[int]:
        """The variables that have a byte in an event's key."""
        return [
            variable
            for variable, family in enumerate(self.structure.families)
            if family.looks_back != NOW
            or self.patterns[variable] == ObservationPattern.SWITCHES
            or (self.live and not family.leaf)
        ]

    def record(self, hidden: Iterable[int]) -> tuple[list[GroupRecord], int]:
        """The parts of the record of an event with these hidden variables, and its length."""
        structure, allocator, parts = self.structure, Allocator(multiple=4), []
        carried = set(hidden)
        for cluster in self.clusters:
            axes = in_memory_order(structure.axis(v) for v in cluster if v in carried)
            structure.check_size(axes)
            blocks = [axis for axis in axes if axis.variable in structure.lifelong]
            belief = scale = share = log_share = -1
            if axes:
                belief, scale = allocator.take(axes).offset, allocator.take(blocks).offset
            if blocks:
                share, log_share = allocator.take(blocks).offset, allocator.take(blocks).offset
            variables, lifelong = (tuple(a.variable for a in each) for each in (axes, blocks))
            parts.append(GroupRecord(variables, lifelong, belief, scale, share, log_share))
        return parts, allocator.end
