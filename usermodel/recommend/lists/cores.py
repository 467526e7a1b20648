"""Keeping BLAS to one thread while ours are at work."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock, _limits = Lock(), list[Any]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy's and SciPy's idle threads spin, and would take the cores. The last out restores."""
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
