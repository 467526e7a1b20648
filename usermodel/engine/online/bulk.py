"""The beliefs that a log's events would leave in an online filter, at the speed of replay."""

from dataclasses import replace
from zlib import crc32

import numpy as np

from usermodel.engine.compiler.observation_pattern import ObservationPattern
from usermodel.engine.evidence import Evidence
from usermodel.engine.online.filter import OnlineFilter
from usermodel.engine.runtime.coded import write_codes
from usermodel.engine.runtime.passes import BlockResult, Passes, plan_for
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
        closing = block.schedule.closing()
        closing = closing[~np.repeat(result.void, block.lengths)[closing]]
        for some, records in block.schedule.records(result.tape, closing):
            rows, parts = block.rows[some], (block.codes[some], result.output[some], records)
            found[rows] = form.many(times[rows], block.spec.mode, *parts)

    plan = replace(form.plan, soft=seen.soft, biased=seen.biased)
    Passes(network, evidence, "filter", plan).visit(network, take)
    return found, log_likelihoods


def checksums(network: Network, evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    """What `OnlineFilter.checksum` would give after each of these rows."""
    codes = np.empty((len(rows), len(network.variables)), np.int32)
    write_codes(list(network.variables.values()), evidence, rows, codes)
    return np.fromiter(map(crc32, codes.view(f"V{4 * codes.shape[1]}").ravel().tolist()), np.int64)
