"""Drawing the discrete variables of a network, event by event."""

import numpy as np

from usermodel.jit import kernel


@kernel
def draw_states(
    sizes: np.ndarray,
    starts: np.ndarray,
    strides: np.ndarray,
    cumulative: np.ndarray,
    kept: np.ndarray,
    chance: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fill the -1s of `states` (event, variable), whose variables come parents first.

    A variable follows its transition where `kept`, and else its table. `starts` (variable, part)
    locates each part in `cumulative`, and is -1 for a transition that keeps the value. `strides`
    has axes (variable, part, previous or this event, parent).
    """
    for event in range(len(states)):
        for variable in range(len(sizes)):
            if states[event, variable] >= 0:
                continue
            part = int(kept[event, variable])
            row = starts[variable, part]
            if row < 0:
                states[event, variable] = states[event - 1, variable]
                continue
            for parent in range(len(sizes)):
                row += strides[variable, part, 0, parent] * states[event - part, parent]
                row += strides[variable, part, 1, parent] * states[event, parent]
            end = row + sizes[variable] - 1
            point = chance[event, variable] * cumulative[end]
            states[event, variable] = np.searchsorted(cumulative[row:end], point, side="right")
