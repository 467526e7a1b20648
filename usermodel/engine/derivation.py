"""A log in chunks of whole users, with all that derives from their pasts."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from usermodel.engine.conditionals.past import Pasts
from usermodel.engine.evidence import Evidence
from usermodel.engine.kernels.instructions import LAST_OF_SESSION, LAST_OF_USER
from usermodel.engine.kernels.ordering import link
from usermodel.engine.timeline import linked_runs
from usermodel.model.network import Network

_CHUNK = 200_000  # events


def derived_chunks(
    network: Network,
    evidence: Evidence,
    counted: np.ndarray | None = None,
    pasts: np.ndarray | None = None,
    kept: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, Evidence]]:
    """Rows of the log in order of time, user after user, and their evidence.

    A row that is not `counted` leaves no mark. The past after a row goes to the row of `pasts` that
    `kept` names, if any.
    """
    evidence.check(network)
    (order, starts), back = linked_runs(network, evidence)
    rules = Pasts(network.variables, network.structure.pasts)
    cuts = np.flatnonzero(np.diff(starts // _CHUNK, prepend=-1))
    for low, high in pairwise(dict.fromkeys([*cuts.tolist(), len(starts) - 1])):
        positions, links = link(
            starts[low:high], starts[low : high + 1] - starts[low], back, LAST_OF_SESSION
        )
        rows = order[positions]
        own_kept, own_counted = (None if each is None else each[rows] for each in (kept, counted))
        previous = links[:, [LAST_OF_USER, LAST_OF_SESSION]]
        yield rows, rules.derive(evidence[rows], previous, pasts, own_kept, own_counted)
