"""Opening a network by path, or by the name of a ready one."""

import os
from importlib import resources
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar, overload

from usermodel.argument_types import (
    FilePath,
)
from usermodel.errors import NetworkError, UserModelError, listing, quote
from usermodel.interop.formats import format_of, from_file
from usermodel.model.file.npz_file import read_npz
from usermodel.model.file.yaml_file import read_yaml
from usermodel.model.network import Network

Model = TypeVar("Model")

_OTHER_MODELS = {  # by their key in a file; imported only when one is met
    "affect": "usermodel.affect:AffectModel",
    "recommender": "usermodel.recommend:Recommender",
    "bandit": "usermodel.recommend:Bandit",
    "preference_transfer": "usermodel.recommend:PreferenceTransfer",
    "collection": "usermodel.retrieval:Collection",
}


def ready_networks() -> dict[str, Path]:
    """The networks that ship with the package, by name."""
    folder = Path(str(resources.files("usermodel.networks")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


@overload
def load(source: FilePath) -> Network: ...
@overload
def load(source: FilePath, kind: type[Model]) -> Model: ...


def load(source: FilePath, kind: type = object) -> object:
    """Read a saved model, another tool's network, or a ready network. No code is run.

    Parameters
    ----------
    source
        A .yaml, .npz, BIF, XDSL, XMLBIF or NET file, or the name of a ready network.
    kind
        The class that the model must have, such as `Recommender`. It also tells an editor the
        result's type, which is otherwise taken to be `Network`.

    Returns
    -------
    Network
        Or the other kind of model that saved the file, such as a recommender.

    Raises
    ------
    NetworkError
        If the file is missing or not valid, or does not hold the `kind` asked for.
    TooLargeError
        If the model passes a stated limit.

    Examples
    --------
    >>> um.load("assistant").states("goal")
    ('write', 'format', 'print')
    """
    if not isinstance(kind, type):
        raise UserModelError(f"kind is a class, such as Recommender, not {quote(kind)}.")
    if not isinstance(model := _read(source), kind):
        raise NetworkError(
            f"{source}: the model's kind is {type(model).__name__}, not {kind.__name__}."
        )
    return model


def _read(source: FilePath) -> object:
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
