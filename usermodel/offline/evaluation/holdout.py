"""Choosing the users to hold out, by a hash of their ids, so that every group agrees."""

from functools import partial

import numpy as np

from usermodel.errors import LogError, UserModelError, check_count, quote
from usermodel.events.columns.labels import hash_ids, read_ids
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.log import Log
from usermodel.model.network import Network
from usermodel.offline.evaluation.labels import unlabelled


def _hashes(log: Log, network: Network, seed: int) -> tuple[np.ndarray, str]:
    reader = Reader(network, log)
    columns = reader.key_columns
    if "user" not in columns:  # a column that is overlooked may be what tells people apart
        reader.refuse_unread("user", *["session"] * ("session" not in columns))
    unit = "session" if "session" in columns and "user" not in columns else "user"
    hashes = (
        hash_ids(log, columns[unit], seed + 1) if unit in columns else np.zeros(len(log), np.uint64)
    )
    return hashes, unit + "s"


def _side(log: Log, network: Network, seed: int, held: np.ndarray, wanted: bool) -> np.ndarray:
    return np.isin(_hashes(log, network, seed)[0], held) == wanted


def _labelled(
    part: Part, network: Network, target: str | None, seed: int
) -> tuple[np.ndarray, int, str]:
    log = part.load()
    (hashes, unit), column = (
        _hashes(log, network, seed),
        Reader(network, log).hard.get(target or ""),
    )
    if target and not column:
        raise unlabelled(log.name, target)
    labelled = hashes[~read_ids(log, column)[1]] if column else hashes
    return np.unique(labelled), len(np.unique(hashes)), unit


def split(
    dataset: Dataset, target: str | None, holdout: float, seed: int
) -> tuple[Dataset, Dataset, str]:
    """The users to fit to, the share of those with any `target` to score, and that in words."""
    check_count("seed", seed, least=0)
    if not 0 < holdout < 1:
        raise UserModelError(f"holdout is a share of the users, between 0 and 1, not {holdout}.")
    hashes, totals, units = zip(
        *dataset.map(partial(_labelled, network=dataset.network, target=target, seed=seed)),
        strict=True,
    )
    labelled = np.unique(np.concatenate(hashes))
    if sum(totals) < 2:
        raise LogError(
            f"{dataset.name} has one {units[0][:-1]}, so none can be held out. "
            "If a column tells people apart, name it as the `user`."
        )
    if len(labelled) < 2:
        raise LogError(
            f"{dataset.name}: holding {units[0]} out needs at least two"
            + (f" with a {quote(target)}." if target else ".")
        )
    count = int(np.clip(round(holdout * len(labelled)), 1, len(labelled) - 1))
    side = partial(_side, network=dataset.network, seed=seed, held=labelled[:count])
    words = f"fitted to {sum(totals) - count:,} {units[0]} and scored on {count:,} others."
    return (
        dataset.only(partial(side, wanted=False)),
        dataset.only(partial(side, wanted=True)),
        words,
    )
