"""Beliefs at every event of a log."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from usermodel.engine.evidence import Evidence
from usermodel.engine.inference import Inferred, Marginal, infer
from usermodel.engine.timeline import Timeline, by_session, by_user
from usermodel.errors import UserModelError, check_choice
from usermodel.events.encoding import encode
from usermodel.events.log import Table
from usermodel.events.reader import KEYS, Reader
from usermodel.events.skipping import on_possible
from usermodel.model.network import Network, check_network
from usermodel.progress import Progress
from usermodel.threads import spread, thread_count

Mode = Literal["filter", "smooth", "path"]
Names = str | Iterable[str] | None


def replay(
    network: Network,
    log: Table,
    mode: Mode = "filter",
    *,
    hide: Names = None,
    targets: Names = None,
    decisions: Names = None,
    on_impossible: str = "error",
    threads: int | None = None,
) -> Table:
    """Infer each target at every event, and return a row for each row of the log.

    `mode` is "filter" (given the events so far), "smooth" (given all the user's events) or "path"
    (the jointly most probable states). `hide` names variables whose columns are not read.
    `targets` defaults to every goal, profile, context and affect. `decisions` adds the
    best option of each of these, and the options' expected utilities. With `on_impossible="skip"`,
    events of probability zero are passed over and marked in a column `event:skipped`.
    """
    check_choice("mode", mode, ("filter", "smooth", "path"))
    check_network(network).check_fitted()
    hidden = network.named(hide) + (network.hindsight if mode == "filter" else ())
    wanted = network.reported if targets is None else network.named(targets)
    chosen = [decisions] if isinstance(decisions, str) else list(decisions or ())
    wanted += tuple(dict.fromkeys(network.decision(name).name for name in chosen))
    if chosen and mode == "path":
        raise UserModelError("Decisions need probabilities. Use the mode filter or smooth.")
    reader = Reader(network, log, hidden)
    evidence = encode(network, reader, threads)
    with Progress("Replaying") as advance:
        inferred, rows = on_possible(
            lambda counted, _: infer(network, counted, mode, wanted, threads, advance),
            network,
            reader,
            evidence,
            on_impossible,
        )
    skipped = np.ones(len(evidence), bool)
    skipped[rows] = False
    if len(rows) < len(evidence):
        inferred = _with_skipped(network, evidence, inferred, skipped, mode)

    columns: dict[str, Any] = {
        key: _as_given(reader, key) for key in KEYS if key in reader.key_columns
    }
    for named in spread(
        lambda name: _target_columns(network, name, inferred.targets[name]),
        wanted,
        thread_count(threads) if len(evidence) > 20_000 else 1,
    ):
        columns |= named
    columns["log_likelihood"] = inferred.log_likelihood
    if on_impossible == "skip" or network.log.id:
        columns["event:skipped"] = skipped
    return reader.log.answer(columns)


def _as_given(reader: Reader, key: str) -> Any:
    """A key's column. In a text file, a time that is written as a number is one."""
    column = reader.log.given(reader.key_columns[key])
    if key == "time" and reader.log.path and pa.types.is_string(column.to_native().type):
        for kind in (pa.int64(), pa.float64()):
            try:
                return column.to_native().cast(kind)
            except pa.ArrowInvalid:
                continue
    return column


def _target_columns(network: Network, name: str, marginal: Marginal) -> dict[str, Any]:
    states = network.decisions[name].options if name in network.decisions else network.states(name)
    ranked = [pa.array(states, pa.large_string()).take(each) for each in marginal.states]
    columns = {name: ranked[0]}
    if len(ranked) == 1:
        return columns | dict(
            zip((f"{name}:{s}" for s in states), marginal.probabilities, strict=False)
        )
    for rank, (state, probability) in enumerate(
        zip(ranked, marginal.probabilities, strict=True), 1
    ):
        columns |= {f"{name}:top{rank}": state, f"{name}:top{rank}:probability": probability}
    return columns


def _with_skipped(
    network: Network, evidence: Evidence, inferred: Inferred, skipped: np.ndarray, mode: Mode
) -> Inferred:
    """Results for all rows. A skipped row repeats the belief before it, or else has the prior."""
    blank = Evidence(np.zeros(1, np.int32), None, np.zeros(1), {}, {})
    users = by_user(evidence)
    sessions = by_session(evidence, users, network.session_gap)
    number = np.append(np.cumsum(~skipped) - 1, np.count_nonzero(~skipped))
    lasting = [name for name, variable in network.variables.items() if variable.lasts == "user"]
    targets = {}
    for name, marginal in inferred.targets.items():
        rows = number[_last_counted(users if name in lasting else sessions, skipped)]
        prior = infer(network, blank, "path" if mode == "path" else "predict", [name]).targets[name]
        pairs = zip(marginal, prior, strict=True)
        targets[name] = Marginal(*(np.hstack(pair)[:, rows] for pair in pairs))
    log_likelihood = np.zeros(len(skipped))
    log_likelihood[~skipped] = inferred.log_likelihood
    return Inferred(log_likelihood, targets)


def _last_counted(runs: Timeline, skipped: np.ndarray) -> np.ndarray:
    """For each row, the latest row of its run up to it that was not skipped, or -1."""
    positions = np.arange(len(skipped))
    latest = np.maximum.accumulate(np.where(skipped[runs.rows], -1, positions))
    found = np.empty_like(positions)
    found[runs.rows] = np.where(latest >= positions - runs.steps(), runs.rows[latest], -1)
    return found
