"""The runs of events over which a variable lasts: a user's, a session's or a copy's."""

import numpy as np

from usermodel.engine.evidence import Evidence
from usermodel.engine.timeline import Timeline, by_session, by_user
from usermodel.model.network import Network


def lifetimes(network: Network, evidence: Evidence, lasts: str, per: str | None) -> Timeline:
    """Each user's events if a variable `lasts` a user, and otherwise each session's.

    With `per`, a run has those of them that name the same copies, and one that names none is alone.
    """
    runs = by_user(evidence)
    if lasts != "user":
        runs = by_session(evidence, runs, network.session_gap)
    if not per:
        return runs
    named = evidence.copies(per, runs.rows)
    # A sum of random marks tells one set of copies from another.
    marks = np.random.default_rng(0).integers(2**63, size=named.labels.max(initial=0) + 1)
    sums = np.cumsum(np.append(0, marks[named.labels]))
    sets = sums[named.ends] - sums[named.starts]
    owners = np.repeat(np.arange(len(runs.starts) - 1), np.diff(runs.starts))
    order = np.lexsort((sets, owners))
    first = (named.ends == named.starts)[order]
    first |= (np.diff(sets[order], prepend=0) != 0) | (np.diff(owners[order], prepend=-1) != 0)
    return Timeline(runs.rows[order], np.append(np.flatnonzero(first), len(order)))
