"""Ancestral sampling of a network's discrete variables, event by event."""

from collections.abc import Mapping

import numpy as np

from usermodel.engine.kernels.sampling import draw_states
from usermodel.model.forgetting import Rates, log_kept
from usermodel.model.network import Network
from usermodel.model.validation import parents_first


def sample(
    network: Network,
    gaps: np.ndarray,
    opens_session: np.ndarray,
    known: Mapping[str, np.ndarray],
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The states of every discrete variable, for users whose sessions do not overlap.

    `gaps` are the seconds since the user's previous event, and infinite at a user's first. `known`
    has the states of some variables, with -1 where they are to be drawn too.
    """
    names = [name for name in parents_first(network.variables) if network[name].discrete]
    first = gaps == np.inf
    fresh = {"event": np.True_, "user": first, "session": first | opens_session}
    starts = np.full((len(names), 2), -1)
    strides = np.zeros((len(names), 2, 2, len(names)), np.int64)
    states = np.full((len(gaps), len(names)), -1, np.int32)
    kept, tables = np.zeros(states.shape, bool), [np.empty(0)]
    for number, variable in enumerate(network[name] for name in names):
        for side, part in enumerate(variable.parts):
            table = getattr(variable, part)
            starts[number, side] = sum(map(len, tables))
            tables.append(table.cumsum(axis=-1).ravel())
            for axis, parent in enumerate(variable.given(part)):
                now = int(axis >= side * len(variable.previous))
                strides[number, side, now, names.index(parent)] = np.prod(table.shape[axis + 1 :])
        chance = np.exp(log_kept(*Rates.of(variable), np.where(first, 0, gaps)))
        kept[:, number] = (random.random(len(gaps)) < chance) & ~fresh[variable.lasts]
        if variable.name in known:
            variable.value_type.check(variable, known[variable.name])
            states[:, number] = known[variable.name]
    sizes = np.array([network[name].size for name in names], np.int64)
    points = random.random(states.shape)
    draw_states(sizes, starts, strides, np.concatenate(tables), kept, points, states)
    return dict(zip(names, states.T, strict=True))
