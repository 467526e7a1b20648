"""Getting a network's encoders onto this machine, when that is asked for."""

from pathlib import Path

from usermodel.events.encoders.finding import find
from usermodel.events.encoders.scoring import encoder_of
from usermodel.model.network import Network, check_network


def fetch_encoders(network: Network) -> dict[str, Path]:
    """Download the encoders that a network names, unless they are here already.

    A fitted network never does this by itself. It gets the revision that it was fitted with.

    Parameters
    ----------
    network
        The network, from `load`, `Network.from_dict` or `fit`.

    Returns
    -------
    dict
        The folder of each encoder, by its name. It is empty if the network has none.

    Raises
    ------
    UserModelError
        If an encoder cannot be had, or is not the one that the network was fitted with.

    Examples
    --------
    >>> um.fetch_encoders(um.load("assistant"))
    {}
    """
    folders = {}
    for variable in check_network(network).variables.values():
        if name := variable.encoder_name:
            revision = variable.meaning.revision if variable.meaning else None
            folders[name] = find(name, revision, download=True).folder
            encoder_of(variable)
    return folders
