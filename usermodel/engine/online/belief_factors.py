"""A belief's bytes to and from log-probabilities over named axes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from usermodel.engine.compiler.plan import GroupRecord
from usermodel.engine.kernels.advance import MODE
from usermodel.engine.kernels.instructions import SUM_PRODUCT
from usermodel.engine.online.belief_format import BeliefFormat, tag_of


def log_total(logs: np.ndarray, axes: tuple[int, ...] | None = None) -> np.ndarray:
    """The log of the sum over some axes, which are kept with a length of 1."""
    return np.logaddexp.reduce(logs, axis=axes, keepdims=True)


def log_shares(held: GroupRecord, logs: np.ndarray) -> np.ndarray:
    """A group's joint belief summed down to its variables that never change."""
    return log_total(logs, tuple(n for n, v in enumerate(held.variables) if v not in held.blocks))


def read_factors(form: BeliefFormat, belief: bytes) -> Iterator[tuple[GroupRecord, np.ndarray]]:
    """Each group, and its joint belief in logs."""
    belief = form.in_logs(belief)
    for held in form.groups(form.codes(belief))[0]:
        logs = form.part(belief, held, held.belief, held.variables)
        shares = form.part(belief, held, held.log_share, held.blocks) if held.blocks else 0.0
        yield held, logs + shares


def write_factor(
    form: BeliefFormat, belief: bytearray, held: GroupRecord, logs: np.ndarray
) -> None:
    """Put a group's joint belief, up to a constant, into a belief that is in logs."""
    mass = log_shares(held, logs)
    within_blocks = logs - np.where(mass > -np.inf, mass, 0)
    form.part(belief, held, held.belief, held.variables)[...] = within_blocks
    if held.blocks:
        form.part(belief, held, held.log_share, held.blocks)[...] = mass - log_total(mass)


class JointReader:
    """Reads the joint belief about some variables straight from a record that holds them all."""

    def __init__(self, form: BeliefFormat, variables: Sequence[int]) -> None:
        families, self._form = form.plan.structure.families, form
        groups = form.plan.record(form.plan.structure.carried)[0] if form.is_uniform else []
        self._held = next(
            (each for each in groups if variables and {*variables} <= {*each.variables}), None
        )
        if held := self._held:
            axes = [held.variables.index(each) for each in (*held.blocks, *variables)]
            self._shapes = [[families[v].size for v in each] for each in held[:2]]
            self._axes = [*range(len(held.variables))], axes[: len(held.blocks)]
            self._kept = axes[len(held.blocks) :]

    def of(self, belief: bytes) -> np.ndarray | None:
        form, held = self._form, self._held
        if not held or belief[MODE] != SUM_PRODUCT or tag_of(belief) != form.tag:
            return None
        within = np.ndarray(self._shapes[0], float, belief, form.record_start + 8 * held.belief)
        shares: Any = 1.0
        if held.blocks:
            start = form.record_start + 8 * held.log_share
            shares = np.exp(np.ndarray(self._shapes[1], float, belief, start))
        return np.minimum(np.einsum(within, self._axes[0], shares, self._axes[1], self._kept), 1.0)
