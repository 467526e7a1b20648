"""Replaying a log and writing its report, in one pass."""

import os
from functools import partial

from usermodel.argument_types import (
    DaskClient,
    DataFrame,
    FilePath,
    OnImpossible,
    TableSource,
)
from usermodel.errors import UserModelError
from usermodel.events.dataset import MEMORY, Room
from usermodel.events.source import inputs_among, is_path
from usermodel.model.network import Network
from usermodel.offline.replay import Observer, run_replay
from usermodel.offline.replay_job import Mode, Names, ReplayJob
from usermodel.views.digest import Digest
from usermodel.views.report import page
from usermodel.whole_files import check_destination, whole_file


def report(
    network: Network,
    log: TableSource,
    path: FilePath,
    mode: Mode = "filter",
    *,
    hide: Names = None,
    targets: Names = None,
    decisions: Names = None,
    surprise: bool = False,
    on_impossible: OnImpossible = "error",
    threads: int | None = None,
    users: TableSource | None = None,
    sessions: TableSource | None = None,
    output: FilePath | None = None,
    memory: int | str = MEMORY,
    client: DaskClient | None = None,
    scratch: FilePath | None = None,
) -> DataFrame | int:
    """Replay a log, and write an HTML page about it in the same pass.

    The page holds some users' events, with their texts, so share it as you would the log.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.
    log
        The events: a pandas, Polars or Arrow table; a file, folder or pattern; or "-" for standard
        input.
    path
        The .html file to write.
    mode
        "filter" uses the events so far, and "smooth" all the user's events. "path" gives the
        jointly most probable states.
    hide
        Variables whose columns are not read.
    targets
        The variables to report. By default they are every goal, profile, context and affect.
    decisions
        Decisions whose best option and expected utilities are added as columns.
    surprise
        Whether to add the column `event:surprise`. The page has it either way.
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
        What `replay` returns.

    Raises
    ------
    NetworkError
        If the network has not been fitted.
    LogError
        If the log cannot be read, or does not suit the network.
    ImpossibleEventError
        If an event has probability zero, and is not to be skipped.
    UserModelError
        If the path does not end in .html, or is an input.

    Examples
    --------
    >>> network = um.load("assistant")
    >>> log = um.simulate(network, users=10, events=20, hidden=True)
    >>> len(um.report(network, log, "report.html", hide="goal"))
    200
    """
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise UserModelError(f"{path}: a report is written as .html. Change the name.")
    check_destination(path, inputs_among([log, users, sessions]))
    observer = Observer(partial(Digest.of, mode=mode), [])
    job = ReplayJob.of(network, mode, hide, targets, decisions)._replace(
        on_impossible=on_impossible, threads=threads, surprise=bool(surprise)
    )
    result = run_replay(job, log, Room(memory, client, scratch), users, sessions, output, observer)
    html = page(
        observer.found,
        network,
        os.fspath(log) if is_path(log) else "A log",
        mode,
    )
    with whole_file(path) as draft:
        draft.write_text(html, encoding="utf-8", newline="\n")
    return result
