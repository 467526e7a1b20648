"""The one set of numba options that every kernel is compiled with."""

import sys
from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar, cast

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc

from usermodel.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

INTERPRETED = bool(numba.config.DISABLE_JIT)  # kernels then run as plain Python

# No fast-math: zero probabilities are minus infinity in logs, and must stay so.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

# For each literal argument, numba compiles the callee again. This spares that, and LLVM still folds
# it, though too late to unroll a loop by it.
constant: Any = numba.int64


class _Notice(event.Listener):
    """Explains the one long wait, once, to someone at a terminal."""

    said = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("usermodel.")
        if ours and not self.said and sys.stderr is not None and sys.stderr.isatty():
            _Notice.said = True
            print(
                "usermodel is compiling kernels. It keeps them, so this wait comes once.",
                file=sys.stderr,
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    options = {**_OPTIONS, "nogil": nogil}
    compiled = numba.njit(**options)(function)
    compiled._cache = KernelCache(function, options)
    return cast(Function, compiled)


def shared(signature: str) -> Callable[[Callable[..., Any]], Callable[[], int]]:
    """Compile a large function on its own, for several kernels to call by its address.

    Called by name, it would be compiled again into each. The result gives the address.
    """

    def declare(function: Callable[..., Any]) -> Callable[[], int]:
        made, lock = list[Any](), Lock()

        def address() -> int:
            if INTERPRETED:
                return 0
            with lock:
                if not made:
                    made.append(_compile_callback(function, signature))
            return int(made[0].address)

        return address

    return declare


def _compile_callback(function: Callable[..., Any], signature: str) -> Any:
    """What `numba.cfunc` does, with our cache put in place before it compiles."""
    options = {"error_model": _OPTIONS["error_model"]}
    callback: Any = CFunc(function, sigutils.normalize_signature(signature), {}, dict(options))
    callback._cache = KernelCache(function, options)
    callback.compile()
    return callback


def brief_kernel(function: Function) -> Function:
    """Compile a kernel so short that handing the interpreter lock over would cost more."""
    return kernel(function, nogil=False)


def without_dispatch(function: Function, *examples: Any) -> Function:
    """A kernel for arguments of these types alone, which saves choosing it at every call."""
    if INTERPRETED:
        return function
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


def part(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    compiler = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast(Function, compiler(function))


def borrowing(function: Function) -> Function:
    """`inlined`, for a function that neither makes nor returns an array.

    It counts no references. Where numba cannot prune them, those counts outweigh a short loop.
    """
    compiler = numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)
    return cast(Function, compiler(function))
