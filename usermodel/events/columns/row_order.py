"""Whether a log's rows run oldest first or newest first, which decides the order of tied times.

A user's rows in a file follow their own direction if it is plain. Otherwise they follow the
file's, and a file that shows none follows the whole log's.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.errors import LogError
from usermodel.events.columns.labels import read_ids
from usermodel.events.columns.times import date_orders, read_times
from usermodel.events.log import Log
from usermodel.jit import kernel
from usermodel.model.schema import LogKeys

# Columns that tell a part of a log what the whole has shown. No variable can have these names.
NEWEST_FIRST, FILE_RANK = ":newest first", ":file rank"


class Trend(NamedTuple):
    """How the times move in some rows of one file. Steps are counted as (rises, falls)."""

    file: int
    user_steps: np.ndarray  # from each row to its user's next
    row_steps: np.ndarray  # from each row to the next
    earliest: float
    latest: float


class Directions(NamedTuple):
    """By file: whether it is newest first, and its place in time among the files."""

    newest_first: np.ndarray
    ranks: np.ndarray

    @classmethod
    def of(cls, trends: Iterable[Trend], order: str | None) -> "Directions":
        """`order` is the key of `log:`, which overrules what the times show."""
        trends = list(trends)
        count = max((trend.file for trend in trends), default=0) + 1
        user_steps, row_steps = np.zeros((2, count, 2), np.int64)
        earliest, latest = np.full((2, count), np.nan)
        for trend in trends:
            user_steps[trend.file] += trend.user_steps
            row_steps[trend.file] += trend.row_steps
            earliest[trend.file] = np.fmin(earliest[trend.file], trend.earliest)
            latest[trend.file] = np.fmax(latest[trend.file], trend.latest)
        whole = _runs_backwards(user_steps.sum(axis=0), row_steps.sum(axis=0))
        follows_whole = whole & (user_steps[:, 0] == 0) & (row_steps[:, 0] <= row_steps[:, 1])
        newest_first = _runs_backwards(user_steps.T, row_steps.T) | follows_whole
        if order:
            newest_first[:] = order == "newest-first"
        # The pages of one export go back in time, whereas daily exports go forward.
        middles = (earliest + latest)[~np.isnan(earliest)]
        paged = newest_first.any() and np.sign(np.diff(middles)).sum() < 0
        return cls(newest_first, np.arange(count)[:: -1 if paged else 1])

    def marked(self, log: Log) -> Log:
        """A part of the log, with columns that carry these directions to its reader."""
        files = np.minimum(_files(log), len(self.ranks) - 1)
        marks = {NEWEST_FIRST: self.newest_first[files], FILE_RANK: self.ranks[files]}
        return log.with_columns({name: pa.array(each) for name, each in marks.items()})


def trends_in(log: Log, keys: LogKeys) -> list[Trend]:
    """The trends of a log that has not been read yet. One with unreadable times has none."""
    user, time = (log.find(name) for name in (keys.users[0], keys.time))
    if time is None:
        return _trends(_files(log), np.zeros(len(log), np.int32), np.zeros(len(log)))[0]
    try:
        # Where its dates fit several orders, this part cannot tell which. Any shows the trend.
        dates = keys.dates or min(date_orders(log.arrow(time), keys) or (), default=None)
        times = read_times(log, time, keys.model_copy(update={"dates": dates, "timezone": "UTC"}))
        users = read_ids(log, user)[0] if user else np.zeros(len(log), np.int32)
    except LogError:  # the reader reports it, once the whole log is settled
        return []
    return _trends(_files(log), users, times)[0]


def tie_ranks(
    log: Log, users: np.ndarray, times: np.ndarray | None, order: str | None
) -> np.ndarray | None:
    """For each row, a number that puts equal times in order; None if the rows' order does."""
    if not len(log) or order == "oldest-first" or (times is None and order is None):
        return None
    files = _files(log)
    trends, runs, run_steps = _trends(files, users, np.zeros(len(log)) if times is None else times)
    if NEWEST_FIRST in log.columns:
        backwards = log.arrow(NEWEST_FIRST).to_numpy(zero_copy_only=False)
        file_ranks = log.arrow(FILE_RANK).to_numpy()
    else:
        directions = Directions.of(trends, order)
        if not (directions.newest_first.any() or run_steps[:, 1].any()):
            return None
        backwards, file_ranks = directions.newest_first[files], directions.ranks[files]
    if order is None:
        rises, falls = run_steps.T
        backwards = (backwards & ~_falling(falls, rises)[runs]) | _falling(rises, falls)[runs]
    if not backwards.any():
        return None
    positions = np.arange(len(log))
    return file_ranks * len(log) + np.where(backwards, positions[::-1], positions)


def _files(log: Log) -> np.ndarray:
    if log.files is None or log.rows is None:
        return np.zeros(len(log), np.int64)
    return log.files.pieces_at(log.rows)


def _falling(rises: Any, falls: Any) -> Any:
    """Whether there are too many falls for shuffled rows, or for some events that came late."""
    return (falls > 2 * rises) & (falls - rises >= 2 * np.sqrt(falls + rises))


def _runs_backwards(user_steps: np.ndarray, row_steps: np.ndarray) -> Any:
    rises, falls = user_steps
    # A lone fall in a log that otherwise moves forward is an event that came late.
    only_falls = (falls > 0) & (rises == 0) & ((falls > 1) | (row_steps[1] >= row_steps[0]))
    return only_falls | _falling(rises, falls) | (_falling(*row_steps) & (falls >= rises))


def _trends(
    files: np.ndarray, users: np.ndarray, times: np.ndarray
) -> tuple[list[Trend], np.ndarray, np.ndarray]:
    """Each file's trend, each row's run, and each run's steps. A run is a user's rows in a file."""
    edges = np.flatnonzero(np.diff(files, prepend=-1, append=-1))
    last = np.full(users.max(initial=0) + 1, -1)
    runs, run_steps, user_steps, row_steps = _count_steps(edges, users, times, last)
    earliest, latest = (each.reduceat(times, edges[:-1]) for each in (np.minimum, np.maximum))
    trends = map(Trend, files[edges[:-1]].tolist(), user_steps, row_steps, earliest, latest)
    return list(trends), runs, run_steps


@kernel
def _count_steps(
    edges: np.ndarray, users: np.ndarray, times: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`edges` are the rows at which files start, and `last` is -1 for each user."""
    runs, count = np.empty(len(users), np.int32), 0
    run_steps = np.zeros((min(len(users), len(last) * len(edges)), 2), np.int64)
    user_steps = np.zeros((len(edges), 2), np.int64)
    row_steps = np.zeros((len(edges), 2), np.int64)
    for file in range(len(edges) - 1):
        for row in range(edges[file], edges[file + 1]):
            if row > edges[file] and times[row] != times[row - 1]:
                row_steps[file, int(times[row] < times[row - 1])] += 1
            before, last[users[row]] = last[users[row]], row
            if before < edges[file]:
                runs[row], count = count, count + 1
                continue
            runs[row] = runs[before]
            if times[row] != times[before]:
                fell = int(times[row] < times[before])
                run_steps[runs[row], fell] += 1
                user_steps[file, fell] += 1
    return runs, run_steps[:count], user_steps, row_steps
