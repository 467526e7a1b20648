"""Writing a file or a folder whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from usermodel.errors import UserModelError


@contextmanager
def whole_file(path: str | os.PathLike[str], durable: bool = True) -> Iterator[Path]:
    """Yield a draft's path. The draft takes the place of `path` only if the block succeeds."""
    final = Path(path).expanduser().resolve()
    draft = final.with_name(f".{secrets.token_hex(6)}.draft")
    try:
        draft.touch()
        if final.is_file():
            shutil.copymode(final, draft)
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(final)
    except OSError as error:
        raise UserModelError(f"{path}: cannot write: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def whole_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The same for a folder, which must be new or empty."""
    final = Path(path).expanduser().resolve()
    draft = final.with_name(f".{secrets.token_hex(6)}.draft")
    try:
        draft.mkdir()
        yield draft
        draft.replace(final)
    except OSError as error:
        raise UserModelError(f"{path}: cannot write: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def check_destination(output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or that is an input."""
    path = Path(output).expanduser()
    if output in ("-", os.devnull):
        return
    if not path.parent.is_dir():
        raise UserModelError(f"{output}: the folder does not exist. Make it first.")
    if path.is_dir() and any(path.iterdir()):
        raise UserModelError(f"{output} is a folder that is not empty. Write somewhere else.")
    for source in inputs:
        matched = not source.exists() and path.absolute().match(str(source.absolute()))
        if matched or (source.is_dir() and source.resolve() in path.resolve().parents):
            raise UserModelError(f"{output} would be read as part of {source}. Write elsewhere.")
        if path.exists() and source.exists() and path.samefile(source):
            raise UserModelError(f"{output} is also an input. Write to another file.")
