"""Running the same work on several parts: one after another, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from usermodel.caught_warnings import caught_warnings
from usermodel.errors import UserModelError
from usermodel.extras import need

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WARNINGS = 3


def worker_count(client: Any) -> int:
    return max(len(client.nthreads()), 1)


def connect(address: str) -> Any:
    """A Dask client of the scheduler at this address."""
    client = need("distributed", "cluster").Client
    try:
        return client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserModelError(f"cannot reach the scheduler at {address}: {error}") from None


def _with_warnings(work: Callable[[Item], Result], item: Item) -> tuple[Result, list[Any]]:
    with caught_warnings(UserWarning) as caught:
        return work(item), caught


def run_all(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    client: Any = None,
    advance: Callable[[float], None] | None = None,
) -> list[Result]:
    """The results in order. Work is run again if a worker dies, so it must be safe to repeat."""
    items, results, heard = list(items), list[Result](), list[Any]()
    if client is None and len(items) == 1:
        return [work(items[0])]
    task = partial(_with_warnings, work)
    futures = [client.submit(partial(task, item), pure=False) for item in items] if client else []
    try:
        for result, messages in (each.result() for each in futures) if client else map(task, items):
            results.append(result)
            heard += messages
            if advance:
                advance(1 / len(items))
    finally:
        if client:
            client.cancel(futures)
    distinct = list({str(message): message for message in heard}.values())
    for message in distinct[:_MOST_WARNINGS]:
        others = len(distinct) - _MOST_WARNINGS if message is distinct[:_MOST_WARNINGS][-1] else 0
        more = f" Other groups of users gave {others:,} more warnings." * (others > 0)
        warnings.warn(f"In one group of users: {message}{more}", type(message), stacklevel=2)
    return results
