"""Spreading work over threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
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
    """`work` on each item, with the results in the items' order.

    The caller is one of the threads. If it only waited, each result would wake it, and it would
    take the interpreter's lock from the others.
    """
    items = list(items)
    if threads == 1 or len(items) < 2:
        yield from map(work, items)
        return
    results = deque(Future[Result]() for _ in items)
    waiting = deque(zip(items, results, strict=True))

    def take_one() -> bool:
        try:
            item, result = waiting.popleft()
        except IndexError:
            return False
        try:
            result.set_result(work(item))
        except BaseException as error:  # which is raised in its turn, so no later item matters
            waiting.clear()
            result.set_exception(error)
        return True

    def take_all() -> None:
        while take_one():
            pass

    with ThreadPoolExecutor(helpers := min(threads, len(items)) - 1) as pool:
        try:
            for _ in range(helpers):
                pool.submit(copy_context().run, take_all)  # with the caller's catching of warnings
            while results:
                if results[0].done() or not take_one():
                    yield results.popleft().result()
        finally:
            waiting.clear()
