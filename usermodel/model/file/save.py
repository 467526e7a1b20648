"""What every kind of saved model shares: its format number, and its two types of file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from usermodel.errors import NetworkError, UserModelError
from usermodel.model.file.npz_file import write_npz
from usermodel.model.file.yaml_file import write_yaml
from usermodel.model.schema import FORMAT
from usermodel.whole_files import whole_file

SUFFIXES = (".yaml", ".yml", ".npz")


def check_format(data: Any, newest: int = FORMAT) -> None:
    written = str(data.get("format", "")) if isinstance(data, Mapping) else ""
    if written.isdecimal() and float(written) > newest:
        raise NetworkError(
            f"the model has format {written[:20]}, but this release reads up to format {newest}. "
            "Upgrade usermodel to open it."
        )


def save_data(describe: Callable[[bool], Any], path: str | os.PathLike[str]) -> None:
    """Write `describe(arrays)` in the format that the path names."""
    check_suffix(path)
    arrays = Path(path).suffix.lower() == ".npz"
    with whole_file(path) as draft:
        (write_npz if arrays else write_yaml)(describe(arrays), draft)


def save_arrays(data: Mapping[str, Any], path: str | os.PathLike[str], kind: str) -> None:
    """Write a kind of model that has no YAML form."""
    if not os.fspath(path).lower().endswith(".npz"):
        raise UserModelError(f"{path}: a {kind} is saved as .npz. Change the name.")
    save_data(lambda _: data, path)


def check_suffix(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise UserModelError(f"{path}: a network is saved as .yaml or .npz. Change the name.")
