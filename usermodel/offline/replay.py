"""Beliefs at every event of a log."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from usermodel.events.dataset import MEMORY, Room, open_dataset
from usermodel.events.files.output import Destination, check_output, write_table
from usermodel.events.log import Log, Table
from usermodel.events.source import inputs_among
from usermodel.model.network import Network
from usermodel.offline.reassembly import answer_all, as_arrow, chunks_of, write_all
from usermodel.offline.replay_job import Mode, Names, Replayed, ReplayJob
from usermodel.offline.result_columns import columns_of
from usermodel.progress import Progress
from usermodel.whole_files import check_destination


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
    job = ReplayJob.of(network, mode, hide, targets, decisions)._replace(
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
            columns, seen = _answer(table, job, look, advance)
            found.append(seen)
            return (
                table.answer(columns) if output is None else write_table(as_arrow(columns), output)
            )
        paths, seen = answer_all(dataset, partial(_answer, job=job, look=look), advance)
        found += seen
        if output is not None:
            return write_all(dataset, paths, output)
        whole = pa.concat_tables(chunks_of(dataset, paths))
    columns = dict(zip(whole.column_names, whole.columns, strict=True))
    return whole.to_pandas() if dataset.files else Log.of(log).answer(columns)


class Observer(NamedTuple):
    """`look` sees each group where it was replayed, and what it returns is added to `found`."""

    look: Callable[[Replayed], Any]
    found: list[Any]


def _answer(
    log: Log,
    job: ReplayJob,
    look: Callable[[Replayed], Any] | None,
    advance: Callable[[float], None] | None = None,
) -> tuple[dict[str, Any], Any]:
    """One group's columns, and what `look` makes of it."""
    replayed = job.run(log, advance)
    return columns_of(job, replayed), look and look(replayed)
