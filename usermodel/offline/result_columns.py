"""The columns of a replay's result."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from usermodel.engine import Marginal
from usermodel.events.columns.labels import is_text
from usermodel.events.columns.reader import Reader
from usermodel.events.usual_names import KEYS
from usermodel.model.network import Network
from usermodel.offline.replay_job import Replayed, ReplayJob
from usermodel.threads import spread, thread_count


def columns_of(job: ReplayJob, replayed: Replayed) -> dict[str, Any]:
    network, reader, _, inferred, skipped = replayed
    columns = {key: _as_given(reader, key) for key in KEYS if key in reader.key_columns}
    threads = thread_count(job.threads) if len(skipped) > 20_000 else 1
    for named in spread(
        lambda name: _target_columns(network, name, inferred.targets[name]), job.wanted, threads
    ):
        columns |= named
    columns["log_likelihood"] = inferred.log_likelihood
    if job.on_impossible == "skip" or network.log.id:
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


def _target_columns(network: Network, name: str, marginal: Marginal) -> dict[str, Any]:
    states = network.choices(name)
    names = pa.array(states, pa.large_string())
    ranked = [names.take(each) for each in marginal.states]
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
