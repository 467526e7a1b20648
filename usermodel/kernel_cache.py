"""Keeping compiled kernels on disk, in place of numba's own cache.

numba's cache looks only at a kernel's own file, and trusts what it reads. Here each entry is one
file, named after all that it was built from and headed by a checksum. There is no index, so
processes that compile at the same time cannot mix up their entries.
"""

import os
import pickle
import sys
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import AppDirs

from usermodel.errors import UserModelError
from usermodel.fingerprint import describe_type, digest, fingerprint
from usermodel.whole_files import whole_file

_CHECKSUM_BYTES = sha256().digest_size
_UNUSED_SECONDS = 30 * 24 * 3600


class _Entry(NamedTuple):
    """The parts of an entry's file name."""

    module: str
    function: str
    platform: str  # several processors and Pythons may share one folder
    build: str
    arguments: str

    @property
    def name(self) -> str:
        return "-".join(self) + ".nbc"

    def checksum(self, payload: bytes) -> bytes:
        return sha256(self.name.encode() + payload).digest()


def folders_of(package: Path) -> list[Path]:
    """Where entries may be. All are read, and the first that allows it is written."""
    installation = Path("usermodel", digest([package])[:16])
    if numba.config.CACHE_DIR:
        return [numba.config.CACHE_DIR / installation]
    users_own = AppDirs(appname="numba", appauthor=False).user_cache_dir
    return [package / "__pycache__" / "kernels", users_own / installation]


class KernelCache(NullCache):
    """The cache of one function. No failure to read or write it reaches the caller."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self._names: dict[Any, str] = {}

    def holds(self, signature: Any) -> bool:
        """Whether there is an entry, without loading it."""
        if signature not in self._names:
            self._names[signature] = self._entry(signature, cpu_target.target_context).name
        return any(
            os.access(folder / self._names[signature], os.R_OK) for folder in self._folders()
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        entry = self._entry(signature, context)
        for folder in self._folders():
            try:
                content = (folder / entry.name).read_bytes()
            except OSError:
                continue
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == entry.checksum(payload):
                # What it unpickles by name, such as an argument's class, may have moved.
                with suppress(ImportError, AttributeError):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        entry = self._entry(signature, compiled.target_context)
        payload = serialize.dumps(compiled._reduce())
        for folder in self._folders():
            with suppress(OSError, UserModelError):
                folder.mkdir(parents=True, exist_ok=True)
                self._remove_outdated(folder, entry)
                with whole_file(folder / entry.name, durable=False) as draft:
                    draft.write_bytes(entry.checksum(payload) + payload)
                return

    def _entry(self, signature: Any, context: Any) -> _Entry:
        arguments, result = sigutils.normalize_signature(signature)
        platform = [sys.implementation.cache_tag, *context.codegen().magic_tuple()]
        return _Entry(
            module=self._function.__module__.partition(".")[2],
            function=self._function.__name__.strip("<>"),
            platform=digest(platform)[:12],
            build=fingerprint(self._function, self._options)[:20],
            arguments=digest(map(describe_type, [*arguments, result]))[:16],
        )

    @property
    def _package(self) -> Path:
        return Path(sys.modules[self._function.__module__.partition(".")[0]].__path__[0])

    def _folders(self) -> list[Path]:
        return folders_of(self._package)

    def _remove_outdated(self, folder: Path, new: _Entry) -> None:
        """Remove numba's own entries, those that `new` outdates, and any that nobody reads."""
        outdated = list(self._package.glob("**/__pycache__/*.nb[ci]"))
        outdated += [path for path in folder.glob("*.nbc") if self._is_outdated(path, new)]
        outdated += filter(_is_unused, folder.parent.glob("*/*"))
        for path in outdated:
            with suppress(OSError):
                path.unlink()

    def _is_outdated(self, path: Path, new: _Entry) -> bool:
        parts = path.stem.split("-")
        if len(parts) != len(new):
            return True
        old = _Entry(*parts)
        if (old.module, old.function, old.platform) == (new.module, new.function, new.platform):
            return old.build != new.build
        source = self._package.joinpath(*old.module.split("."))
        return not (source.with_suffix(".py").exists() or (source / "__init__.py").exists())


def _is_unused(path: Path) -> bool:
    try:
        status = path.stat()
    except OSError:  # another process removed it
        return False
    return time.time() - max(status.st_atime, status.st_mtime) > _UNUSED_SECONDS
