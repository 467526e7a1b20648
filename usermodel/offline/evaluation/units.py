"""What is held out and resampled as a whole: a user, a session, or a row that stands alone."""

import numpy as np
import pyarrow as pa

from usermodel.events.columns.labels import hash_ids, read_ids, read_labels
from usermodel.events.columns.reader import Reader
from usermodel.events.log import Log
from usermodel.model.network import Network

ROW = "row"


def linking_events(network: Network) -> list[str]:
    """The variables that last, or that depend on the user's other events."""
    return [
        name
        for name, each in network.variables.items()
        if each.lasting or each.past or each.calibrate or each.derive in ("gap", "wait")
    ]


def unit_of(reader: Reader, independent: bool) -> str:
    """The user; or else the session; or else the row, if the network's events are `independent`."""
    for key in ("user", "session"):
        if key in reader.key_columns:
            return key
    overlooked = reader.unread_keys.keys() & {"user", "session"}
    return ROW if independent and not overlooked else "user"


def _row_numbers(log: Log) -> np.ndarray:
    return np.arange(len(log)) if log.rows is None else np.asarray(log.rows)


def unit_hashes(reader: Reader, unit: str, seed: int) -> np.ndarray:
    """A hash of each row's unit. Rows that share an event id are one event, and stay together."""
    from pandas.util import hash_array

    log, column = reader.log, reader.key_columns.get("id" if unit == ROW else unit)
    hashes = hash_ids(log, column, seed + 1) if column else np.zeros(len(log), np.uint64)
    if unit != ROW:
        return hashes
    salt = hash_array(np.array([str(seed)], object))  # as it takes no key for numbers
    own = hash_array(_row_numbers(log).astype(np.uint64) + salt)
    return np.where(read_ids(log, column)[1], own, hashes) if column else own


def units_among(reader: Reader, unit: str, rows: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """For some rows, a number for each one's unit; and the units' ids, which lack an empty one."""
    log = reader.log
    if unit == ROW:
        several = log.files and len(log.files.pieces) > 1
        ids = list(map(log.place, rows)) if several else _row_numbers(log)[rows]
        return np.arange(len(rows)), pa.array(ids)
    if column := reader.key_columns.get(unit):
        return read_ids(log, column)[0][rows], read_labels(log, column).distinct
    return np.zeros(len(rows), np.int32), pa.array(["all"])
