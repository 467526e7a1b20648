"""The beliefs that a log's events would leave in an online filter, at the speed of replay."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from usermodel.engine import inference
from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import ABSENT, SOFT, Evidence
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.runtime.coded import write_codes
from usermodel.engine.runtime.passes import BlockResult, Passes, plan_for
from usermodel.engine.timeline import by_user
from usermodel.model.elimination import SESSION
from usermodel.model.network import Network
from usermodel.model.structure import Copies


class LastCopies(NamedTuple):
    """Copies of one age: each one's last event, its label in `Named`, and its bare belief."""

    age: Copies
    rows: np.ndarray
    labels: np.ndarray
    beliefs: list[bytes]


class LastBeliefs(NamedTuple):
    """Each event's belief if it is its session's last, or else None; and its log-likelihood."""

    sessions: np.ndarray
    log_likelihoods: np.ndarray
    copies: list[LastCopies]


def last_beliefs(online: OnlineFilter, evidence: Evidence, times: np.ndarray) -> LastBeliefs:
    """The wait of each user's last event is left open. Raises `Impossible` if any event is."""
    network, copies = online.network, list[LastCopies]()
    evidence, deferred = _with_last_waits_open(network, evidence), None
    if network.structure.waits:  # a live plan counts a wait at its own event, and not at the next
        deferred = inference.filter(network, evidence, ()).log_likelihood
    seen = plan_for(network, evidence)
    needs = (
        v
        for v, pattern in enumerate(online.form.plan.patterns)
        if pattern == ObservationPattern.ALWAYS
    )
    narrow = all(seen.patterns[v] == ObservationPattern.ALWAYS for v in needs)
    form = online.layouts[0 if narrow else -1].form
    found, log_likelihoods = np.full(len(evidence), None), np.empty(len(evidence))

    def take(result: BlockResult) -> None:
        block = result.block
        branches, output = block.branches, result.output
        main = branches.main if branches else np.ones(len(block.rows), bool)
        if deferred is not None:
            output[:, 0] = deferred[block.rows]
        log_likelihoods[block.rows[main]] = output[main, 0]
        output[np.flatnonzero(~main[:-1] & main[1:]) + 1, 1:] = np.nan  # the mean over branches

        def last(age: int, among: np.ndarray) -> Iterator[tuple[np.ndarray, list[bytes]]]:
            closing = block.schedule.closing(age)
            closing = closing[(among & ~np.repeat(result.void, block.lengths))[closing]]
            for some, records in block.schedule.records(result.tape, closing):
                parts = block.codes[some], output[some], records
                yield some, form.many(times[block.rows[some]], block.spec.mode, *parts)

        for some, beliefs in last(SESSION, main):
            found[block.rows[some]] = beliefs
        for each in network.structure.copies:
            assert branches
            labels = branches.labels[each.key]
            for some, beliefs in last(each.age, branches.leaves[each.key] & (labels >= 0)):
                copies.append(LastCopies(each, block.rows[some], labels[some], beliefs))

    plan = replace(form.plan, soft=seen.soft, biased=seen.biased)
    Passes(network, evidence, "filter", plan).visit(network, take)
    if form.past_bytes:
        lasts = np.flatnonzero(found)
        kept, pasts = np.full(len(evidence), -1), np.empty((len(lasts), form.past_bytes // 8))
        kept[lasts] = np.arange(len(lasts))
        deque(derived_chunks(network, evidence, None, pasts, kept), maxlen=0)
        for row, past in zip(lasts, pasts, strict=True):
            found[row] += past.tobytes()
    return LastBeliefs(found, log_likelihoods, copies)


def _with_last_waits_open(network: Network, evidence: Evidence) -> Evidence:
    waits = {k: each.copy() for k, each in evidence.values.items() if network[k].waits}
    for codes in waits.values():
        rows, starts = by_user(evidence)
        codes[rows[starts[1:] - 1]] = ABSENT
    return replace(evidence, values={**evidence.values, **waits})


def coded_events(
    network: Network, evidence: Evidence, rows: np.ndarray
) -> Iterator[tuple[bytes, dict[int, Any]]]:
    """These rows as an online filter's `Encode` would give them, with the codes as bytes."""
    codes = np.empty((len(rows), len(network.variables)), np.int32)
    values = write_codes(list(network.variables.values()), evidence, rows, codes)
    columns = {
        network.numbers[name]: list(each) if network[name].kind == "vector" else each.tolist()
        for name, each in values.items()
    }
    columns |= {network.numbers[name]: list(each[rows]) for name, each in evidence.soft.items()}
    others: list[dict[int, Any]] = [{} for _ in rows] if columns else [{}] * len(rows)
    for number, column in columns.items():
        given = SOFT if network.structure.families[number].discrete else 0
        for row in np.flatnonzero(codes[:, number] == given).tolist():
            others[row][number] = column[row]
    return zip(codes.view(f"V{4 * codes.shape[1]}").ravel().tolist(), others, strict=True)
