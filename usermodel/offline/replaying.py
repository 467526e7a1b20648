"""Beliefs at every event of a log."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.engine.evidence import Evidence
from usermodel.engine.inference import MOST_COLUMNS, TOP, Inferred, Marginal, infer
from usermodel.engine.timeline import Timeline, by_session, by_user
from usermodel.errors import UserModelError, check_choice
from usermodel.events.columns import is_text
from usermodel.events.dataset import MEMORY, Room, open_dataset
from usermodel.events.encoding import encode
from usermodel.events.files.output import Destination, check_output, write_table
from usermodel.events.log import Log, Table
from usermodel.events.reader import KEYS, Reader
from usermodel.events.skipping import on_possible
from usermodel.events.source import inputs_among
from usermodel.model.network import Network, check_network
from usermodel.offline.gathering import answer_all, as_arrow, chunks_of, write_all
from usermodel.progress import Progress
from usermodel.threads import spread, thread_count
from usermodel.writing import check_destination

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
    users: Table | None = None,
    sessions: Table | None = None,
    output: Destination | None = None,
    memory: int | str = MEMORY,
    client: Any = None,
    scratch: Any = None,
    observer: "Observer | None" = None,
) -> Table:
    """Infer each target at every event, and return a row for each row of the log.

    `mode` is "filter" (given the events so far), "smooth" (given all the user's events) or "path"
    (the jointly most probable states). `hide` names variables whose columns are not read.
    `targets` defaults to every goal, profile, context and affect. `decisions` adds the
    best option of each of these, and the options' expected utilities. With `on_impossible="skip"`,
    events of probability zero are passed over and marked in a column `event:skipped`.

    `users` and `sessions` are tables of known facts. With `output`, the rows are written there and
    their number is returned. Files that would not fit in `memory` are taken by groups of users,
    through the folder `scratch`; a Dask `client` spreads the groups over its workers.
    """
    job = Job.of(network, mode, hide, targets, decisions)._replace(
        on_impossible=on_impossible, threads=threads
    )
    if output is not None:
        check_output(output)
        check_destination(output, inputs_among([log, users, sessions]))
    room, look = Room(memory, client, scratch), observer.look if observer else None
    with (
        open_dataset(network, log, room, users, sessions, job.width()) as dataset,
        Progress("Replaying") as advance,
    ):
        job = job._replace(network=dataset.network)
        found = observer.found if observer else []
        if dataset.folder is None:
            table = dataset.parts[0].load()
            columns, seen = job.answer(table, look, advance)
            found.append(seen)
            return (
                table.answer(columns) if output is None else write_table(as_arrow(columns), output)
            )
        paths, seen = answer_all(dataset, partial(job.answer, look=look), advance)
        found += seen
        if output is not None:
            return write_all(dataset, paths, output)
        whole = pa.concat_tables(chunks_of(dataset, paths))
    columns = dict(zip(whole.column_names, whole.columns, strict=True))
    return whole.to_pandas() if dataset.files else Log.of(log).answer(columns)


class Replayed(NamedTuple):
    """A log of whole users, with what was inferred at each of its rows."""

    network: Network
    reader: Reader
    evidence: Evidence
    inferred: Inferred
    skipped: np.ndarray


class Observer(NamedTuple):
    """`look` sees each group where it was replayed, and what it returns is added to `found`."""

    look: Callable[[Replayed], Any]
    found: list[Any]


class Job(NamedTuple):
    """What `replay` does to each group of users."""

    network: Network
    mode: Mode
    hidden: tuple[str, ...]
    wanted: tuple[str, ...]
    on_impossible: str = "error"
    threads: int | None = None

    @classmethod
    def of(
        cls, network: Network, mode: Mode, hide: Names, targets: Names, decisions: Names = None
    ) -> "Job":
        check_choice("mode", mode, ("filter", "smooth", "path"))
        check_network(network).check_fitted()
        hidden = network.named(hide) + (network.hindsight if mode == "filter" else ())
        wanted = network.reported if targets is None else network.named(targets)
        chosen = [decisions] if isinstance(decisions, str) else list(decisions or ())
        if chosen and mode == "path":
            raise UserModelError("Decisions need probabilities. Use the mode filter or smooth.")
        return cls(
            network,
            mode,
            hidden,
            wanted + tuple(dict.fromkeys(network.decision(name).name for name in chosen)),
        )

    def width(self) -> int:
        """About the bytes of one row's results."""
        sizes = (len(_choices(self.network, name)) for name in self.wanted)
        return sum(24 + 8 * (size if size <= MOST_COLUMNS else 4 * TOP) for size in sizes)

    def run(self, log: Log, advance: Callable[[float], None] | None = None) -> Replayed:
        network, mode, hidden, wanted, on_impossible, threads = self
        reader = Reader(network, log, hidden)
        evidence = encode(network, reader, threads)

        def work(counted: Evidence, _: np.ndarray) -> Inferred:
            return infer(network, counted, mode, wanted, threads, advance)

        inferred, rows = on_possible(work, network, reader, evidence, on_impossible)
        skipped = np.ones(len(evidence), bool)
        skipped[rows] = False
        if len(rows) < len(evidence):
            inferred = _with_skipped(network, evidence, inferred, skipped, mode)
        return Replayed(network, reader, evidence, inferred, skipped)

    def answer(
        self,
        log: Log,
        look: Callable[[Replayed], Any] | None,
        advance: Callable[[float], None] | None = None,
    ) -> tuple[dict[str, Any], Any]:
        """The result's columns, and what `look` makes of the group."""
        network, reader, _, inferred, skipped = replayed = self.run(log, advance)
        columns = {key: _as_given(reader, key) for key in KEYS if key in reader.key_columns}
        threads = thread_count(self.threads) if len(log) > 20_000 else 1
        for named in spread(
            lambda name: _target_columns(network, name, inferred.targets[name]),
            self.wanted,
            threads,
        ):
            columns |= named
        columns["log_likelihood"] = inferred.log_likelihood
        if self.on_impossible == "skip" or network.log.id:
            columns["event:skipped"] = skipped
        return columns, look and look(replayed)


def _choices(network: Network, name: str) -> tuple[str, ...]:
    return network.decisions[name].options if name in network.decisions else network.states(name)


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
    states = _choices(network, name)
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
