"""Beliefs at every event of a log."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import pyarrow as pa

from usermodel import stand_ins
from usermodel.argument_types import (
    DaskClient,
    DataFrame,
    FilePath,
    OnImpossible,
    SameFrame,
    TableSource,
)
from usermodel.events.dataset import MEMORY, Room, open_dataset
from usermodel.events.files.output import check_output, write_table
from usermodel.events.log import Log, Table
from usermodel.events.source import inputs_among
from usermodel.model.network import Network
from usermodel.offline.reassembly import answer_all, as_arrow, chunks_of, write_all
from usermodel.offline.replay_job import Mode, Names, Replayed, ReplayJob
from usermodel.offline.result_columns import columns_of
from usermodel.progress import Progress
from usermodel.whole_files import check_destination

if TYPE_CHECKING:
    import pandas as pd

_FEW_ROWS = 200


@overload
def replay(
    network: Network,
    log: TableSource,
    mode: Mode = "filter",
    *,
    hide: Names = None,
    targets: Names = None,
    decisions: Names = None,
    predict: Names = None,
    top: int | None = None,
    surprise: bool = False,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    output: FilePath,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> int: ...
@overload
def replay(
    network: Network,
    log: FilePath,
    mode: Mode = "filter",
    *,
    hide: Names = None,
    targets: Names = None,
    decisions: Names = None,
    predict: Names = None,
    top: int | None = None,
    surprise: bool = False,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    output: None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> "pd.DataFrame": ...
@overload
def replay(
    network: Network,
    log: SameFrame,
    mode: Mode = "filter",
    *,
    hide: Names = None,
    targets: Names = None,
    decisions: Names = None,
    predict: Names = None,
    top: int | None = None,
    surprise: bool = False,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    output: None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> SameFrame: ...


def replay(
    network: Network,
    log: TableSource,
    mode: Mode = "filter",
    *,
    hide: Names = None,
    targets: Names = None,
    decisions: Names = None,
    predict: Names = None,
    top: int | None = None,
    surprise: bool = False,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    output: FilePath | None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> "pd.DataFrame | DataFrame | int":
    """Infer each target at every event, and return a row for each row of the log.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    mode
        "filter" uses the events so far, and "smooth" all the user's events. "path" gives the
        jointly most probable states.
    hide
        Variables whose columns are not read.
    targets
        The variables to report. By default they are every goal, profile, context and affect.
    decisions
        Decisions whose best option and expected utilities are added as columns.
    predict
        Variables to predict at each event, from the user's earlier events and this event's inputs.
        Each adds `predicted:name`, and then each state's probability or a number's `sd`.
    top
        Give only this many of the most probable states of each predicted variable. By default all
        are given, or five of a variable with over 1,000.
    surprise
        Whether to add `event:surprise`: how much likelier each event is for a stranger than given
        its user's earlier events, in nats. It is a tracker's `belief.surprise`.
    on_impossible
        An event of probability zero is an "error", or with "skip" is passed over with a warning.
    threads
        The number of threads, by default one a core. Results do not depend on it.
    users
        A table of known facts, with a row for each user.
    sessions
        A table of known facts, with a row for each session.
    output
        A .csv, .csv.gz or .parquet file, or a new folder/, to write the rows to.
    memory
        What each process may take, in bytes or as text such as "500MB". Larger files are taken by
        groups of users.
    client
        A Dask client, over whose workers the groups of users are spread.
    scratch
        A folder for the groups of users, which any workers must share.

    Returns
    -------
    table or int
        The keys, each target's best state and probabilities, any predictions, and `log_likelihood`,
        in the log's order. It is the kind of table that went in, or pandas for a path. With
        `output`, it is the number of rows written.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    LogError
        If the log cannot be read, or does not suit the network.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.
    UserModelError
        If a target is an input, or a variable to predict is an input or text.

    Examples
    --------
    >>> log = pd.DataFrame({"user": "ann", "time": [0, 20], "action": ["menu", "preview"]})
    >>> list(um.replay(um.load("assistant"), log, "smooth")["goal"])
    ['print', 'print']
    >>> list(um.replay(um.load("assistant"), log, targets=[], predict="action", top=1))[2:5]
    ['predicted:action', 'predicted:action:top1', 'predicted:action:top1:probability']
    """
    job = ReplayJob.of(network, mode, hide, targets, decisions).predicting(predict, top)
    job = job._replace(on_impossible=on_impossible, threads=threads, surprise=bool(surprise))
    return run_replay(job, log, Room(memory, client, scratch), users, sessions, output)


def run_replay(
    job: ReplayJob,
    log: Table,
    room: Room,
    users: Table | None,
    sessions: Table | None,
    output: FilePath | None,
    observer: "Observer | None" = None,
) -> Table:
    """Answer the job for each group of users, and put the rows back in the log's order."""
    if output is not None:
        check_output(output)
        check_destination(output, inputs_among([log, users, sessions]))
    look = observer.look if observer else None
    with (
        open_dataset(job.network, log, room, users, sessions, job.width()) as dataset,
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
    is_plain = not any(each.conditional for each in job.network.structure.families)
    with stand_ins.wanted(len(log) <= _FEW_ROWS and is_plain):
        replayed = job.run(log, advance)
        return columns_of(job, replayed), look and look(replayed)
