"""The beliefs that a log's events would leave in an online filter, at the speed of replay."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.derivation import derived_chunks
from usermodel.engine.evidence import SOFT, Evidence
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.runtime.coded import write_codes
from usermodel.engine.runtime.passes import BlockResult, Passes, plan_for
from usermodel.model.elimination import SESSION
from usermodel.model.network import Network


def last_beliefs(
    online: OnlineFilter, evidence: Evidence, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each event, its belief if it is its session's last or else None; and its log-likelihood.

    Raises `Impossible` if any event is.
    """
    network = online.network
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
        log_likelihoods[block.rows] = result.output[:, 0]
        closing = block.schedule.closing(SESSION)
        closing = closing[~np.repeat(result.void, block.lengths)[closing]]
        for some, records in block.schedule.records(result.tape, closing):
            rows, parts = block.rows[some], (block.codes[some], result.output[some], records)
            found[rows] = form.many(times[rows], block.spec.mode, *parts)

    plan = replace(form.plan, soft=seen.soft, biased=seen.biased)
    Passes(network, evidence, "filter", plan).visit(network, take)
    if form.past_bytes:
        lasts = np.flatnonzero(found)
        kept, pasts = np.full(len(evidence), -1), np.empty((len(lasts), form.past_bytes // 8))
        kept[lasts] = np.arange(len(lasts))
        deque(derived_chunks(network, evidence, None, pasts, kept), maxlen=0)
        for row, past in zip(lasts, pasts, strict=True):
            found[row] += past.tobytes()
    return found, log_likelihoods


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
