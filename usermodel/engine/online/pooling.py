"""Joining evidence that was gathered apart, through the variables that never change.

Two runs of events count as independent given those variables.
"""

from collections.abc import Callable

import numpy as np

from usermodel.engine.kernels.event_key import FIRST_SEEN, FRESH, HELD, MEMO, PENDING, SEEN
from usermodel.engine.online.belief_factors import log_shares, log_total, read_factors, write_factor
from usermodel.engine.online.belief_format import BeliefFormat


def _shares_of(form: BeliefFormat, belief: bytes) -> dict[tuple[int, ...], np.ndarray]:
    """The log-probabilities of each group's unchanging variables, flattened."""
    factors = read_factors(form, belief) if belief else ()
    return {held.blocks: log_shares(held, logs).ravel() for held, logs in factors}


def pool(
    form: BeliefFormat, belief: bytes, other: bytes, since: bytes, prior: Callable[..., np.ndarray]
) -> tuple[bytes, float]:
    """`belief` with the evidence that led from `since`, or from the prior, to `other`.

    The number is the log of how much likelier `belief` makes that evidence. Where the two
    contradict each other, `belief` stands. Its marginals are left to be worked out afresh.
    """
    pooled, gain = bytearray(form.in_logs(belief)), 0.0
    after, before = _shares_of(form, other), _shares_of(form, since)
    for held, logs in read_factors(form, belief):
        if not held.blocks:
            continue
        with np.errstate(divide="ignore"):
            start = before[held.blocks] if since else np.log(prior(*held.blocks)).ravel()
        likelihood = after[held.blocks] - np.where(start > -np.inf, start, 0.0)
        both = logs + likelihood.reshape(log_shares(held, logs).shape)
        if both.max() > -np.inf:
            gain += log_total(both).item()
            write_factor(form, pooled, held, both)
            _take_facts(form, form.codes(pooled), form.codes(other), held.blocks)
    form.output(pooled)[1:] = np.nan
    return form.plain_if_safe(bytes(pooled)), gain


def _take_facts(
    form: BeliefFormat, ours: np.ndarray, theirs: np.ndarray, variables: tuple[int, ...]
) -> None:
    """Take over the facts that only the other belief had, so that they can be corrected."""
    for variable in variables:
        memo, forced = form.plan.memos[variable], form.plan.forced[variable]
        if ours[memo + SEEN] < 0:
            ours[memo + SEEN] = ours[memo + FIRST_SEEN] = theirs[memo + SEEN]
        if ours[forced] >> PENDING == FRESH:  # a first event would otherwise draw it afresh
            ours[forced] = HELD | HELD << PENDING


def attach_session(form: BeliefFormat, session: bytes, user: bytes) -> bytes:
    """Another person's session, made fit to resume after `user`.

    For unchanging states that the session had ruled out, it gets its belief over all the others.
    """
    attached = bytearray(form.in_logs(session))
    for held, logs in read_factors(form, session):
        if held.blocks:
            overall = log_total(logs, tuple(map(held.variables.index, held.blocks)))
            within_blocks = form.part(attached, held, held.belief, held.variables)
            np.copyto(within_blocks, overall, where=log_shares(held, logs) == -np.inf)
        for variable in held.blocks:
            memo = slice(form.plan.memos[variable], form.plan.memos[variable] + MEMO)
            form.codes(attached)[memo] = form.codes(user)[memo]
    return form.plain_if_safe(bytes(attached))


def reweighted(joint: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`joint` given new `shares` of its last axes, unless they allow what it rules out."""
    own = joint.sum(axis=tuple(range(joint.ndim - shares.ndim)))
    if (shares[own == 0] > 0).any():
        return joint
    return joint / np.where(own > 0, own, 1.0) * shares
