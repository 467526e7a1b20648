"""The files of other tools. They are read here, and pgmpy writes BIF and XDSL."""

import gzip
import logging
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from threading import RLock
from typing import Literal

import numpy as np

from usermodel.errors import NetworkError, TooLargeError, UserModelError, check_choice, listing
from usermodel.extras import need
from usermodel.interop.bif import read_bif
from usermodel.interop.losses import refuse_losses
from usermodel.interop.namings import in_slices
from usermodel.interop.net import read_net
from usermodel.interop.slices import at_slice, network_from, node_name
from usermodel.interop.with_pgmpy import to_pgmpy
from usermodel.interop.xdsl import read_xdsl
from usermodel.interop.xmlbif import read_xmlbif, write_xmlbif
from usermodel.model.network import Network, check_network
from usermodel.whole_files import whole_file

FORMATS = {
    ".bif": "BIF",
    ".xdsl": "XDSL",
    ".bifxml": "XMLBIF",
    ".xmlbif": "XMLBIF",
    ".xml": "XMLBIF",
    ".net": "NET",
    ".hugin": "NET",
    ".oobn": "NET",
}
MAX_FILE_BYTES = 2**28  # unpacked
_STATIC = "usermodel: a static network"  # a comment that keeps names from being read as slices

_PGMPY_LOG = RLock()  # threads that overlapped would put back each other's level


@contextmanager
def _through_pgmpy(doing: str) -> Iterator[None]:
    """pgmpy meets a network that it cannot take with any exception at all, and chats in the log."""
    logger = logging.getLogger("pgmpy")
    _PGMPY_LOG.acquire()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    except (UserModelError, OSError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:150]
        raise NetworkError(
            f"pgmpy cannot {doing} ({type(error).__name__}: {cause}). Try XMLBIF."
        ) from None
    finally:
        logger.setLevel(level)
        _PGMPY_LOG.release()


def format_of(path: str | os.PathLike[str]) -> str | None:
    """The format that a file's name gives, gzipped or not."""
    return FORMATS.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix)


def _required_format(path: str | os.PathLike[str]) -> str:
    if not (form := format_of(path)):
        check_choice(f"{path}: the suffix", Path(path).suffix.lower(), FORMATS)
    return str(form)


def _gzipped(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".gz"


def from_file(
    path: str | os.PathLike[str],
    roles: Mapping[str, str] | None = None,
    *,
    dynamic: bool | None = None,
    fastest_parent: Literal["first", "last"] | None = None,
    approximate: bool = False,
) -> Network:
    """Read a network from a BIF, NET, XDSL or XMLBIF file.

    Parameters
    ----------
    path
        The file, which may be gzipped. Its suffix gives the format.
    roles
        The role, such as "goal" or "action", of each variable that should have one.
    dynamic
        Whether names in pairs, such as X_0 and X_1, are two slices of one variable. By default the
        names decide.
    fastest_parent
        The parent that changes fastest along the tables of an XDSL or XMLBIF file. By default it is
        as the tool that wrote the file has it.
    approximate
        Whether to give the network `approximate: true`, which one with too large a belief needs.

    Returns
    -------
    Network
        The network, with its tables.

    Raises
    ------
    NetworkError
        If the file cannot be read, or does not describe a valid network.
    TooLargeError
        If it is over 256 MiB when unpacked.
    UserModelError
        If the suffix or `fastest_parent` is unknown.

    Examples
    --------
    >>> from usermodel.interop import export, from_file
    >>> rain = {"role": "context", "states": ["no", "yes"], "table": [0.8, 0.2]}
    >>> network = um.Network.from_dict({"variables": {"rain": rain}})
    >>> export(network, "rain.xmlbif")
    >>> from_file("rain.xmlbif", roles={"rain": "goal"}).states("rain")
    ('no', 'yes')
    """
    form = _required_format(path)
    check_choice("fastest_parent", fastest_parent or "last", ("first", "last"))
    try:
        with (gzip.open if _gzipped(path) else open)(Path(path).expanduser(), "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise TooLargeError(f"the limit for {form} is {MAX_FILE_BYTES:,} bytes, unpacked.")
        return _read(content, form, roles, dynamic, fastest_parent, approximate)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise NetworkError(f"{path}: cannot read: {cause}.") from None
    except UserModelError as error:
        raise type(error)(f"{path}: {error}") from None


def _read(
    content: bytes,
    form: str,
    roles: Mapping[str, str] | None = None,
    dynamic: bool | None = None,
    fastest_parent: str | None = None,
    approximate: bool = False,
) -> Network:
    if dynamic is None and _STATIC.encode() in content:
        dynamic = False
    if form == "XDSL":
        name, nodes = read_xdsl(content, fastest_parent, dynamic)
    else:
        if form == "XMLBIF":
            name, tables = read_xmlbif(content, fastest_parent)
        else:
            name, tables = read_bif(content) if form == "BIF" else read_net(content)
        nodes = in_slices(tables, dynamic)
    return network_from(nodes, name or "network", roles, approximate)


def export(
    network: Network, path: str | os.PathLike[str], drop: Iterable[str] | None = None
) -> None:
    """Write a network as a BIF, XDSL or XMLBIF file, and read it back to check.

    A dynamic network is written as two slices, X_0 and X_1. BIF and XDSL need the extra `pgmpy`.

    Parameters
    ----------
    network
        A network with all its tables.
    path
        The file to write. Its suffix gives the format, and a further `.gz` compresses it.
    drop
        The keys, such as "half_life", and the leaves to convert without. Anything else that would
        be lost is refused.

    Raises
    ------
    UserModelError
        If the format cannot be written, or would lose or change something not named in `drop`.

    Examples
    --------
    >>> from usermodel.interop import export
    >>> rain = {"role": "context", "states": ["no", "yes"], "table": [0.8, 0.2]}
    >>> network = um.Network.from_dict({"variables": {"rain": rain}})
    >>> export(network, "rain.xmlbif")
    """
    form = _required_format(path)
    if form == "NET":
        raise UserModelError(f"{path}: pgmpy rounds the numbers of a NET file. Use .bif or .xdsl.")
    approximate = bool(check_network(network).approximate)  # or it may be too large to read back
    network = refuse_losses(network, form, drop, ["discrete"])
    dynamic = any(variable.lasting for variable in network.variables.values())
    with whole_file(path) as draft:
        content = _written(network, form, 2 if dynamic else None, draft)
        if not dynamic:
            comment = f"// {_STATIC}" if form == "BIF" else f"<!-- {_STATIC} -->"
            content += f"\n{comment}\n".encode()
        try:
            changed = _changed(network, _read(content, form, approximate=approximate))
        except NetworkError:
            changed = list(network.variables)
        if form == "BIF":  # other tools would part such a name in two
            changed += [n for n, v in network.variables.items() if "," in "".join(v.states or ())]
        if changed:
            raise UserModelError(
                f"{path}: {form} would not keep {listing(dict.fromkeys(changed))} as they are. "
                "Give variables and states names of letters, digits and _ alone."
            )
        draft.write_bytes(gzip.compress(content, mtime=0) if _gzipped(path) else content)


def _written(network: Network, form: str, steps: int | None, draft: Path) -> bytes:
    if form != "XMLBIF":
        writer = getattr(need("pgmpy.readwrite", "pgmpy"), f"{form}Writer")
        model = to_pgmpy(network, steps)
        with _through_pgmpy(f"write it as {form}"):
            writer(model).write(str(draft))
        return draft.read_bytes()
    tables = {}
    for step, variable in product(range(steps or 1), network.variables.values()):
        conditional = at_slice(network, variable, step)
        parents = tuple(node_name(parent, steps) for parent in conditional.parents)
        tables[node_name((variable.name, step), steps)] = conditional._replace(parents=parents)
    return write_xmlbif(network.name, tables)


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
