"""Splitting a log of any size and order into groups of whole users, through files on disk.

Each chunk of the log becomes one Arrow file with a record batch for each bucket of users. A group
is some buckets. Its results become one file with a batch for each chunk, so that they can be put
back in the log's order a chunk at a time.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from usermodel.engine import by_label
from usermodel.events.columns.identity import Homes, joins_in
from usermodel.events.columns.labels import hash_ids, undictionaried
from usermodel.events.columns.preparation import is_plain, prepared, unread_keys
from usermodel.events.columns.row_order import Trend, trends_in
from usermodel.events.files.column_sets import Contents
from usermodel.events.files.concatenate import stacked
from usermodel.events.log import Log, reading_for
from usermodel.events.messages import joining_columns
from usermodel.events.notation_survey import Doubts, doubts_of
from usermodel.events.source import Files
from usermodel.model.network import Network
from usermodel.whole_files import whole_file
from usermodel.workers import run_all

ROW = ":row"  # a column of rows' numbers; no variable can have this name


class Spill(NamedTuple):
    """One chunk on disk."""

    path: Path
    first: int  # the number of its first row
    counts: np.ndarray  # rows by bucket
    size: int  # bytes
    schema: pa.Schema
    columns: list[str]  # all that the chunk had
    doubts: Doubts
    trends: list[Trend]
    contents: Contents | None = None  # if it is of a file


def write_batches(path: Path, table: pa.Table, edges: Iterable[int]) -> None:
    """Write each stretch of rows as a batch. A task that is run again rewrites its file whole."""
    batch = pa.record_batch(
        [column.combine_chunks() for column in table.columns], schema=table.schema
    )
    empty = batch.take(pa.array([], pa.int64()))  # an empty slice would write all its buffers
    with whole_file(path, durable=False) as draft, pa.ipc.new_file(draft, table.schema) as writer:
        for low, high in pairwise(edges):
            writer.write_batch(batch.slice(low, high - low) if high > low else empty)


def read_batches(path: Path, numbers: Iterable[int]) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        return pa.Table.from_batches(
            [reader.get_batch(number) for number in numbers], reader.schema
        )


def _pairs_in(log: Log, network: Network) -> set[tuple[str, str]]:
    return {join[1:] for join in joins_in(prepared(network, log), network.log, in_order=False)}


def _pairs_in_piece(number: int, files: Files, network: Network) -> set[tuple[str, str]]:
    chunks = files.chunks(number, reading_for(network))
    return set().union(*(_pairs_in(Log(table, files, rows), network) for table, rows, _ in chunks))


def homes_of(network: Network, source: Files | Log, client: Any) -> Homes | None:
    """Which ids must share a bucket, as they join one another. That takes a pass of its own."""
    if not joining_columns(network.log):
        return None
    if isinstance(source, Files):
        work = partial(_pairs_in_piece, files=source, network=network)
        pairs = set().union(*run_all(work, range(len(source.pieces)), client))
    else:
        pairs = _pairs_in(source, network)
    return Homes.of(sorted(pairs)) if pairs else None


def spill(log: Log, network: Network, buckets: int, path: Path, homes: Homes | None) -> Spill:
    """Write the columns that the network reads, by bucket."""
    columns, log, reading = log.columns, prepared(network, log), reading_for(network)
    unread = [column for each in unread_keys(network, log).values() for column in each]
    wanted = [*filter(reading.wants, log.flat_columns()), *unread]
    wanted = [column for column in wanted if reading.is_named(column) or is_plain(log, column)]
    user = log.find(network.log.users[0])
    labels = hash_ids(log, user) if user else np.zeros(len(log), np.uint64)
    if user and homes:
        labels = homes.relabelled(log.arrow(user), labels)
    order, edges = by_label((labels % np.uint64(buckets)).astype(np.int32), buckets)
    vectors = {
        log.find(v.column or v.name) for v in network.variables.values() if v.kind == "vector"
    }
    keys = {log.find(network[key].column or key) for key in network.copy_keys}
    readers = dict.fromkeys(vectors, log.with_lists) | dict.fromkeys(keys, log.lists_as_text)
    arrays = {c: readers.get(c, log.arrow)(c) for c in wanted}
    table = pa.table({c: undictionaried(each) for c, each in arrays.items()} | {ROW: log.rows})
    write_batches(path, table.take(order), edges)
    first = int(np.asarray(log.rows)[0]) if len(log) else -1
    doubts, trends = doubts_of(network, log), trends_in(log, network.log)
    return Spill(path, first, np.diff(edges), table.nbytes, table.schema, columns, doubts, trends)


def spill_piece(
    number: int, files: Files, network: Network, buckets: int, folder: Path, homes: Homes | None
) -> list[Spill]:
    spills = []
    for turn, (table, rows, contents) in enumerate(files.chunks(number, reading_for(network))):
        log = Log(table, files._replace(marks=(contents.marks,) * len(files.pieces)), rows)
        written = spill(log, network, buckets, folder / f"chunk-{number}-{turn}.arrow", homes)
        spills.append(written._replace(contents=contents))
    return spills


class Group(NamedTuple):
    """Some buckets of every chunk."""

    buckets: range
    chunks: tuple[Path, ...]
    schema: pa.Schema
    files: Files | None

    def load(self) -> Log:
        """The group's rows. Those of one user are in the log's order."""
        table = stacked([read_batches(path, self.buckets) for path in self.chunks], self.schema)
        return Log(table.drop_columns([ROW]), self.files, table[ROW].to_numpy())


def in_order(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables with a column of rows' numbers, as one in that order and without it."""
    table = stacked(tables)
    return table.drop_columns([ROW]).take(np.argsort(table[ROW].to_numpy(), kind="stable"))
