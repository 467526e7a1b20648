"""Where an encoder's files are: in a folder, in the hub's cache, or still on the hub."""

from pathlib import Path
from typing import NamedTuple

from usermodel.errors import UserModelError, quote
from usermodel.extras import MissingExtraError, need

TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_FILES = [TOKENIZER, POOLING, *_GRAPHS, *(f"{graph}_data" for graph in _GRAPHS)]  # none is code


class EncoderError(UserModelError):
    """An encoder cannot be had, or cannot be run."""


class Found(NamedTuple):
    folder: Path
    graph: Path
    revision: str | None  # on the hub


def find(name: str, revision: str | None = None, download: bool = False) -> Found:
    """The encoder's files. The hub is asked only with `download`, and if the cache lacks them."""
    if (folder := Path(name).expanduser()).is_dir():
        return _in_folder(name, folder.resolve(), None)
    if folder.is_absolute() or name.startswith(".") or name.count("/") > 1 or folder.exists():
        raise EncoderError(f"the encoder {quote(name, 200)} is not a folder. Check its path.")
    try:
        return _of_hub(name, revision, cached=True)
    except MissingExtraError:
        raise
    except (OSError, ValueError):
        if not download:
            raise EncoderError(
                f"the encoder {quote(name)} is no folder and is not in the hub's cache, and a "
                "saved network downloads nothing unasked. To get it, "
                "run `usermodel fetch` on the network's file, or call "
                "usermodel.fetch_encoders(network). Or name its folder in network.with_encoder."
            ) from None
    try:
        return _of_hub(name, revision, cached=False)
    except EncoderError:
        raise
    except Exception as error:  # the hub and its HTTP library each have their own kinds
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise EncoderError(
            f"the encoder {quote(name)} is no folder here, and could not be fetched from the "
            f"Hugging Face hub ({cause[:200]}). Check its name and the connection."
        ) from None


def _of_hub(name: str, revision: str | None, cached: bool) -> Found:
    hub = need("huggingface_hub", "embeddings")
    folder = Path(
        hub.snapshot_download(
            name, revision=revision, allow_patterns=_FILES, local_files_only=cached
        )
    )
    return _in_folder(name, folder, folder.name)


def _in_folder(name: str, folder: Path, revision: str | None) -> Found:
    graph = next((folder / each for each in _GRAPHS if (folder / each).is_file()), None)
    if graph is None or not (folder / TOKENIZER).is_file():
        lacking = TOKENIZER if graph else " or ".join(_GRAPHS)
        raise EncoderError(
            f"the encoder {quote(name, 200)} has no {lacking}. "
            "Name a sentence encoder that was exported to ONNX, such as Xenova/all-MiniLM-L6-v2."
        )
    return Found(folder, graph, revision)
