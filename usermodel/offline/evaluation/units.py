"""What is held out and resampled as a whole: a user, a session, or a row that stands alone."""

import numpy as np
import pyarrow as pa

from usermodel.engine import by_session, by_user
from usermodel.events.columns.labels import hash_ids, read_ids, read_labels
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log

ROW = "row"
NAME_THE_UNITS = (
    "If a column tells people or independent stretches apart, name it as the `user` or `session`."
)


def unit_of(reader: Reader, independent: bool) -> str:
    """The user; or else the session; or else the row, if the network's events are `independent`."""
    for key in ("user", "session"):
        if key in reader.key_columns:
            return key
    overlooked = reader.unread_keys.keys() & {"user", "session"}
    if overlooked:
        return "user"
    if "time" in reader.key_columns and reader.network.session_gap < np.inf:
        return "session"
    return ROW if independent else "user"


def _row_numbers(log: Log) -> np.ndarray:
    return np.arange(len(log)) if log.rows is None else np.asarray(log.rows)


def _first_rows(reader: Reader) -> np.ndarray:
    """For each row, the one that began its session, where only `session_gap` ends them."""
    skeleton = reader.skeleton
    rows, starts = runs = by_session(skeleton, by_user(skeleton), reader.network.session_gap)
    return runs.by_row(np.repeat(rows[starts[:-1]], np.diff(starts)))


def unit_hashes(reader: Reader, unit: str, seed: int) -> np.ndarray:
    """A hash of each row's unit. Rows that share an event id are one event, and stay together."""
    from pandas.util import hash_array

    log, column = reader.log, reader.key_columns.get("id" if unit == ROW else unit)
    hashes = hash_ids(log, column, seed + 1) if column else np.zeros(len(log), np.uint64)
    if unit == "user" or unit in reader.key_columns:
        return hashes
    salt = hash_array(np.array([str(seed)], object))  # as it takes no key for numbers
    if unit == "session":
        began = np.asarray(reader.skeleton.times, float)[_first_rows(reader)]
        return hash_array(began.view(np.uint64) + salt)
    own = hash_array(_row_numbers(log).astype(np.uint64) + salt)
    return np.where(read_ids(log, column)[1], own, hashes) if column else own


def units_among(reader: Reader, unit: str, rows: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """For some rows, a number for each one's unit; and the units' ids, which lack an empty one."""
    log = reader.log
    if column := reader.key_columns.get(unit):
        return read_ids(log, column)[0][rows], read_labels(log, column).distinct
    if unit == "user":
        return np.zeros(len(rows), np.int32), pa.array(["all"])
    numbers = np.arange(len(rows))
    if unit == "session":  # which is known by its first row
        rows, numbers = np.unique(_first_rows(reader)[rows], return_inverse=True)
    several = log.files and len(log.files.pieces) > 1
    return numbers, pa.array(list(map(log.place, rows)) if several else _row_numbers(log)[rows])
