"""Kernels run as plain Python while another process compiles them, so that no newcomer waits.

That process outlives a short one, and leaves the machine code in the cache for the next.
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from time import perf_counter
from types import CodeType, FunctionType
from typing import Any

import numpy as np

SETTING = "USERMODEL_STAND_IN"
PYTHON_FORMS: dict[Any, Any] = {}  # of the intrinsics that kernels use
_MOST_SECONDS = 10.0  # of standing in, after which compiling here is the quicker way

_wanted = ContextVar("stand-ins are wanted", default=False)
_twins: dict[Any, Callable[..., Any]] = {}
_seconds = [0.0]


def affordable() -> bool:
    return _seconds[0] < _MOST_SECONDS and os.environ.get(SETTING) != "0"


def allowed() -> bool:
    return _wanted.get() and affordable()


@contextmanager
def wanted(is_small: bool) -> Iterator[None]:
    """Within this, a small job's kernels may stand in. Those results differ in the last digits."""
    token = _wanted.set(is_small)
    try:
        yield
    finally:
        _wanted.reset(token)


def instead_of(compiled: Any) -> Callable[..., Any]:
    _compile_elsewhere()

    def run(*given: Any) -> Any:
        start = perf_counter()
        try:
            with np.errstate(all="ignore"):
                return _twin(compiled)(*given)
        finally:
            _seconds[0] += perf_counter() - start

    return run


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(c) for c in code.co_consts if type(c) is CodeType))


def _twin(value: Any) -> Any:
    """A kernel's function, in which every name of another kernel leads to that one's twin."""
    if callable(value) and value in PYTHON_FORMS:
        return PYTHON_FORMS[value]
    if not isinstance(function := getattr(value, "py_func", None), FunctionType):
        return value
    if value not in _twins:
        names = dict(function.__globals__)
        names |= {name: _twin(names[name]) for name in _names_in(function.__code__) & names.keys()}
        parts = function.__name__, function.__defaults__, function.__closure__
        _twins[value] = FunctionType(function.__code__, names, *parts)
    return _twins[value]


@cache
def _compile_elsewhere() -> None:
    """Start `usermodel warm`, unless this process is some other program that embeds Python."""
    if not Path(sys.executable or "").name.lower().startswith("python"):
        return
    script = (
        f"import sys; sys.path[:] = {sys.path!r}; from usermodel.warming import warm; warm(True)"
    )
    with suppress(OSError), warnings.catch_warnings(action="ignore", category=ResourceWarning):
        subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
