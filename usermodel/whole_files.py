"""Writing a file or a folder whole or not at all, and never over an input."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from usermodel import scratch
from usermodel.errors import UserModelError

_DRAFT = ".draft"

# Why a file that can be written may not be replaced: it is mounted, or its folder is closed to us.
_FIXED_IN_PLACE = (errno.EBUSY, errno.EXDEV, errno.EACCES, errno.EPERM, errno.EROFS)


@contextmanager
def whole_file(path: str | os.PathLike[str], durable: bool = True) -> Iterator[Path]:
    """Yield a draft's path. The draft takes the place of `path` only if the block succeeds."""
    given = Path(path).expanduser()
    with _explaining_failure(path), ExitStack() as stack:
        if given.is_fifo() or given.is_char_device():
            yield (draft := stack.enter_context(scratch.scratch_folder()) / _DRAFT)
            with draft.open("rb") as source, given.open("wb") as stream:
                shutil.copyfileobj(source, stream)
            return
        final = Path(os.path.realpath(given))
        draft = stack.enter_context(_draft_in(final.parent))
        try:
            draft.touch()
        except OSError as error:
            _raise_unless_fixed_in_place(error, final)
            draft = stack.enter_context(scratch.scratch_folder()) / _DRAFT
            draft.touch()
        if final.is_file():
            shutil.copymode(final, draft)
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        try:
            draft.replace(final)
        except OSError as error:
            _raise_unless_fixed_in_place(error, final)
            _overwrite(final, draft)


@contextmanager
def whole_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The same for a folder, which must be new or empty.

    One that exists is filled, not replaced. It may be a mount point or someone's working
    directory, and it keeps its owner and permissions.
    """
    final = Path(os.path.realpath(Path(path).expanduser()))
    with _explaining_failure(path), _draft_in(final if final.is_dir() else final.parent) as draft:
        draft.mkdir()
        yield draft
        if draft.parent != final:
            draft.replace(final)
            return
        _check_empty(final, path)
        with scratch.uninterrupted(), ExitStack() as undoing:
            for part in sorted(draft.iterdir()):
                undoing.callback(part.rename(final / part.name).rename, part)
            undoing.pop_all()


def _draft_in(folder: Path) -> AbstractContextManager[Path]:
    return scratch.removed_afterwards(folder / f".{secrets.token_hex(6)}{_DRAFT}")


@contextmanager
def _explaining_failure(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserModelError(f"{path}: cannot write: {error.strerror or error}.") from error


def _raise_unless_fixed_in_place(error: OSError, final: Path) -> None:
    if error.errno not in _FIXED_IN_PLACE or not final.is_file():
        raise error


def _overwrite(final: Path, draft: Path) -> None:
    """Copy a draft into a file. It grows first, so a full disk leaves its old content whole."""
    old_size = final.stat().st_size
    with scratch.uninterrupted(), draft.open("rb") as source:
        try:
            source.seek(old_size)
            with final.open("ab") as target:
                shutil.copyfileobj(source, target)
        except BaseException:
            os.truncate(final, old_size)
            raise
        source.seek(0)
        with final.open("rb+") as target:
            shutil.copyfileobj(source, target)
            target.truncate()
            os.fsync(target.fileno())


def _check_empty(folder: Path, name: str | os.PathLike[str]) -> None:
    """Our own temporary files do not count, nor does the folder that a new volume starts with."""
    for entry in folder.iterdir():
        if entry.suffix not in (_DRAFT, scratch.SUFFIX) and entry.name != "lost+found":
            raise UserModelError(f"{name} is a folder that is not empty. Write somewhere else.")


def check_destination(output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or that is an input."""
    path = Path(output).expanduser()
    if output in ("-", os.devnull):
        return
    if not path.parent.is_dir():
        raise UserModelError(f"{output}: the folder does not exist. Make it first.")
    if path.is_dir():
        with _explaining_failure(output):
            _check_empty(path, output)
    for source in inputs:
        matched = not source.exists() and path.absolute().match(str(source.absolute()))
        if matched or (source.is_dir() and source.resolve() in path.resolve().parents):
            raise UserModelError(f"{output} would be read as part of {source}. Write elsewhere.")
        if path.exists() and source.exists() and path.samefile(source):
            raise UserModelError(f"{output} is also an input. Write to another file.")
