"""Joining evidence that was gathered apart.

Two runs of events count as independent given the variables that they share: those that never
change, and those of a session that both runs belong to.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from usermodel.engine.compiler.plan import GroupRecord
from usermodel.engine.kernels.event_key import FIRST_SEEN, FRESH, HELD, MEMO, PENDING, SEEN
from usermodel.engine.online.belief_factors import log_shares, log_total, read_factors, write_factor
from usermodel.engine.online.belief_format import BeliefFormat

_FAINT = (
    -100.0
)  # the log of a share that weighs nothing, and yet is kept when a belief is rewritten


def _ratio(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The difference of logs, in which what `before` rules out is taken at the value of `after`."""
    return np.asarray(after - np.where(before > -np.inf, before, 0.0))


def pool(
    form: BeliefFormat, belief: bytes, other: bytes, since: bytes, prior: Callable[..., np.ndarray]
) -> tuple[bytes, float]:
    """`belief` with the evidence about unchanging variables that led to `other`.

    That evidence came after `since`, or after the prior. The number is the log of how much likelier
    `belief` makes it. Where the two contradict each other, `belief` stands. Its marginals are left
    to be worked out afresh.
    """
    pooled, gain = bytearray(form.in_logs(belief)), 0.0
    ours, theirs = form.codes(pooled), form.codes(other)
    after = {held.blocks: log_shares(held, logs) for held, logs in read_factors(form, other)}
    factors = read_factors(form, since) if since else ()
    before = {held.blocks: log_shares(held, logs) for held, logs in factors}
    for held, logs in read_factors(form, belief):
        if not held.blocks:
            continue
        shape = [form.plan.structure.families[variable].size for variable in held.blocks]
        with np.errstate(divide="ignore"):
            start = (before[held.blocks] if since else np.log(prior(*held.blocks))).reshape(shape)
        end = after[held.blocks].reshape(shape)
        for axis, variable in enumerate(held.blocks):
            own, fact = (codes[form.plan.memos[variable] + SEEN] for codes in (ours, theirs))
            if own != fact and min(own, fact) >= 0:  # leave that one out, and keep the rest
                end, given = (np.take(each, [fact], axis) for each in (end, start))
                start = given if given.max() > -np.inf else log_total(start, (axis,))
        likelihood = np.broadcast_to(_ratio(end, start), shape)
        both = logs + likelihood.reshape(log_shares(held, logs).shape)
        if both.max() > -np.inf:
            gain += log_total(both).item()
            write_factor(form, pooled, held, both)
            _take_facts(form, ours, theirs, held.blocks)
    form.output(pooled)[1:] = np.nan
    return form.plain_if_safe(bytes(pooled)), gain


def pool_paused(
    form: BeliefFormat, belief: bytes, other: bytes, since: bytes, variables: Collection[int]
) -> bytes:
    """The same for the evidence about the `variables` of a session or a copy, given the user's."""
    pooled = bytearray(form.in_logs(belief))
    after, before = (dict(_by_first_member(form, each)) for each in (other, since))
    for group, (held, logs) in _by_first_member(form, belief):
        if group not in after or group not in before:
            continue
        others = after[group], before[group]
        shared = set(held.variables).intersection(*(each.variables for each, _ in others))
        if not (own := shared.intersection(variables).difference(held.blocks)):
            continue
        end, start = (_conditional(*each, own, shared) for each in others)
        shape = [n if v in shared else 1 for v, n in zip(held.variables, logs.shape, strict=True)]
        ratio = np.where(np.isnan(end + start), 0.0, _ratio(end, start))
        both = logs + ratio.reshape(shape)
        if any(form.plan.structure.families[variable].per for variable in own):
            # A copy must be able to resume whatever the user is, so it stands where it is denied.
            both = np.where(log_shares(held, both) > -np.inf, both, logs)
        if both.max() > -np.inf:
            write_factor(form, pooled, held, both)
    form.output(pooled)[1:] = np.nan
    return form.plain_if_safe(bytes(pooled))


def weighed(
    form: BeliefFormat, belief: bytes, variables: Sequence[int], likelihood: np.ndarray
) -> tuple[bytes, float]:
    """`belief` given evidence on some variables that it holds together, and the log of its chance.

    `likelihood` has an axis for each. The belief is empty if the evidence is impossible.
    """
    codes, changed = form.codes(belief), bytearray(in_logs := form.in_logs(belief))
    factors = (each for each in read_factors(form, in_logs) if {*each[0].variables} & {*variables})
    held, logs = next(factors, (None, np.zeros(())))
    hidden = held.variables if held else ()
    with np.errstate(divide="ignore"):
        own = np.log(likelihood[tuple(slice(None) if v in hidden else codes[v] for v in variables)])
    axes = [v for v in variables if v in hidden]
    own = own.transpose([axes.index(v) for v in hidden if v in axes])
    logs = logs + own[tuple(slice(None) if v in axes else None for v in hidden)]
    if (total := log_total(logs).item()) == -np.inf:
        return b"", total
    if held:
        write_factor(form, changed, held, logs)
        form.output(changed)[1:] = np.nan
    return form.plain_if_safe(bytes(changed)), total


def _by_first_member(
    form: BeliefFormat, belief: bytes
) -> list[tuple[int, tuple[GroupRecord, np.ndarray]]]:
    """Each group's joint belief, under a key that does not depend on what was observed."""
    first = {variable: cluster[0] for cluster in form.plan.clusters for variable in cluster}
    return [(first[held.variables[0]], (held, logs)) for held, logs in read_factors(form, belief)]


def _conditional(
    held: GroupRecord, logs: np.ndarray, own: Collection[int], shared: Collection[int]
) -> np.ndarray:
    """log P(`own` | the rest of `shared`), flat; NaN where the rest is ruled out."""
    joint = log_total(logs, tuple(n for n, v in enumerate(held.variables) if v not in shared))
    with np.errstate(invalid="ignore"):
        return np.ravel(joint - log_total(joint, tuple(map(held.variables.index, own))))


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
    """Another person's session or copy, made fit to resume after `user`.

    For unchanging states that the session had ruled out, it gets its belief over all the others.
    """
    attached = bytearray(form.in_logs(session))
    for held, logs in read_factors(form, session):
        if held.blocks:
            overall = log_total(logs, tuple(map(held.variables.index, held.blocks)))
            ruled_out = log_shares(held, logs) == -np.inf
            write_factor(form, attached, held, np.where(ruled_out, overall + _FAINT, logs))
        for variable in held.blocks:
            memo = slice(form.plan.memos[variable], form.plan.memos[variable] + MEMO)
            form.codes(attached)[memo] = form.codes(user)[memo]
    clocks = list(form.plan.clocks.values())
    form.codes(attached)[clocks] = form.codes(user)[clocks]
    return form.plain_if_safe(bytes(attached))


def reweighted(joint: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`joint` given new `shares` of its last axes, unless they allow what it rules out."""
    own = joint.sum(axis=tuple(range(joint.ndim - shares.ndim)))
    if (shares[own == 0] > 0).any():
        return joint
    return joint / np.where(own > 0, own, 1.0) * shares
