"""A belief's bytes to and from log-probabilities over named axes."""

from collections.abc import Iterator

import numpy as np

from usermodel.engine.compiler.plan import GroupRecord
from usermodel.engine.online.belief_format import BeliefFormat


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
