"""A log as groups of whole users: one in memory, or many on disk, here or on a cluster."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from usermodel.errors import UserModelError, quote
from usermodel.events.columns.identity import joined
from usermodel.events.columns.preparation import SideTable, prepared, side_tables
from usermodel.events.columns.reader import Reader
from usermodel.events.columns.row_order import Directions, trends_in
from usermodel.events.files.chunk import ROWS
from usermodel.events.files.concatenate import common_schema
from usermodel.events.log import Log, Table, reading_for
from usermodel.events.notation_survey import doubts_of, settled
from usermodel.events.source import Files, files_of, is_path
from usermodel.events.user_groups import Group, Spill, homes_of, spill, spill_piece
from usermodel.model.network import Network
from usermodel.model.schema import LogKeys
from usermodel.scratch import scratch_folder
from usermodel.workers import run_all, worker_count

Result = TypeVar("Result")
Select = Callable[[Log], np.ndarray]

MEMORY = "2GB"
_BASE = 500e6  # bytes that the libraries and the writing of results take
_ROW = 250  # bytes that a row takes in the engine, beyond its own and its results'
_ALONE = 1.5  # groups that a log may be worth, if it is the only one and nothing is gathered


class Room(NamedTuple):
    """Where the work happens: each process's `memory`, a Dask `client`, and a `scratch` folder."""

    memory: int | str = MEMORY
    client: Any = None
    scratch: Any = None

    def bytes(self) -> float:
        """What one group may take."""
        # Not pydantic's ByteSize, which reads only a prefix: "1,5GB" would be one byte.
        written = str(self.memory).strip()
        found = re.fullmatch(r"(\d+\.?\d*)\s*(?:([KMGT])(i?))?B?", written, re.IGNORECASE)
        if not found or not float(found[1]):
            raise UserModelError(
                f"memory cannot be {quote(self.memory)}. Write it as 500MB or 2GB."
            )
        power = " KMGT".index((found[2] or " ").upper())
        total = float(found[1]) * (1024 if found[3] else 1000) ** power
        return max(total - _BASE, total / 4) / 2


class Part(NamedTuple):
    """One group, which any process can load. `number` counts the groups."""

    number: int
    rows: Log | Group
    sides: Sequence[SideTable]
    select: Select | None
    keys: LogKeys
    directions: Directions | None = None  # of the whole log, if these rows are only some of it

    def load(self) -> Log:
        log = self.rows if isinstance(self.rows, Log) else self.rows.load()
        log = joined(log, self.keys)
        if self.directions:
            log = self.directions.marked(log)
        for side in self.sides:
            log = side.fill(log)
        return log[np.flatnonzero(self.select(log))] if self.select else log


@dataclass(frozen=True)
class Dataset:
    """`network` is the one given, with its `log:` settled. `folder` is None if all is in memory."""

    network: Network
    name: str
    parts: tuple[Part, ...]
    client: Any = None
    folder: Path | None = None
    firsts: tuple[int, ...] = ()  # the number of each chunk's first row
    files: Files | None = None

    def map(
        self, work: Callable[[Part], Result], advance: Callable[[float], None] | None = None
    ) -> list[Result]:
        return run_all(work, self.parts, self.client, advance)

    def only(self, select: Select) -> "Dataset":
        """The rows for which `select` gives True."""
        first, keys = self.parts[0], self.network.log
        directions = first.directions or Directions.of(trends_in(first.load(), keys), keys.order)
        parts = (part._replace(select=select, directions=directions) for part in self.parts)
        return replace(self, parts=tuple(parts))


@contextmanager
def open_dataset(
    network: Network,
    source: "Table | Dataset",
    room: Room,
    users: Table | None = None,
    sessions: Table | None = None,
    results: int = 0,
) -> Iterator[Dataset]:
    """The log in as few groups as fit, given that each row's results take `results` bytes."""
    if isinstance(source, Dataset):
        yield source
        return
    budget, sides = room.bytes(), side_tables(network, users, sessions)
    with ExitStack() as stack:
        files = stack.enter_context(files_of(source, room.scratch)) if is_path(source) else None
        rows = sum(piece.rows for piece in files.pieces) if files else 0
        size = sum(piece.size for piece in files.pieces) if files else 0
        needed = 3 * size + rows * (_ROW + 2 * results)
        if room.client is None and needed <= _ALONE * budget:
            log = prepared(network, Log.read(files, reading_for(network)) if files else source)
            network = settled(network, doubts_of(network, log))
            yield Dataset(
                network, log.name, (Part(0, joined(log, network.log), sides, None, network.log),)
            )
            return
        folder = stack.enter_context(scratch_folder(room.scratch))
        groups = int(np.clip(needed / budget, 4, 1024))
        spills = _spill_all(network, files or Log.of(source), 8 * groups, folder, room.client)
        if files:
            files = files.compared([s.contents for s in spills if s.contents], reading_for(network))
        network = settled(network, (doubt for each in spills for doubt in each.doubts))
        schema = common_schema(each.schema for each in spills)
        seen = {
            name: pa.nulls(0)
            for each in spills
            for name in (*each.columns, *each.schema.names[:-1])
        }
        Reader(
            network, Part(0, Log(pa.table(seen), files), sides, None, network.log).load()
        )  # names what is lacking
        counts = np.sum([each.counts for each in spills], axis=0)
        row = 3 * sum(each.size for each in spills) / max(counts.sum(), 1) + _ROW + 2 * results
        most = min(
            budget / row, counts.sum() / (2 * worker_count(room.client)) if room.client else np.inf
        )
        spills = [each for each in spills if each.first >= 0] or spills[:1]
        paths = tuple(each.path for each in spills)
        trends = (trend for each in spills for trend in each.trends)
        directions = Directions.of(trends, network.log.order)
        parts = (
            Part(n, Group(b, paths, schema, files), sides, None, network.log, directions)
            for n, b in enumerate(_grouped(counts, most))
        )
        name = files.name if files else "the log"
        yield Dataset(
            network,
            name,
            tuple(parts),
            room.client,
            folder,
            tuple(each.first for each in spills),
            files,
        )


def _spill_all(
    network: Network, source: Files | Log, buckets: int, folder: Path, client: Any
) -> list[Spill]:
    homes = homes_of(network, source, client)
    if isinstance(source, Files):
        work = partial(
            spill_piece, files=source, network=network, buckets=buckets, folder=folder, homes=homes
        )
        return [
            each for found in run_all(work, range(len(source.pieces)), client) for each in found
        ]
    stretches = np.split(np.arange(len(source)), range(ROWS, len(source), ROWS))
    return [
        spill(source[rows], network, buckets, folder / f"chunk-{n}.arrow", homes)
        for n, rows in enumerate(stretches)
    ]


def _grouped(counts: np.ndarray, most: float) -> list[range]:
    """Runs of buckets with at most `most` rows, unless one bucket has more."""
    cuts, rows = [0], 0
    for bucket, count in enumerate(counts):
        if count and rows and rows + count > most:
            cuts.append(bucket)
            rows = 0
        rows += count
    return [range(low, high) for low, high in zip(cuts, [*cuts[1:], len(counts)], strict=True)]
