"""Noticing that the labels of a wait's parent change, though it is written as never changing."""

import warnings

from usermodel.engine import Evidence, lifetimes
from usermodel.errors import quote
from usermodel.events.values import LogWarning
from usermodel.model.network import Network

_CORRECTIONS = 0.25  # changes a lifetime, beyond which they are not just facts that were corrected


def report_changing_parents(network: Network, evidence: Evidence) -> None:
    """One short wait would rule such a `leaving` out for good, however long the silence after."""
    waits = (each for each in network.variables.values() if each.waits)
    for name in dict.fromkeys(parent for wait in waits for parent in wait.parents):
        variable = network[name]
        if not (variable.unchanging and name in evidence.values):
            continue
        labels, runs = (
            evidence.values[name],
            lifetimes(network, evidence, variable.lasts, variable.per),
        )
        before = runs.before(labels >= 0)
        changes = ((labels >= 0) & (before >= 0) & (labels != labels[before])).sum()
        if changes > _CORRECTIONS * (len(runs.starts) - 1):
            warnings.warn(
                f"{quote(name)} is written to keep one value for a whole {variable.lasts}, but its "
                f"labels change {changes:,} times. A silence cannot then show such a change. Add "
                f"`previous: [{name}]`.",
                LogWarning,
                stacklevel=3,
            )
