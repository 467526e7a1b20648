"""The network file as `.npz`: the same keys in JSON, with each table as an array beside it."""

import json
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, TooLargeError
from usermodel.model.limits import MAX_NPZ_BYTES

_DAMAGE = (ValueError, LookupError, TypeError, EOFError, RuntimeError, MemoryError, TokenError)


def write_npz(data: Any, path: Path) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, list[str]]:
        name = f"array{len(arrays)}"
        arrays[name] = array
        return {":array": [name]}  # no variable can have this name

    keys = json.dumps(data, default=set_aside).encode()
    with path.open("wb") as file:
        np.savez(file, network=np.frombuffer(keys, np.uint8), **arrays)


def read_npz(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= MAX_NPZ_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                return json.loads(
                    arrays["network"].tobytes(),
                    object_hook=lambda keys: (
                        arrays[keys[":array"][0]] if list(keys) == [":array"] else keys
                    ),
                )
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error):
        raise NetworkError("not a network saved by usermodel, or a damaged one.") from None
    raise TooLargeError(f"it unpacks to {unpacked:,} bytes, and the limit is {MAX_NPZ_BYTES:,}.")
