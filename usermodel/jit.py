"""The one set of numba options that every kernel is compiled with."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from usermodel import stand_ins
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
if hasattr(os, "register_at_fork"):  # or a child could wait for ever for another thread's compiling
    _release = global_compiler_lock.release
    os.register_at_fork(
        before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release
    )


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    options = {**_OPTIONS, "nogil": nogil}
    compiled = numba.njit(**options)(function)
    compiled._cache = KernelCache(function, options)
    if not INTERPRETED:
        compile_for = compiled._compile_for_args  # numba calls what this returns

        def compile_or_stand_in(*given: Any) -> Any:
            if stand_ins.allowed() and not compiled._cache.holds(tuple(map(numba.typeof, given))):
                return stand_ins.instead_of(compiled)
            return compile_for(*given)

        compiled._compile_for_args = compile_or_stand_in
    return cast(Function, compiled)


def brief_kernel(function: Function) -> Function:
    """A `kernel` so short that handing the interpreter lock over would cost more than it does."""
    return kernel(function, nogil=False)


class BriefKernel:
    """A kernel so short that choosing its types, or handing the interpreter lock over, would show.

    `in_python` makes its arguments of bytes what the function expects when it runs as Python.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        types: tuple[Any, ...],
        in_python: Callable[[bytes], Any],
    ) -> None:
        self._kernel: Any = brief_kernel(function)
        self._types, self._in_python = types, in_python

    def is_ready(self) -> bool:
        """Whether `compiled` would return at once."""
        return not INTERPRETED and bool(
            self._kernel.overloads or self._kernel._cache.holds(self._types)
        )

    def compiled(self) -> Callable[..., Any]:
        return self.stand_in if INTERPRETED else self._kernel.compile(self._types)

    def stand_in(self, *given: Any) -> Any:
        function = self._kernel if INTERPRETED else stand_ins.instead_of(self._kernel)
        return function(*(self._in_python(each) if type(each) is bytes else each for each in given))


class Shared:
    """A large function, compiled on its own for several kernels to call by its address.

    Called by name, it would be compiled again into each.
    """

    def __init__(self, function: Callable[..., Any], signature: str) -> None:
        self._function, self._signature = function, sigutils.normalize_signature(signature)
        self._options = {"error_model": _OPTIONS["error_model"]}
        self._cache, self._made = KernelCache(function, self._options), list[Any]()

    def is_ready(self) -> bool:
        arguments, result = self._signature
        return not INTERPRETED and bool(self._made or self._cache.holds(result(*arguments)))

    def address(self) -> int:
        """What `numba.cfunc` does, with our cache put in place before it compiles."""
        if INTERPRETED:
            return 0
        if not self._made:
            with global_compiler_lock:
                if not self._made:
                    callback: Any = CFunc(self._function, self._signature, {}, dict(self._options))
                    callback._cache = self._cache
                    callback.compile()
                    self._made.append(callback)
        return int(self._made[0].address)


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
