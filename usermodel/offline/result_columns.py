"""The columns of a replay's result."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from usermodel.engine import Marginal, ranks_given
from usermodel.errors import UserModelError, quote
from usermodel.events.columns.labels import is_text
from usermodel.events.columns.reader import Reader
from usermodel.events.messages import joining_columns
from usermodel.events.usual_names import KEYS
from usermodel.model.network import Network
from usermodel.offline.replay_job import Replayed, ReplayJob
from usermodel.threads import spread, thread_count


def columns_of(job: ReplayJob, replayed: Replayed) -> dict[str, Any]:
    network, reader, _, inferred, skipped, predictions, surprise = replayed
    columns = {key: _as_given(reader, key) for key in KEYS if key in reader.key_columns}
    threads = thread_count(job.threads) if len(skipped) > 20_000 else 1
    for named in spread(
        lambda name: _state_columns(name, network.choices(name), inferred.targets[name]),
        job.wanted,
        threads,
    ):
        columns |= named
    for name, marginal in predictions.items():
        named = _predicted_columns(network, name, marginal, job.top)
        if taken := columns.keys() & named:
            raise UserModelError(
                f"The result would have two columns {quote(min(taken))}. Rename a variable."
            )
        columns |= named
    columns["log_likelihood"] = inferred.log_likelihood
    if job.surprise:
        columns["event:surprise"] = surprise
    if job.on_impossible == "skip" or network.log.id or joining_columns(network.log):
        columns["event:skipped"] = skipped
    return columns


def _as_given(reader: Reader, key: str) -> Any:
    """A key's column. In a text file, a time that is written as a number is one."""
    name = reader.key_columns[key]
    if key == "time" and reader.log.files and is_text(texts := reader.log.arrow(name)):
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                texts[:1].cast(kind)  # failing on a whole column is slow
                return texts.cast(kind)
    return reader.log.given(name)


def _predicted_columns(
    network: Network, name: str, marginal: Marginal, top: int | None
) -> dict[str, Any]:
    heading = f"predicted:{name}"
    if network[name].discrete:
        return _state_columns(heading, network.states(name), marginal, top)
    mean, sd = marginal.probabilities
    return {heading: mean, f"{heading}:sd": sd}


def _state_columns(
    name: str, states: tuple[str, ...], marginal: Marginal, top: int | None = None
) -> dict[str, Any]:
    names = pa.array(states, pa.large_string())
    ranked = [names.take(each) for each in marginal.states]
    columns = {name: ranked[0]}
    if not (len(marginal.probabilities) and ranks_given(len(states), top)):
        return columns | dict(
            zip((f"{name}:{s}" for s in states), marginal.probabilities, strict=False)
        )
    for rank, (state, probability) in enumerate(
        zip(ranked, marginal.probabilities, strict=True), 1
    ):
        columns |= {f"{name}:top{rank}": state, f"{name}:top{rank}:probability": probability}
    return columns
