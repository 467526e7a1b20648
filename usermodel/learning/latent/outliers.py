"""Far outliers, such as sentinels, which would take a latent state from the other values."""

from dataclasses import replace

import numpy as np

from usermodel import engine
from usermodel.engine import Evidence
from usermodel.model.kinds import KINDS
from usermodel.model.kinds.numeric import Numeric
from usermodel.model.network import Network

_TAIL = 0.01  # the most that outliers make up, on each side
_REACH = 5.0  # widths of the other values, beyond which one is far
_HARM = 0.05  # nats that the other events must lose, each, for outliers to be left out
_LEAST_HARM = 20.0  # nats in all


def fences(numbers: np.ndarray, reach: float = _REACH) -> tuple[float, float]:
    """The bounds that lie `reach` times their width beyond all but the extreme numbers."""
    low = np.quantile(numbers, _TAIL, method="higher")
    high = np.quantile(numbers, 1 - _TAIL, method="lower")
    margin = reach * (high - low) if high > low else np.inf
    return float(low - margin), float(high + margin)


def fenced(network: Network, evidence: Evidence) -> Network | None:
    """The network with a `range` on each learnt cue that has far outliers with no label, if any."""
    changed = []
    for name, values in evidence.values.items():
        variable, kind = network[name], KINDS.get(network[name].kind)
        held = not {"table", "effects"}.isdisjoint(variable.fixed)
        if not isinstance(kind, Numeric) or variable.range or held:
            continue
        present = evidence.present(variable)
        if not present.any():
            continue
        scaled = kind.stabilised(values)
        low, high = fences(scaled[present])
        far = (scaled < low) | (scaled > high)
        if far.any() and not all(evidence.present(network[p]).all() for p in variable.parents):
            changed.append(replace(variable, range=_between(values[present & ~far], values[far])))
    return network.with_variables(changed) if changed else None


def _between(near: np.ndarray, far: np.ndarray) -> tuple[float, float]:
    """A range that takes in the near values with room to spare, and none of the far ones."""
    low, high, width = near.min(), near.max(), np.ptp(near)
    below = (low - far[far < low].max(initial=-np.inf)) / 2
    above = (far[far > high].min(initial=np.inf) - high) / 2
    return float(low - min(below, _REACH * width)), float(high + min(above, _REACH * width))


def harmed(fitted: Network, spared: Network, inliers: Evidence, threads: int | None) -> bool:
    """Whether the fit that left the outliers out explains the other values clearly better."""
    with_them, without = (
        engine.filter(each, inliers, (), threads).log_likelihood.sum() for each in (fitted, spared)
    )
    return bool(without - with_them > max(_HARM * len(inliers), _LEAST_HARM))
