"""What a plot may be given in place of a network."""

from usermodel.affect.model import AffectModel
from usermodel.model.network import Network, check_network

Drawable = Network | AffectModel


def network_of(given: Drawable) -> Network:
    """An affect model stands for the network of its latest context."""
    return check_network(given.network if isinstance(given, AffectModel) else given)
