"""The files of other tools. pgmpy reads and writes them, except that XDSL is read here."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from usermodel.errors import NetworkError, UserModelError, check_choice, listing
from usermodel.extras import need
from usermodel.interop.losses import refuse_losses
from usermodel.interop.slices import at_slice
from usermodel.interop.with_pgmpy import from_pgmpy, to_pgmpy
from usermodel.interop.xdsl import read_xdsl
from usermodel.model.network import Network
from usermodel.writing import whole_file

FORMATS = {
    ".bif": "BIF",
    ".xdsl": "XDSL",
    ".bifxml": "XMLBIF",
    ".xmlbif": "XMLBIF",
    ".xml": "XMLBIF",
    ".net": "NET",
}


@contextmanager
def _through_pgmpy(doing: str) -> Iterator[None]:
    """pgmpy meets a file that it cannot take with any exception at all, and chats in the log."""
    logger = logging.getLogger("pgmpy")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    except (UserModelError, OSError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:150]
        raise NetworkError(
            f"pgmpy cannot {doing} ({type(error).__name__}: {cause}). Try BIF or XDSL."
        ) from None
    finally:
        logger.setLevel(level)


def read_foreign(path: Path, form: str) -> Network:
    if form == "XDSL":
        return read_xdsl(path)
    reader = getattr(need("pgmpy.readwrite", "pgmpy"), f"{form}Reader")
    with _through_pgmpy(f"read it as {form}"):
        # pgmpy finds a BIF block's end only as "}" and a line end.
        lines = path.read_text("utf-8-sig").split("\n")
        model = reader(string="".join(f"{line.rstrip()}\n" for line in lines)).get_model()
    if not len(model):
        raise NetworkError(f"pgmpy finds no variables in it as {form}.")
    return from_pgmpy(model)


def export(
    network: Network, path: str | os.PathLike[str], drop: Iterable[str] | None = None
) -> None:
    """A dynamic network is written as two slices, X_0 and X_1. The file is read back to check."""
    check_choice(f"{path}: the suffix", Path(path).suffix.lower(), FORMATS)
    form = FORMATS[Path(path).suffix.lower()]
    if form == "NET":
        raise UserModelError(f"{path}: pgmpy rounds the numbers of a NET file. Use .bif or .xdsl.")
    network = refuse_losses(network, form, drop, ["discrete"])
    model = to_pgmpy(network, 2 if any(v.lasting for v in network.variables.values()) else None)
    writer = getattr(need("pgmpy.readwrite", "pgmpy"), f"{form}Writer")
    with whole_file(path) as draft:
        with _through_pgmpy(f"write it as {form}"):
            writer(model).write(str(draft))
        try:
            changed = _changed(network, read_foreign(draft, form))
        except NetworkError:
            changed = list(network.variables)
        if changed:
            raise UserModelError(
                f"{path}: {form} would not keep {listing(changed)} as they are. Give variables and "
                "states names of letters, digits and _ alone."
            )


def _changed(ours: Network, theirs: Network) -> list[str]:
    def same(name: str, step: int) -> bool:
        one, other = (at_slice(network, network[name], step) for network in (ours, theirs))
        if one.states != other.states or not set(other.parents) <= set(one.parents):
            return False
        axes = [one.parents.index(parent) for parent in other.parents]
        table = np.moveaxis(one.table, axes, range(-len(axes) - 1, -1))
        return np.allclose(table, other.table, rtol=0, atol=1e-12)

    return [
        name
        for name in ours.variables
        if name not in theirs or not (same(name, 0) and same(name, 1))
    ]
