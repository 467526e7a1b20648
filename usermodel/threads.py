"""Spreading work over threads."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from usermodel.errors import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """By default, the cores that this process may use, or `NUMBA_NUM_THREADS` if that is set."""
    if threads is None:
        return int(numba.config.NUMBA_NUM_THREADS)
    check_count("threads", threads)
    return threads


def spread(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """`work` on each item, with the results in the items' order."""
    items = list(items)
    if threads == 1 or len(items) < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(min(threads, len(items)))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
