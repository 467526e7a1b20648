"""Splitting a log by time: a fit to the earlier events, and scores of the later ones."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow.compute as pc

from usermodel.engine import Evidence, by_user, lifetimes
from usermodel.errors import LogError
from usermodel.events.columns.labels import undictionaried
from usermodel.events.columns.reader import Reader
from usermodel.events.dataset import Dataset, Part
from usermodel.events.log import Log
from usermodel.events.time_units import LATEST
from usermodel.model.network import Network
from usermodel.offline.evaluation.holdout import Split, check_share
from usermodel.offline.evaluation.labels import labelled_rows
from usermodel.offline.evaluation.units import unit_hashes, unit_of

_SAMPLE = 20_000  # events, among which the cuts are found
EARLIEST_DATE = 3e8  # seconds, in 1979. Times that are nearer to 0 are shown as elapsed.


def _moments(evidence: Evidence) -> np.ndarray:
    """Each event's time; or with no times, the share of its user's events that come before it."""
    if evidence.times is not None:
        return evidence.times
    runs = by_user(evidence)
    lengths = np.diff(runs.starts)
    return runs.by_row(runs.steps() / np.repeat(lengths, lengths))


def _between(evidence: Evidence, start: float, stop: float) -> np.ndarray:
    moments = _moments(evidence)
    return (start <= moments) & (moments < stop)


class _Earlier(NamedTuple):
    """A group of users as its log stood before the `cut`, so that it also ends there."""

    part: Part
    network: Network
    cut: float

    def load(self) -> Log:
        reader = Reader(self.network, self.part.load())
        log, earlier = reader.log, _moments(reader.skeleton) < self.cut
        for name in self.network.hindsight:  # not yet known, where its lifetime runs past the cut
            if column := reader.hard.get(name):
                runs = lifetimes(self.network, reader.skeleton, self.network[name].lasts, None)
                last = runs.rows[runs.starts[1:] - 1]
                unknown = runs.by_row(np.repeat(~earlier[last], np.diff(runs.starts)))
                cells = undictionaried(log.arrow(column))
                log = log.with_columns({column: pc.if_else(unknown, None, cells)})
        return log[np.flatnonzero(earlier)]


def _every_row(log: Log) -> np.ndarray:
    return np.ones(len(log), bool)


def _before(dataset: Dataset, cut: float) -> Dataset:
    # `only` gives each part the whole log's order of rows, which the earlier ones may not show.
    parts = (
        Part(each.number, cast(Any, _Earlier(each, dataset.network, cut)), (), None, each.keys)
        for each in (part._replace(select=None) for part in dataset.only(_every_row).parts)
    )
    return replace(dataset, parts=tuple(parts))


def _sample(
    part: Part, network: Network, target: str | None, labels: str | None
) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """The labelled events with the least hashes, which are the same however the log is grouped."""
    from pandas.util import hash_array

    reader = Reader(network, part.load())
    labelled = labelled_rows(reader, target, labels) & reader.counted()
    moments = _moments(reader.skeleton)[labelled]
    users = unit_hashes(reader, unit_of(reader, independent=False), 0)
    hashes = hash_array(hash_array(moments) + users[labelled])
    least = np.argpartition(hashes, _SAMPLE)[:_SAMPLE] if len(hashes) > _SAMPLE else slice(None)
    return hashes[least], moments[least], len(hashes), reader.skeleton.times is not None


def later_events(
    dataset: Dataset, target: str | None, labels: str | None, holdout: float, folds: int | None
) -> tuple[list[Split], str]:
    """The last share of the labelled events; or `folds` stretches after a first of equal size."""
    check_share(holdout, "events")
    work = partial(_sample, network=dataset.network, target=target, labels=labels)
    hashes, found, counts, timed = zip(*dataset.map(work), strict=True)
    moments = np.sort(np.concatenate(found)[np.argsort(np.concatenate(hashes))[:_SAMPLE]])
    shares = np.arange(1, folds + 1) / (folds + 1) if folds else np.array([1 - holdout])
    starts = np.flatnonzero(np.diff(moments)) + 1  # events at one time stay on one side
    places = np.unique(
        [starts[abs(starts - n).argmin()] for n in shares * len(moments)] if len(starts) else []
    )
    if len(places) < len(shares):
        raise LogError(
            f"{dataset.name} has labels at too few different times to be cut into "
            f"{len(shares) + 1:,} stretches. Split by user"
            + ", or use fewer folds." * bool(folds)
            + "." * (not folds)
        )
    cuts, before = moments[places].tolist(), (places * sum(counts) // len(moments)).tolist()
    splits = [
        Split(
            _before(dataset, start),
            dataset,
            known,
            upto - known,
            partial(_between, start=start, stop=stop),
        )
        for (start, known), (stop, upto) in pairwise(
            zip([*cuts, np.inf], [*before, sum(counts)], strict=True)
        )
    ]
    earlier = f"the events before {_written(cuts[0])}"
    if not timed[0]:
        earlier = f"the first {cuts[0]:.0%} of each user's events (the log has no times)"
    again = f" in {folds:,} stretches, each after a fit to all before it" if folds else ""
    return splits, f"fitted to {earlier} and scored on the later ones{again}."


def _written(time: float) -> str:
    if not EARLIEST_DATE <= time < LATEST:
        return f"time {time:g}"
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time):%Y-%m-%d %H:%M:%S} UTC"
