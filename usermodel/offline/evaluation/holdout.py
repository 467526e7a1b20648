"""Splitting a log by user, or by what stands for one, with a hash on which every group agrees."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from usermodel.engine import Evidence, linking_events
from usermodel.errors import LogError, UserModelError, check_count, quote
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.log import Log
from usermodel.model.network import Network
from usermodel.offline.evaluation.labels import labelled_rows
from usermodel.offline.evaluation.units import NAME_THE_UNITS, unit_hashes, unit_of, units_among


class OneUserError(LogError):
    """No user can be held out. A caller that has another way adds its advice."""


class Split(NamedTuple):
    """What is `known` to a fit, and what is filtered to be `scored`, with their labelled events.

    `window` marks the events that count, if the others are only their history.
    """

    known: Dataset | None
    scored: Dataset
    known_events: int = 0
    scored_events: int = 0
    window: Callable[[Evidence], np.ndarray] | None = None


def check_share(holdout: float, of: str) -> None:
    if not 0 < holdout < 1:
        raise UserModelError(f"holdout is a share of the {of}, between 0 and 1, not {holdout}.")


class Dealing(NamedTuple):
    """How to deal out the users with a `target`, or with `labels` in that column, or else all.

    If the network's events are `independent`, and the log names no users, its rows are dealt.
    """

    target: str | None
    labels: str | None
    seed: int
    independent: bool


def _side(
    log: Log, network: Network, unit: str, seed: int, held: np.ndarray, wanted: bool
) -> np.ndarray:
    return np.isin(unit_hashes(Reader(network, log), unit, seed), held) == wanted


class _Census(NamedTuple):
    """The sorted `hashes` of the users with labels, their labelled `events`, and all `users`."""

    hashes: np.ndarray
    events: np.ndarray
    users: int
    unit: str
    named: bool  # whether a column gives the units


def _census_of_part(part: Part, network: Network, dealing: Dealing) -> _Census:
    reader = Reader(network, part.load())
    if "user" not in reader.key_columns:  # an overlooked column may be what tells people apart
        reader.refuse_unread("user", *["session"] * ("session" not in reader.key_columns))
    unit = unit_of(reader, dealing.independent)
    hashes = unit_hashes(reader, unit, dealing.seed)
    users = np.count_nonzero(np.bincount(units_among(reader, unit, np.arange(len(hashes)))[0]))
    labelled = hashes[labelled_rows(reader, dealing.target, dealing.labels)]
    distinct, events = np.unique(labelled, return_counts=True)
    return _Census(distinct, events, int(users), unit, unit in reader.key_columns)


def _census(dataset: Dataset, dealing: Dealing) -> _Census:
    check_count("seed", dealing.seed, least=0)
    work = partial(_census_of_part, network=dataset.network, dealing=dealing)
    hashes, events, users, (unit, *_), (named, *_) = zip(*dataset.map(work), strict=True)
    distinct, places = np.unique(np.concatenate(hashes), return_inverse=True)
    if sum(users) == 1:
        raise OneUserError(_one_user(dataset, unit, named))
    if len(distinct) < 2:
        wanted = dealing.labels or dealing.target
        raise LogError(
            f"{dataset.name}: holding {unit}s out needs at least two"
            + (f" with a {quote(wanted)}." if wanted else ".")
        )
    return _Census(distinct, np.bincount(places, np.concatenate(events)), sum(users), unit, named)


def _one_user(dataset: Dataset, unit: str, named: bool) -> str:
    problem = f"{dataset.name} has one {unit}, so none can be held out."
    if unit == "user" and not named:
        links = linking_events(dataset.network)
        problem += (
            f" Nor can its rows, since {quote(links[0]) if links else 'another network'} links "
            "each event to others. If they are independent, remove each `lasts`, and each variable "
            "that derives from other events."
        )
    return f"{problem} {NAME_THE_UNITS}"


def _holding(dataset: Dataset, census: _Census, held: slice, seed: int) -> Split:
    side = partial(
        _side, network=dataset.network, unit=census.unit, seed=seed, held=census.hashes[held]
    )
    known, scored = (dataset.only(partial(side, wanted=each)) for each in (False, True))
    events = int(census.events[held].sum())
    return Split(known, scored, int(census.events.sum()) - events, events)


def held_out_users(dataset: Dataset, dealing: Dealing, holdout: float) -> tuple[list[Split], str]:
    """One split that scores a share of the users who have labels, and that in words."""
    check_share(holdout, "users")
    census = _census(dataset, dealing)
    count = int(np.clip(round(holdout * len(census.hashes)), 1, len(census.hashes) - 1))
    words = f"fitted to {census.users - count:,} {census.unit}s and scored on {count:,} others."
    return [_holding(dataset, census, slice(count), dealing.seed)], words


def folds_of_users(
    dataset: Dataset, dealing: Dealing, folds: int, exactly: bool
) -> tuple[list[Split], str]:
    """Splits that score each user with labels once. Unless `exactly`, few users get fewer folds."""
    census = _census(dataset, dealing)
    count = len(census.hashes)
    if count < folds and exactly:
        raise LogError(
            f"{dataset.name} has {count:,} {census.unit}s to score, too few for {folds:,} folds. "
            f"Use at most {count:,}."
        )
    folds = min(folds, count)
    words = f"{count:,} {census.unit}s in {folds:,} folds, each scored by a fit to the others."
    held = (slice(n, None, folds) for n in range(folds))
    return [_holding(dataset, census, each, dealing.seed) for each in held], words
