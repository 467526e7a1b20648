"""Which variables a log shows at each event, counting those that the engine derives."""

import numpy as np

from usermodel.engine import Evidence, derived_chunks
from usermodel.model.network import Network


def presence(network: Network, evidence: Evidence) -> dict[str, np.ndarray]:
    """By variable, which events have a value of it."""
    found = {name: np.zeros(len(evidence), bool) for name in network.variables}
    for rows, chunk in derived_chunks(network, evidence):
        for name, seen in found.items():
            seen[rows] = chunk.present(network[name])
    return found


def hidden_in(network: Network, present: dict[str, np.ndarray]) -> list[str]:
    """The variables, other than leaves, that some event does not show."""
    families = network.structure.families
    return [each.name for each in families if not (each.leaf or present[each.name].all())]
