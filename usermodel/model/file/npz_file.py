"""The network file as `.npz`: the same keys in JSON, with each table as an array beside it."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from usermodel.errors import NetworkError, TooLargeError
from usermodel.model.limits import MAX_NPZ_BYTES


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
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                if unpacked <= MAX_NPZ_BYTES:
                    return _read_archive(archive)
        except Exception:  # the archive, its compression and NumPy each have their own kinds
            raise NetworkError("not a network saved by usermodel, or a damaged one.") from None
    raise TooLargeError(f"it unpacks to {unpacked:,} bytes, and the limit is {MAX_NPZ_BYTES:,}.")


def _read_archive(archive: zipfile.ZipFile) -> Any:
    unread = set(archive.namelist())

    def read_array(name: str) -> np.ndarray:
        unread.remove(f"{name}.npy")  # an array that was named often could pass the limit
        with archive.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            # The checksum is tested at a member's end, which a damaged header may stop short of.
            if member.read(1):
                raise zipfile.BadZipFile
        return array

    return json.loads(
        read_array("network").tobytes(),
        object_hook=lambda keys: read_array(keys[":array"][0]) if [*keys] == [":array"] else keys,
    )
