"""The commands that need only a model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.arguments import network_of


def show(network: opt.NetworkName) -> None:
    """Check a network, and print its variables and how it was fitted."""
    print(um.load(network))


def fetch(network: opt.NetworkName) -> None:
    """Download the encoders that a network names. A fitted one never does so by itself."""
    folders = um.fetch_encoders(um.load(network))
    lines = [f"{name} is in {folder}" for name, folder in folders.items()]
    print("\n".join(lines) or "The network names no encoder.")


def _names(words: str, network: "um.Network") -> list[str]:
    """One --drop is a variable's name, or several names with spaces or commas between them."""
    return [words] if words in network else words.replace(",", " ").split()


def convert(
    network: opt.NetworkName,
    other: Annotated[str | None, typer.Argument(help="The same as --output.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", help="A .yaml, .npz, .bif, .xdsl or .bifxml file.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(help="A key or leaf to leave out, if the format cannot hold it.")
    ] = None,
) -> None:
    """Save a network in another format, or copy a ready one to edit."""
    from usermodel.interop.formats import export, format_of
    from usermodel.whole_files import check_destination

    if (path := output or other) is None:
        raise um.UserModelError("Name the file to write, with -o.")
    check_destination(path, [Path(network).expanduser()])
    if format_of(path):
        loaded = network_of(network, {})
        export(loaded, path, [name for words in drop or () for name in _names(words, loaded)])
    elif drop:
        raise um.UserModelError(
            f"{path}: --drop is for BIF, XDSL and XMLBIF. A .yaml or .npz file holds everything, "
            "so leave it out."
        )
    else:
        um.load(network).save(path)
