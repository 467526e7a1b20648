"""Putting the results of groups of users back in the log's order, and writing them."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from usermodel.events.dataset import Dataset, Part
from usermodel.events.files.output import Destination, is_folder, write_tables
from usermodel.events.log import Log
from usermodel.events.user_groups import ROW, in_order, read_batches, write_batches
from usermodel.whole_files import whole_folder
from usermodel.workers import run_all

Columns = Mapping[str, Any]
Work = Callable[[Log], tuple[Columns, Any]]  # a group's results, and anything to bring back


def as_arrow(columns: Columns) -> pa.Table:
    return pa.table({name: _as_array(column) for name, column in columns.items()})


def _as_array(column: Any) -> Any:
    """A frame's objects, such as UUIDs or ids of mixed types, go as the log reads them."""
    if not isinstance(column, nw.Series):
        return column
    if column.dtype == nw.Object:
        return Log(column.alias("key").to_frame()).arrow("key")
    return column.to_arrow()


def _answer(part: Part, work: Work, folder: Path, firsts: tuple[int, ...]) -> tuple[Path, Any]:
    log = part.load()
    columns, brought = work(log)
    rows, path = np.asarray(log.rows), folder / f"results-{part.number}.arrow"
    chunks = np.searchsorted(firsts, rows, side="right") - 1  # they rise, as the group was loaded
    write_batches(
        path, as_arrow({**columns, ROW: rows}), np.searchsorted(chunks, range(len(firsts) + 1))
    )
    return path, brought


def _chunk(number: int, paths: list[Path]) -> pa.Table:
    return in_order([read_batches(path, [number]) for path in paths])


def _write_chunk(number: int, paths: list[Path], folder: Path) -> int:
    return write_tables([_chunk(number, paths)], folder / f"part-{number:06}.parquet")


def answer_all(
    dataset: Dataset, work: Work, advance: Callable[[float], None]
) -> tuple[list[Path], list[Any]]:
    """Run the work on each group of a dataset on disk, and leave the results beside it."""
    assert dataset.folder
    found = dataset.map(
        partial(_answer, work=work, folder=dataset.folder, firsts=dataset.firsts), advance
    )

    return [path for path, _ in found], [brought for _, brought in found]


def chunks_of(dataset: Dataset, paths: list[Path]) -> Iterator[pa.Table]:
    return (_chunk(number, paths) for number in range(len(dataset.firsts)))


def write_all(dataset: Dataset, paths: list[Path], output: Destination) -> int:
    """A folder is written by the workers, a file for each chunk. One file is written from here."""
    if not is_folder(output):
        return write_tables(chunks_of(dataset, paths), output)
    with whole_folder(output) as draft:
        return sum(
            run_all(
                partial(_write_chunk, paths=paths, folder=draft),
                range(len(dataset.firsts)),
                dataset.client,
            )
        )
