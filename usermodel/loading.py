"""Opening a network by path, or by the name of a ready one."""

import os
from importlib import resources
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from usermodel.errors import NetworkError, UserModelError, listing
from usermodel.interop.formats import format_of, from_file
from usermodel.model.file.npz_file import read_npz
from usermodel.model.file.yaml_file import read_yaml
from usermodel.model.network import Network

_OTHER_MODELS = {  # by their key in a file; imported only when one is met
    "affect": "usermodel.affect:AffectModel",
    "recommender": "usermodel.recommend:Recommender",
    "collection": "usermodel.retrieval:Collection",
}


def ready_networks() -> dict[str, Path]:
    """The networks that ship with the package, by name."""
    folder = Path(str(resources.files("usermodel.networks")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load(source: str | os.PathLike[str]) -> Any:
    """Read a `.yaml`, `.npz`, BIF, XDSL, XMLBIF or NET file, or a ready network. No code is run.

    It gives a `Network`, or the kind of model that saved the file.
    """
    if not isinstance(source, str | os.PathLike):
        raise NetworkError(f"load takes a path or a name, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if format_of(path):
        return from_file(source)
    try:
        if not path.is_file():
            ready = ready_networks()
            if str(source) not in ready:
                raise NetworkError(f"no such file. The ready networks are {listing(ready)}.")
            path = ready[str(source)]
        read = read_npz if path.suffix.lower() == ".npz" else read_yaml
        data = read(path)
        for key in _OTHER_MODELS.keys() & (data if isinstance(data, dict) else ()):
            return resolve_name(_OTHER_MODELS[key]).from_dict(data)
        return Network.from_dict(data)
    except OSError as error:
        raise NetworkError(f"{source}: cannot read: {error.strerror or error}.") from None
    except UserModelError as error:
        raise type(error)(f"{source}: {error}") from None
