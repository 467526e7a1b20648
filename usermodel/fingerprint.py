"""A digest of everything that a kernel's machine code is built from.

numba copies a kernel's callees and constants into its machine code, wherever they are defined. So
the digest follows each name that the kernel uses, and each name that those use. It reads the
objects in memory, since the files may have been upgraded under a running process.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import EnumMeta
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

# numba's settings that change the code it makes.
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DEBUG_JIT",
    "DEBUG_NRT",
    "ENABLE_AVX",
    "EXTEND_VARIABLE_LIFETIMES",
    "LLVM_REFPRUNE_FLAGS",
    "LLVM_REFPRUNE_PASS",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
)


def digest(facts: Iterable[object]) -> str:
    return sha256("\0".join(map(str, facts)).encode(errors="backslashreplace")).hexdigest()


def fingerprint(function: Any, options: dict[str, Any]) -> str:
    """The digest of a function, all that it uses, its options, and the compiler."""
    versions = [sys.version, numba.__version__, llvmlite.__version__, np.__version__]
    settings = [repr(getattr(numba.config, name, None)) for name in _SETTINGS]
    ingredients = _Ingredients(function.__module__.partition(".")[0])
    return digest([*versions, *settings, *ingredients.of(options), *ingredients.of(function)])


def describe_type(argument: Any) -> str:
    """A numba type in full. Its own name leaves out the fields of a named tuple."""
    if not isinstance(argument, numba.types.BaseTuple):
        return str(argument)
    members = ", ".join(map(describe_type, argument.types))
    return f"{argument}{getattr(argument, 'fields', '')}({members})"


class _Ingredients:
    """Describes values as text that is the same in every process."""

    def __init__(self, package: str) -> None:
        self._packages = {package, __name__.partition(".")[0]}
        self._seen: dict[FunctionType, int] = {}
        self._searched: set[tuple[ModuleType, tuple[str, ...]]] = set()

    def of(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[object]:
        """The facts about a value. Of a module, only the attributes among `names` count."""
        if isinstance(value, ModuleType):
            yield value.__name__
            if self._is_ours(value.__name__) and (value, names) not in self._searched:
                self._searched.add((value, names))
                yield from self._of_named(vars(value), names)
        elif isinstance(value, FunctionType):
            yield from self._of_function(value)
        elif isinstance(value, EnumMeta):
            yield from self.of(dict[str, Any](value.__members__))
        elif isinstance(value, type):
            yield value, getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})
        elif isinstance(getattr(value, "__wrapped__", None), FunctionType):  # compiled or intrinsic
            yield from self.of(getattr(value, "targetoptions", {}))
            yield from self.of(value.__wrapped__)
        elif isinstance(value, CodeType):
            yield value.co_code.hex(), value.co_names, value.co_varnames
            yield from self.of(value.co_consts)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, sha256(value.tobytes()).hexdigest()
        elif isinstance(value, dict):
            yield from self.of(list(value.items()))
        elif isinstance(value, set | frozenset):
            yield sorted(map(repr, value))
        elif isinstance(value, tuple | list):
            yield len(value), getattr(value, "_fields", ())
            for member in value:
                yield from self.of(member, names)
        else:
            yield type(value).__name__, repr(value)

    def _is_ours(self, module: str | None) -> bool:
        return str(module).partition(".")[0] in self._packages

    def _of_named(self, namespace: dict[str, Any], names: tuple[str, ...]) -> Iterator[object]:
        for name in names:
            if name in namespace:
                yield from self.of(namespace[name], names)

    def _of_function(self, function: FunctionType) -> Iterator[object]:
        yield function.__module__, function.__qualname__
        if not self._is_ours(function.__module__):
            return
        if function in self._seen:
            yield self._seen[function]
            return
        self._seen[function] = len(self._seen)
        names = _names_in(function.__code__)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        # A file also registers types and operators with numba, and no name leads to those.
        yield _file_digest(function.__code__.co_filename)
        yield from self.of([function.__code__, function.__defaults__, cells], names)
        yield from self._of_named(function.__globals__, names)


def _names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that a function and its inner functions name."""
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return tuple(sorted(set(code.co_names).union(*inner)))


@cache
def _file_digest(path: str) -> str:
    with suppress(OSError):
        return sha256(Path(path).read_bytes()).hexdigest()
    return "no source"
