"""Splitting a log by user, with a hash of the ids, so that every group of users agrees."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from usermodel.engine import Evidence
from usermodel.errors import LogError, UserModelError, check_count, quote
from usermodel.events.columns.labels import hash_ids, read_ids
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.log import Log
from usermodel.model.network import Network
from usermodel.offline.evaluation.labels import labelled_rows


class Split(NamedTuple):
    """What is `known` to a fit, and what is filtered to be `scored`, with their labelled events.

    `window` marks the events that count, if the others are only their history.
    """

    known: Dataset | None
    scored: Dataset
    known_events: int = 0
    scored_events: int = 0
    window: Callable[[Evidence], np.ndarray] | None = None


def unit_of(reader: Reader) -> str:
    """What tells people apart: the user, or the session in a log that has only those."""
    columns = reader.key_columns
    return "session" if "session" in columns and "user" not in columns else "user"


def unit_hashes(reader: Reader, seed: int) -> np.ndarray:
    """A hash of each row's user, or of what stands for one."""
    column = reader.key_columns.get(unit_of(reader))
    if column is None:
        return np.zeros(len(reader.log), np.uint64)
    return hash_ids(reader.log, column, seed + 1)


def check_share(holdout: float, of: str) -> None:
    if not 0 < holdout < 1:
        raise UserModelError(f"holdout is a share of the {of}, between 0 and 1, not {holdout}.")


def _side(log: Log, network: Network, seed: int, held: np.ndarray, wanted: bool) -> np.ndarray:
    return np.isin(unit_hashes(Reader(network, log), seed), held) == wanted


class _Census(NamedTuple):
    """The sorted `hashes` of the users with labels, their labelled `events`, and all `users`."""

    hashes: np.ndarray
    events: np.ndarray
    users: int
    unit: str


def _census_of_part(
    part: Part, network: Network, target: str | None, labels: str | None, seed: int
) -> _Census:
    reader = Reader(network, part.load())
    if "user" not in reader.key_columns:  # an overlooked column may be what tells people apart
        reader.refuse_unread("user", *["session"] * ("session" not in reader.key_columns))
    hashes, unit = unit_hashes(reader, seed), unit_of(reader)
    column = reader.key_columns.get(unit)
    users = np.count_nonzero(np.bincount(read_ids(reader.log, column)[0])) if column else 1
    labelled = hashes[labelled_rows(reader, target, labels)]
    return _Census(*np.unique(labelled, return_counts=True), int(users), unit)


def _census(dataset: Dataset, target: str | None, labels: str | None, seed: int) -> _Census:
    check_count("seed", seed, least=0)
    work = partial(
        _census_of_part, network=dataset.network, target=target, labels=labels, seed=seed
    )
    hashes, events, users, units = zip(*dataset.map(work), strict=True)
    distinct, places = np.unique(np.concatenate(hashes), return_inverse=True)
    if sum(users) < 2:
        raise LogError(
            f"{dataset.name} has one {units[0]}, so none can be held out. If a column tells people "
            'apart, name it as the `user`. To score later events instead, use split="time".'
        )
    if len(distinct) < 2:
        raise LogError(
            f"{dataset.name}: holding {units[0]}s out needs at least two"
            + (f" with a {quote(labels or target)}." if labels or target else ".")
        )
    return _Census(distinct, np.bincount(places, np.concatenate(events)), sum(users), units[0])


def _holding(dataset: Dataset, census: _Census, held: slice, seed: int) -> Split:
    side = partial(_side, network=dataset.network, seed=seed, held=census.hashes[held])
    known, scored = (dataset.only(partial(side, wanted=each)) for each in (False, True))
    events = int(census.events[held].sum())
    return Split(known, scored, int(census.events.sum()) - events, events)


def held_out_users(
    dataset: Dataset, target: str | None, labels: str | None, holdout: float, seed: int
) -> tuple[list[Split], str]:
    """One split that scores a share of the users who have labels, and that in words."""
    check_share(holdout, "users")
    census = _census(dataset, target, labels, seed)
    count = int(np.clip(round(holdout * len(census.hashes)), 1, len(census.hashes) - 1))
    words = f"fitted to {census.users - count:,} {census.unit}s and scored on {count:,} others."
    return [_holding(dataset, census, slice(count), seed)], words


def folds_of_users(
    dataset: Dataset, target: str | None, labels: str | None, folds: int, seed: int, exactly: bool
) -> tuple[list[Split], str]:
    """Splits that score each user with labels once. Unless `exactly`, few users get fewer folds."""
    census = _census(dataset, target, labels, seed)
    count = len(census.hashes)
    if count < folds and exactly:
        raise LogError(
            f"{dataset.name} has {count:,} {census.unit}s to score, too few for {folds:,} folds. "
            f"Use at most {count:,}."
        )
    folds = min(folds, count)
    words = f"{count:,} {census.unit}s in {folds:,} folds, each scored by a fit to the others."
    return [_holding(dataset, census, slice(n, None, folds), seed) for n in range(folds)], words


def split(
    dataset: Dataset, target: str | None, holdout: float, seed: int
) -> tuple[Dataset, Dataset, str]:
    """The users to fit to, the share of those with any `target` to score, and that in words."""
    (found,), words = held_out_users(dataset, target, None, holdout, seed)
    assert found.known
    return found.known, found.scored, words
